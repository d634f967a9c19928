// Decodes views of several JPEGs together, so that their bit streams can share the lanes.
#pragma once

#include <span>

#include "jpeg/header.h"
#include "jpeg/seek.h"
#include "pixels/layout.h"

namespace feedline::jpeg {

struct Options {
  int channels;
  bool orient, reduce;
  SeekCache* seek;        // May be null.
  bool fast_dct = false;  // TensorFlow's pixels rather than Pillow's.
};

struct Task {
  const Header* header;
  pixels::View view;  // Must fit the image and `out`.
  pixels::Image out;
  int64_t id;  // In the seek cache.
  // Stays false if the file turns out to be irregular. `out` may then be partly written.
  bool done = false;
};

void decode(std::span<Task>, const Options&, const pixels::Style&);

}  // namespace feedline::jpeg
