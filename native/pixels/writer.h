// Copies pixels to the output, in its layout and type, with the value ops applied.
#pragma once

#include <vector>

#include "pixels/kernels.h"

namespace feedline::pixels {

class Writer {
 public:
  // Uses the channel order, scale and offset of `style`.
  Writer(const Kernels&, const Style& style, int channels);

  // Applies `(x - mean) * gain` first, from now on.
  void standardize(float mean, float gain);

  // Both images have the same size, and any strides.
  void write(Image from, Image to);

 private:
  void convert(const uint8_t* from, Type, uint8_t* to, Type, size_t count, const Affine&) const;
  int source_of(int channel) const { return reverse_ && channel < 3 ? 2 - channel : channel; }
  void write_planes(const Image& from, const Image& to);

  const Kernels& kernels_;
  bool reverse_, identity_ = true;
  Affine mixed_, single_[kMaxChannels];
};

}  // namespace feedline::pixels
