// The inner loops of the bilinear resize, which are compiled for each instruction set.
#pragma once

#include <cstddef>
#include <cstdint>

namespace feedline::tf1 {

constexpr size_t kGroup = 4;      // The floats in a lane: up to four channels of one pixel.
constexpr size_t kMostLanes = 4;  // In any instruction set.

// An entry for each pixel of an output row, padded to a whole number of `kMostLanes` entries.
struct Columns {
  const int32_t *left, *right;  // Offsets into the input row, in bytes.
  const float* weights;         // kGroup equal ones for each entry.
  size_t count;
};

struct Kernels {
  void (*to_floats)(const uint8_t* in, size_t size, float* out);
  // Reads and writes kGroup floats for each entry, whatever the number of channels.
  void (*blend_across)(const float* in, Columns columns, size_t channels, float* out);
  void (*blend_down)(const float* top, const float* bottom, float weight, size_t size, float* out);
};

}  // namespace feedline::tf1
