// The part of the fast inverse DCT that is done once an image, on its quantizers.
#pragma once

#include <cstdint>

namespace feedline::jpeg {

// A quantizer value times the transform's scale factors, with two bits after the point.
constexpr int fast_quantizer(int value, int row, int column) {
  // sqrt(2) * cos(k * pi / 16), or 1 for k = 0.
  constexpr double kScales[8] = {1, 1.387039845, 1.306562965, 1.175875602,
                                 1, 0.785694958, 0.541196100, 0.275899379};
  const auto scale = int64_t(kScales[row] * kScales[column] * (1 << 14) + 0.5);
  return int((value * scale + (1 << 11)) >> 12);
}

}  // namespace feedline::jpeg
