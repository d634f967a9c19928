// TensorFlow 1's bilinear resize, bit for bit: no half-pixel offset and no antialiasing.
#pragma once

#include <cstddef>
#include <cstdint>

namespace feedline::tf1 {

// Rows and pixels lie end to end. No size is 0.
template <typename T>
struct Image {
  T* values;
  size_t height, width, channels;
};

// `T` is uint8_t or float. Both images have the same number of channels.
template <typename T>
void resize_bilinear(Image<const T> source, Image<float> target, bool align_corners);

}  // namespace feedline::tf1
