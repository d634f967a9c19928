// The inner loops are written once, in the *.inl files, and compiled for each instruction set.
// All sets give the same results.
#pragma once

#include <string_view>
#include <vector>

#include "codecs/jpeg/kernels.h"
#include "codecs/png/kernels.h"
#include "pixels/kernels.h"
#include "tf1/kernels.h"

namespace feedline::simd {

struct Kernels {
  const char* name;
  pixels::Kernels pixels;
  jpeg::Kernels jpeg;
  tf1::Kernels tf1;
  png::Kernels png;
};

// The sets that this processor can run, fastest first.
const std::vector<const Kernels*>& available();

// The set in use: the fastest, until `select` picks another.
const Kernels& active();

// Returns false if no available set has this name.
bool select(std::string_view name);

}  // namespace feedline::simd
