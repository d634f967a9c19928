// The weights that resample one axis.
#pragma once

#include <cstdint>
#include <vector>

#include "pixels/layout.h"

namespace feedline::pixels {

// `length` pixels from `start`, perhaps mirrored, become `scaled` pixels. Of those, `count` from
// `first` are wanted, perhaps in reverse.
struct Axis {
  int start, length;
  bool mirrored;
  int scaled, first, count;
  bool reversed;
  Method method;
};

struct Filter {
  // Output `i` is the sum over `t < counts[i]` of `weights[i * stride + t]` times the pixel at
  // `begin + starts[i] + t`. `fixed` has the same weights in fixed point, then zeros.
  int outputs, stride, most_taps;
  std::vector<int32_t> starts, counts;
  std::vector<float> weights;
  std::vector<int16_t> fixed;
  int begin, end;  // The pixels that are read.
  bool mirrored;

  // With `shrink`, the pixels that are read come from a copy of the image that many times smaller.
  void build(const Axis&, const Style&, int shrink);
};

}  // namespace feedline::pixels
