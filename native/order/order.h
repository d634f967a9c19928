// The hash and the permutation behind every random choice. Both are stored formats: a saved loader
// state names a position in the order that they define, so their results must never change.
#pragma once

#include <cstdint>
#include <span>

namespace feedline::order {

// SplitMix64's finaliser: a bijection in which every input bit affects every output bit.
constexpr uint64_t scramble(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

// Derives a new key from a key and a counter. The key is scrambled alone first, so that (1, 0) and
// (0, 1) are unrelated.
constexpr uint64_t combine(uint64_t key, uint64_t counter) {
  constexpr uint64_t kGolden = 0x9e3779b97f4a7c15;
  return scramble(scramble(key + kGolden) + (counter + 1) * kGolden);
}

// The top 53 bits as a number in [0, 1).
constexpr double to_unit(uint64_t bits) { return static_cast<double>(bits >> 11) * 0x1p-53; }

// Combines the length, and then each eight bytes as a little-endian number, padded with zeros.
uint64_t hash(std::span<const uint8_t> bytes);

// Replaces each position, which is below `length`, with where its key's permutation of 0..length-1
// sends it. There is one key, or one for each position.
void permute(std::span<const uint64_t> keys, std::span<uint64_t> positions, uint64_t length);

}  // namespace feedline::order
