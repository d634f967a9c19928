#include "pixels/erase.h"

#include <cstring>

#include "order/order.h"

namespace feedline::pixels {
namespace {

template <size_t kSize>
void erase_with(const Image area, const Palette palette, uint64_t seed) {
  constexpr int kInHash = 64 / kMostPaletteBits;
  const uint64_t mask = (1 << palette.bits) - 1;
  uint64_t drawn = 0, bits = 0;
  for (int c = 0; c < area.channels; ++c) {
    const uint8_t* values = palette.data + c * palette.channel_stride;
    for (int y = 0; y < area.height; ++y) {
      for (int x = 0; x < area.width; ++x, bits >>= kMostPaletteBits) {
        if (x % kInHash == 0) bits = order::combine(seed, drawn++);
        std::memcpy(area.at(y, x, c), values + (bits & mask) * kSize, kSize);
      }
    }
  }
}

}  // namespace

void erase(const Image& area, const Palette& palette, uint64_t seed) {
  if (palette.size == 1) erase_with<1>(area, palette, seed);
  if (palette.size == 2) erase_with<2>(area, palette, seed);
  if (palette.size == 4) erase_with<4>(area, palette, seed);
  if (palette.size == 8) erase_with<8>(area, palette, seed);
}

}  // namespace feedline::pixels
