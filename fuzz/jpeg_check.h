// Decodes views of a JPEG with the seek index, and compares them with the same views of the whole
// image decoded without it, on another instruction set. The file's last bytes choose the views.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "codecs/jpeg/decoder.h"
#include "pixels/painter.h"
#include "simd/dispatch.h"

namespace feedline::fuzz {

class Choices {
 public:
  explicit Choices(jpeg::Bytes bytes) : bytes_(bytes) {}

  int below(int limit) {
    const int byte = bytes_[bytes_.size() - 1 - used_++ % bytes_.size()];
    return limit <= 256 ? byte % limit : (byte << 8 | below(256)) % limit;
  }

  pixels::View view(int height, int width) {
    const int top = below(height), left = below(width);
    const pixels::Rect window{top, left, 1 + below(height - top), 1 + below(width - left)};
    const bool scaled = below(2);
    const int rows = scaled ? 1 + below(40) : window.height;
    const int columns = scaled ? 1 + below(40) : window.width;
    const pixels::Rect out{below(8) - 4, below(8) - 4, std::max(rows + below(8) - 4, 1),
                           std::max(columns + below(8) - 4, 1)};
    return {window, below(2), rows, columns, out, below(2), below(2), pixels::Method(below(4))};
  }

  // Usual numbers, and now and then one that no op would give.
  pixels::Edit edit() {
    constexpr double kOdd[] = {0, 1, -1, 1e-30, 1e9, -1e300, INFINITY, NAN};
    pixels::Edit edit{double(below(pixels::Edit::kAutoContrast + 1)), double(below(3)), {}};
    for (double& number : edit.numbers) number = below(8) ? below(64) / 16.0 - 1 : kOdd[below(8)];
    return edit;
  }

 private:
  jpeg::Bytes bytes_;
  size_t used_ = 0;
};

// Exactly as large as its pixels, so that the sanitizer sees any write past them.
struct Canvas {
  Canvas(const pixels::View& view, int channels, pixels::Type type, bool planar) {
    int height = view.out.height, width = view.out.width;
    if (view.transpose) std::swap(height, width);
    const ptrdiff_t size = size_of(type), step = planar ? size : size * channels;
    bytes.resize(size * height * width * channels);
    image = {bytes.data(), type,         height, width,
             channels,     step * width, step,   planar ? size * height * width : size};
  }

  std::vector<uint8_t> bytes;
  pixels::Image image;
};

inline void expect(bool condition, const char* failure) {
  if (condition) return;
  std::fprintf(stderr, "%s\n", failure);
  std::abort();
}

// Returns whether the whole image decoded.
inline bool check_jpeg(jpeg::Bytes file, jpeg::SeekCache& cache, int64_t id) {
  constexpr int kMostPixels = 1 << 15, kRounds = 2, kViews = 2;
  const auto header = jpeg::read_header(file);
  if (!header || int64_t(header->height) * header->width > kMostPixels) return false;
  Choices choose(file);
  const auto& sets = simd::available();
  const int channels = 1 + choose.below(4);
  const bool planar = choose.below(2), reduce = choose.below(4) == 0,
             fast_dct = choose.below(4) == 0;
  const auto type = pixels::Type(choose.below(4));
  pixels::Style style{bool(choose.below(2)), {1, 2, 3, 4}};
  const pixels::Edit program[] = {choose.edit(), choose.edit(), choose.edit()};
  style.edits = program, style.program_length = choose.below(4);
  style.standardize = choose.below(4) == 0, style.reverse_channels = choose.below(2);

  int height = header->height, width = header->width;
  if (header->orientation >= 5) std::swap(height, width);
  const pixels::Rect all{0, 0, height, width};
  const pixels::View unchanged{all, 0, height, width, all, 0};
  const Canvas whole(unchanged, channels, pixels::kUint8, false);
  jpeg::Task full{&*header, file, file.size(), 0, unchanged, whole.image, id};
  const simd::Kernels& plain = *sets[choose.below(sets.size())];
  simd::select(plain.name);
  jpeg::decode({&full, 1}, {channels, true, false, nullptr, fast_dct}, {});

  simd::select(sets[choose.below(sets.size())]->name);
  for (int round = 0; round < kRounds; ++round) {
    std::vector<Canvas> outputs;
    std::vector<jpeg::Task> tasks;
    outputs.reserve(kViews);
    for (int i = 0; i < kViews; ++i) {
      const pixels::View view = choose.view(height, width);
      outputs.emplace_back(view, channels, type, planar);
      tasks.push_back({&*header, file, file.size(), 0, view, outputs.back().image, id});
    }
    jpeg::decode(tasks, {channels, true, reduce, &cache, fast_dct}, style);
    for (int i = 0; i < kViews && full.done; ++i) {
      expect(tasks[i].done, "a window of a regular image was declined");
      if (reduce) continue;
      const pixels::View& view = tasks[i].view;
      const Canvas wanted(view, channels, type, planar);
      pixels::Painter(plain.pixels, style, pixels::kUint8, channels)
          .paint(whole.image, view, wanted.image);
      expect(wanted.bytes == outputs[i].bytes, "a window differs from the whole image");
    }
  }
  return full.done;
}

}  // namespace feedline::fuzz
