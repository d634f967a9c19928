#include "pixels/edits/moves.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "pixels/kernels.h"

namespace feedline::pixels {
namespace {

constexpr int kFractionBits = 16;

template <typename T>
void extend_rows(const Image& image, const Rect& inside, Extension mode) {
  const auto fill_column = [&](int x) {
    const int source = inside.left + folded(x - inside.left, inside.width, mode);
    for (int c = 0; c < image.channels; ++c) {
      for (int y = inside.top; y < inside.bottom(); ++y) {
        std::memcpy(image.at(y, x, c), image.at(y, source, c), sizeof(T));
      }
    }
  };
  for (int x = 0; x < inside.left; ++x) fill_column(x);
  for (int x = inside.right(); x < image.width; ++x) fill_column(x);
}

void extend(const Image& image, const Rect& inside, Extension mode) {
  constexpr std::array kBySize{extend_rows<uint8_t>, extend_rows<uint16_t>, extend_rows<float>};
  kBySize[image.type](image, inside, mode);
  for (int y = 0; y < image.height; ++y) {
    const int source = inside.top + folded(y - inside.top, inside.height, mode);
    for (int c = 0; source != y && c < image.channels; ++c) {
      std::memcpy(image.at(y, 0, c), image.at(source, 0, c), image.width * image.column_stride);
    }
  }
}

// One coordinate of the source, in fixed point: the sum of a term for the column and one for the
// row. Both are rounded as in Pillow, which decides the ties.
struct Coordinate {
  Coordinate(const double* row, bool scales_only, int height, int width)
      : by_column(width), by_row(height) {
    const auto fixed = [](double x) { return int64_t(std::floor(x * (1 << kFractionBits) + 0.5)); };
    const double start = row[2] + row[0] / 2 + row[1] / 2;
    if (scales_only) {
      double place = start;
      for (int64_t& term : row[0] ? by_column : by_row) {
        term = int64_t(std::floor(limited(place, -1, kMostShift))) * (1 << kFractionBits);
        place += row[0] + row[1];
      }
      return;
    }
    // Pillow leaves its fixed point for large images, where rounded steps would add up.
    const bool large = std::max(height, width) >= 1 << 15;
    const auto term = [&](double step, int count) {
      const double exact = limited(step * count, -kMostShift * 4, kMostShift * 4);
      return large ? fixed(exact) : fixed(step) * count;
    };
    for (int x = 0; x < width; ++x) by_column[x] = term(row[0], x);
    for (int y = 0; y < height; ++y) by_row[y] = term(row[1], y) + fixed(start);
  }

  std::vector<int64_t> by_column, by_row;
};

template <typename T>
void pick(const Image& from, const Coordinate& across, const Coordinate& down, const uint8_t* fill,
          const Image& to) {
  constexpr ptrdiff_t kOutside = -1;
  const uint64_t height = to.height, width = to.width;
  std::vector<ptrdiff_t> row(width);
  ptrdiff_t* offsets = row.data();
  for (uint64_t y = 0; y < height; ++y) {
    for (uint64_t x = 0; x < width; ++x) {
      const uint64_t left = (across.by_column[x] + across.by_row[y]) >> kFractionBits;
      const uint64_t top = (down.by_column[x] + down.by_row[y]) >> kFractionBits;
      offsets[x] =
          left < width && top < height ? top * from.row_stride + left * sizeof(T) : kOutside;
    }
    for (int c = 0; c < to.channels; ++c) {
      const uint8_t *plane = from.at(0, 0, c), *outside = fill + c * sizeof(T);
      uint8_t* out = to.at(y, 0, c);
      for (uint64_t x = 0; x < width; ++x) {
        const uint8_t* source = offsets[x] == kOutside ? outside : plane + offsets[x];
        std::memcpy(out + x * sizeof(T), source, sizeof(T));
      }
    }
  }
}

}  // namespace

int folded(int place, int length, Extension mode) {
  if (uint32_t(place) < uint32_t(length)) return place;
  if (mode == kEdge || length == 1) return std::clamp(place, 0, length - 1);
  const int period = mode == kReflect ? 2 * length - 2 : 2 * length;
  if ((place %= period) < 0) place += period;
  return place < length ? place : period - place - (mode == kSymmetric);
}

void extend(const Image& image, const Edit& edit) {
  const auto [top, left, height, width, mode, unused] = edit.numbers;
  Rect inside{int(limited(top, 0, image.height - 1)), int(limited(left, 0, image.width - 1)), 0, 0};
  inside.height = limited(height, 1, image.height - inside.top);
  inside.width = limited(width, 1, image.width - inside.left);
  extend(image, inside, Extension(int(limited(mode, kEdge, kSymmetric))));
}

Image with_border(const Image& image, int border, Scratch& memory) {
  Image wide = image;
  wide.height += 2 * border, wide.width += 2 * border;
  wide.row_stride = wide.width * wide.column_stride;
  wide.channel_stride = wide.height * wide.row_stride;
  wide.data = memory.room(wide.channel_stride * wide.channels + kSlack);
  const Rect inside{border, border, image.height, image.width};
  const Image copy = wide.cut(inside);
  for (int c = 0; c < image.channels; ++c) {
    for (int y = 0; y < image.height; ++y) {
      std::memcpy(copy.at(y, 0, c), image.at(y, 0, c), image.width * image.column_stride);
    }
  }
  extend(wide, inside, kEdge);
  return copy;
}

void warp_nearest(const Image& from, const std::array<double, 6>& matrix, const uint8_t* fill,
                  const Image& to) {
  const bool scales_only = matrix[1] == 0 && matrix[3] == 0;
  const Coordinate across(&matrix[0], scales_only, to.height, to.width);
  const Coordinate down(&matrix[3], scales_only, to.height, to.width);
  constexpr std::array kBySize{pick<uint8_t>, pick<uint16_t>, pick<float>};
  kBySize[to.type](from, across, down, fill, to);
}

}  // namespace feedline::pixels
