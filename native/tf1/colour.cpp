#include "tf1/colour.h"

#include <algorithm>
#include <cmath>
#include <cstddef>

namespace feedline::tf1 {
namespace {

constexpr int kSectors = 6;

// The channels of the largest, middle and smallest value, in each sector of the colour circle.
struct Order {
  size_t high, middle, low;
};
constexpr Order kOrders[kSectors] = {{0, 1, 2}, {1, 0, 2}, {1, 2, 0},
                                     {2, 1, 0}, {2, 0, 1}, {0, 2, 1}};

int sector_of(float red, float green, float blue) {
  if (red < green) return blue < red ? 1 : blue > green ? 3 : 2;
  return blue < green ? 0 : blue > red ? 4 : 5;
}

// The hue as a share of the circle. `range` is the largest value less the smallest.
float hue_of(float red, float green, float blue, float top, float range) {
  if (range <= 0) return 0;
  const float scale = 1.0f / (kSectors * range);
  const float hue = red == top     ? scale * (green - blue)
                    : green == top ? static_cast<float>(scale * (blue - red) + 2.0 / kSectors)
                                   : static_cast<float>(scale * (red - green) + 4.0 / kSectors);
  return hue < 0 ? hue + 1 : hue;
}

}  // namespace

void adjust_saturation(std::span<const float> source, float factor, std::span<float> target) {
  for (size_t i = 0; i < source.size(); i += 3) {
    const float red = source[i], green = source[i + 1], blue = source[i + 2];
    const float top = std::max({red, green, blue}), range = top - std::min({red, green, blue});
    const float saturation = std::min(1.0f, std::max(0.0f, (top > 0 ? range / top : 0) * factor));
    const float chroma = saturation * top, base = top - chroma;
    const float angle = hue_of(red, green, blue, top, range) * kSectors;
    float* out = &target[i];
    out[0] = out[1] = out[2] = base;
    // TensorFlow leaves a hue that has rounded up to the full circle without colour. NaN too.
    if (!(angle >= 0 && angle < kSectors)) continue;
    const auto sector = static_cast<int>(angle);
    const float within_pair = angle - static_cast<float>(sector & ~1);
    out[kOrders[sector].high] += chroma;
    out[kOrders[sector].middle] += chroma * (1 - std::abs(within_pair - 1));
  }
}

void adjust_hue(std::span<const float> source, float delta, std::span<float> target) {
  for (size_t i = 0; i < source.size(); i += 3) {
    const float* in = &source[i];
    const int sector = sector_of(in[0], in[1], in[2]);
    const float high = in[kOrders[sector].high], low = in[kOrders[sector].low];
    // The middle value rises through an even sector, and falls through an odd one.
    const float share = (in[kOrders[sector].middle] - low) / (high - low);
    float angle = high == low ? 0 : static_cast<float>(sector) + (sector % 2 ? 1 - share : share);
    angle += delta * kSectors;
    if (std::abs(angle) >= 2 * kSectors) angle = std::fmod(angle, float{kSectors});
    while (angle < 0) angle += kSectors;
    if (angle >= kSectors) angle -= kSectors;
    const int turned = angle < kSectors ? static_cast<int>(angle) : 0;  // It may be NaN.
    const float rest = angle - static_cast<float>(turned);
    float* out = &target[i];
    out[kOrders[turned].high] = high;
    out[kOrders[turned].middle] = low + (turned % 2 ? 1 - rest : rest) * (high - low);
    out[kOrders[turned].low] = low;
  }
}

}  // namespace feedline::tf1
