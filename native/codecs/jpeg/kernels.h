// The inner loops of JPEG decoding, of which each instruction set has its own copy.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "codecs/jpeg/huffman.h"

namespace feedline::jpeg {

// Blocks that lie side by side, and where their pixels go. Whole vectors of blocks are read and
// written, so both have room for three more. The transform leaves the coefficients 0, which costs
// it nothing.
struct Blocks {
  int16_t* coefficients;
  const int16_t* quantizer;
  int count;
  uint8_t* to;
  ptrdiff_t stride;
};

// One row of pixels, from an even column. With subsampling, chroma has a sample before the first
// and after the last, and `far` is the next nearest row. Whole vectors are read and written.
struct ColourRow {
  const uint8_t *luma, *near[2], *far[2];
  uint8_t* rgb[3];
  int width;
};

struct Kernels {
  // Copies bytes, each FF 00 as FF, until a marker or `end`. May write as much as it is given.
  void (*unstuff)(const uint8_t*& from, const uint8_t* end, uint8_t*& to);
  // Runs until a lane reaches a step without bits, and returns that lane.
  int (*run_lanes)(Lanes&);
  // By log2 of the reduction. Returns false for coefficients that no real image has.
  std::array<bool (*)(const Blocks&), 4> inverse_dct;
  std::array<void (*)(const ColourRow&), kSamplings> to_rgb;
  // Overwrites red with Pillow's grey.
  void (*to_grey)(const ColourRow&);
  // Takes quantizers from `fast_quantizer`.
  bool (*fast_inverse_dct)(const Blocks&);
};

}  // namespace feedline::jpeg
