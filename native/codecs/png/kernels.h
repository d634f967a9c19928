// The inner loop of PNG decoding, of which each instruction set has its own copy.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace feedline::png {

enum Filter : uint8_t { kNone, kSub, kUp, kAverage, kPaeth };

constexpr int kBandRows = 64;
// The kernel reaches up to `kBandRows` pixels of four bytes, and one step of 16, past a row's ends.
constexpr int kMargin = 4 * kBandRows + 16;

// `kBandRows` rows, with the finished row above them at `rows - pitch`. Each has a margin on both
// sides. The left one is zero, and stays so.
struct Band {
  uint8_t* rows;
  ptrdiff_t pitch;
  ptrdiff_t length;
  std::array<uint8_t, kBandRows> filters;
};

struct Kernels {
  // Undoes the filters in place. By the bytes of a pixel, less one.
  std::array<void (*)(const Band&), 4> unfilter;
};

}  // namespace feedline::png
