// Decodes views of several JPEGs together, so that their bit streams can share the lanes.
#pragma once

#include <array>
#include <chrono>
#include <span>
#include <utility>

#include "codecs/jpeg/header.h"
#include "codecs/jpeg/seek.h"
#include "files/heads.h"
#include "pixels/layout.h"

namespace feedline::jpeg {

enum Stage { kScan, kTables, kHuffman, kInverseDct, kColour, kPaint, kStages };

// For benchmarks: reading the clock this often costs a few percent.
struct Stopwatch {
  std::array<double, kStages> seconds{};
  std::chrono::steady_clock::time_point last = std::chrono::steady_clock::now();
};

struct Options {
  int channels;
  bool orient, reduce;
  SeekIndex* seek;        // May be null.
  bool fast_dct = false;  // TensorFlow's pixels rather than Pillow's.
  Stopwatch* stopwatch = nullptr;
  const files::Heads* heads = nullptr;  // Has the rest of the files that tasks hold only in part.

  // Charges the time since the last call to `stage`.
  void lap(Stage stage) const {
    if (!stopwatch) return;
    const auto start = std::exchange(stopwatch->last, std::chrono::steady_clock::now());
    stopwatch->seconds[stage] += std::chrono::duration<double>(stopwatch->last - start).count();
  }
};

struct Task {
  const Header* header;
  Bytes held;
  size_t size, number;  // Of the file, and its number in `heads`.
  pixels::View view;    // Must fit the image and `out`.
  pixels::Image out;
  int64_t id;  // In the seek cache.
  // Stays false if the file turns out to be irregular. `out` may then be partly written.
  bool done = false;
};

void decode(std::span<Task>, const Options&, const pixels::Style&);

}  // namespace feedline::jpeg
