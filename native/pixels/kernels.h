// The inner loops over pixels, of which each instruction set has its own copy.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "pixels/edits/kernels.h"
#include "pixels/layout.h"

namespace feedline::pixels {

// The widest vector, in bytes. The filters may read and write this far past the end of a row.
constexpr int kSlack = 64;

// 8-bit resampling is in fixed point, with these many bits after the point: in a weight, and in a
// pixel between the two passes.
constexpr int kWeightBits = 14, kMiddleBits = 6;

// `(x - mean) * gain * scale + offset`. The arrays repeat with the channels, over three vectors.
struct Affine {
  static constexpr int kPeriod = 3 * kSlack / sizeof(float);
  float mean, gain;
  float scale[kPeriod], offset[kPeriod];
  bool uncached;  // See `Style`.
};

// Rows for a horizontal filter.
struct FilterRows {
  const uint8_t* const* from;
  int16_t* const* to;
  int count, width;
  int16_t low, high;  // Results are clamped to these.
};

// For filters where one load of 16 bytes holds a pair of taps of four neighbouring outputs, or two
// pairs if there are few. For each vector of outputs and each half of a lane's eight outputs, the
// tables hold an offset per lane, a vector of shuffles, and a vector of weights for each pair.
struct NearTaps {
  static constexpr int kFewPairs = 4, kMostPairs = 16;
  int pairs;
  const int32_t* offsets;
  const uint8_t* shuffles;
  const int16_t* weights;
};

// For any filter: a start and `taps` weights per output, where `taps` fills whole vectors, and the
// outputs fill whole groups.
constexpr int kFarGroup = 4;
struct FarTaps {
  int taps;
  const int32_t* starts;
  const int16_t* weights;
};

struct Moments {
  double mean, variance;
};

// Arrays are indexed by the `Type` read, then by the `Type` written.
struct Kernels {
  using Convert = void (*)(const uint8_t* from, uint8_t* to, size_t count, const Affine&);

  // Copies any pixels to planar ones of the same size.
  std::array<void (*)(const Image& from, const Image& to), 3> gather;
  std::array<void (*)(const uint8_t* const* planes, int channels, uint8_t* to, int width), 3>
      interleave;
  std::array<std::array<Convert, 4>, 3> convert;
  std::array<Moments (*)(const uint8_t* values, size_t count), 3> moments;

  int lanes;                                                // Of 16 bytes, in a vector.
  void (*filter_near)(const FilterRows&, const NearTaps&);  // May be null.
  void (*filter_far)(const FilterRows&, const FarTaps&);
  // The weighted sum of an even number of rows.
  void (*filter_down)(const int16_t* const* rows, const int16_t* weights, int taps, uint8_t* to,
                      size_t count);

  EditKernels edits;
};

}  // namespace feedline::pixels
