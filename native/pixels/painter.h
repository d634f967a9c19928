// Turns one view of an image into its output: cut, resample, pad, turn, edit, and write.
// The source arrives in strips, so a decoder never has to hold a whole image.
#pragma once

#include <vector>

#include "pixels/edits/editor.h"
#include "pixels/resampler.h"
#include "pixels/writer.h"

namespace feedline::pixels {

// Whether the view lies inside an image of this size, and makes an image of the size of `out`.
bool fits(const View&, const Style&, int height, int width, const Image& out);

class Painter {
 public:
  // For sources of this type and number of channels.
  Painter(const Kernels&, const Style&, Type, int channels);

  // Starts on an image, and returns the part of it that has to be pushed, which may be empty.
  // With `shrink`, that part is measured in a copy of the image that many times smaller.
  Rect begin(const View&, const Image& out, int shrink = 1);

  // Takes the next rows of that part. `roomy` promises `kSlack` readable bytes after each row.
  void push(const Image& rows, bool roomy = false);

  void finish();

  // All three steps, for an image that is in memory.
  void paint(const Image& source, const View&, const Image& out);

 private:
  void pad(const Rect&);
  void resample(const Image& strip);
  void emit(const Image& rows);

  const Kernels& kernels_;
  const Style style_;
  const Type type_;
  const int channels_;
  Writer writer_;
  Writer copier_;
  Editor editor_;  // Holds the output, where edits or standardising need all of it first.
  std::span<const Edit> program_;
  uint8_t fill_[kMaxChannels * sizeof(float)];
  Resampler resampler_, down_{true};
  bool holding_, resampling_, down_first_, mirrored_;
  Image out_, held_, canvas_;
  Rect pending_;  // What is left of the part of the canvas that is not padding.
  std::vector<uint8_t> strip_, padding_;
};

}  // namespace feedline::pixels
