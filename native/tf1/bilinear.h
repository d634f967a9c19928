// TensorFlow 1's bilinear resize, bit for bit: two taps on each axis, and no antialiasing.
#pragma once

#include <cstddef>
#include <cstdint>

namespace feedline::tf1 {

constexpr size_t kLongestRow = 1 << 28;  // In values, so that offsets in bytes fit 32 bits.

// Rows and pixels lie end to end. No size is 0, and no row is longer than kLongestRow.
template <typename T>
struct Image {
  T* values;
  size_t height, width, channels;
};

// Where the output's pixels sample the input. TensorFlow 1's default is kTopLeft.
enum class Alignment { kTopLeft, kCorners, kCentres };

// `T` is uint8_t or float. Both images have the same number of channels.
template <typename T>
void resize_bilinear(Image<const T> source, Image<float> target, Alignment alignment);

}  // namespace feedline::tf1
