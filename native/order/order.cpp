#include "order/order.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <vector>

namespace feedline::order {
namespace {

constexpr int kRounds = 8;
// A Feistel network over fewer bits than this favours some permutations measurably.
constexpr int kFewestBits = 8;

}  // namespace

uint64_t hash(std::span<const uint8_t> bytes) {
  uint64_t key = bytes.size();
  for (size_t start = 0; start < bytes.size(); start += sizeof(key)) {
    uint64_t word = 0;
    for (size_t i = start; i < bytes.size() && i < start + sizeof(key); ++i) {
      word |= uint64_t{bytes[i]} << 8 * (i - start);
    }
    key = combine(key, word);
  }
  return key;
}

// A Feistel network permutes the next power of two; walking its cycle until the value is in range
// again permutes 0..length-1. The walk ends because it started in range.
void permute(std::span<const uint64_t> keys, std::span<uint64_t> positions, uint64_t length) {
  const int bits = std::max(kFewestBits, static_cast<int>(std::bit_width(length - 1)));
  const int low_bits = bits / 2;
  const uint64_t low_mask = (uint64_t{1} << low_bits) - 1;
  const uint64_t high_mask = (uint64_t{1} << (bits - low_bits)) - 1;
  const size_t step = keys.size() == 1 ? 0 : 1;
  std::vector<size_t> walking(positions.size());
  std::iota(walking.begin(), walking.end(), size_t{0});
  while (!walking.empty()) {
    // A round waits for the one before it, so each is done for all positions, which overlap.
    for (uint64_t round = 0; round < kRounds; round += 2) {
      for (const size_t i : walking) {
        const uint64_t key = keys[i * step];
        uint64_t high = positions[i] >> low_bits, low = positions[i] & low_mask;
        high ^= scramble(key + (round << 32) + low) & high_mask;
        low ^= scramble(key + ((round + 1) << 32) + high) & low_mask;
        positions[i] = high << low_bits | low;
      }
    }
    std::erase_if(walking, [&](size_t i) { return positions[i] < length; });
  }
}

}  // namespace feedline::order
