#include "codecs/png/decoder.h"

#include <algorithm>
#include <cstring>
#include <vector>

namespace feedline::png {
namespace {

// Pillow's conversions between grey and RGB, each with or without alpha.
template <int kFrom, int kTo>
void convert(const uint8_t* from, int count, uint8_t* to) {
  if constexpr (kFrom == kTo) return void(std::memcpy(to, from, size_t(count) * kTo));
  for (int x = 0; x < count; ++x, from += kFrom, to += kTo) {
    if constexpr (kFrom >= 3 && kTo < 3) {
      to[0] = uint8_t((from[0] * 19595 + from[1] * 38470 + from[2] * 7471 + 0x8000) >> 16);
    } else {
      for (int c = 0; c < (kTo < 3 ? 1 : 3); ++c) to[c] = from[kFrom < 3 ? 0 : c];
    }
    if constexpr (kTo % 2 == 0) to[kTo - 1] = kFrom % 2 ? UINT8_MAX : from[kFrom - 1];
  }
}

template <int kFrom>
constexpr std::array kConvertFrom{convert<kFrom, 1>, convert<kFrom, 2>, convert<kFrom, 3>,
                                  convert<kFrom, 4>};
constexpr std::array kConvert{kConvertFrom<1>, kConvertFrom<2>, kConvertFrom<3>, kConvertFrom<4>};

// The pixel that each stored value stands for: in a mask, a palette, or grey of few bits.
class Table {
 public:
  Table(const Header& header, const Options& options)
      : depth_(header.depth), channels_(options.channels) {
    const int values = 1 << depth_;
    for (int value = 0; value < values; ++value) {
      uint8_t* pixel = pixels_[value];
      if (options.classes) {
        pixel[0] = uint8_t((*options.classes)[value]);
        missing_[value] = (*options.classes)[value] < 0;
      } else if (header.indexed) {
        kConvert[2][channels_ - 1](&header.palette[3 * value], 1, pixel);
        missing_[value] = value >= header.colours;
      } else {
        const auto grey = uint8_t(value * UINT8_MAX / (values - 1));
        kConvert[0][channels_ - 1](&grey, 1, pixel);
      }
      complete_ &= !missing_[value];
      identity_ &= pixel[0] == value;
    }
    identity_ &= depth_ == 8 && channels_ == 1;
  }

  bool complete() const { return complete_; }

  // Whether these pixels of the row all have an entry.
  bool has(const uint8_t* row, int left, int count) const {
    bool missing = false;
    for (int x = left; x < left + count && !complete_; ++x) missing |= missing_[at(row, x)];
    return !missing;
  }

  void look_up(const uint8_t* row, int left, int count, uint8_t* to) const {
    if (identity_) return convert<1, 1>(row + left, count, to);
    constexpr std::array kCopy{&Table::copy<1>, &Table::copy<2>, &Table::copy<3>, &Table::copy<4>};
    (this->*kCopy[channels_ - 1])(row, left, count, to);
  }

 private:
  uint8_t at(const uint8_t* row, int x) const {
    if (depth_ == 8) return row[x];
    const int bit = x * depth_;
    return uint8_t(row[bit >> 3] << (bit & 7)) >> (8 - depth_);
  }

  template <int kChannels>
  void copy(const uint8_t* row, int left, int count, uint8_t* __restrict to) const {
    for (int x = 0; x < count; ++x) {
      std::memcpy(to + x * kChannels, pixels_[at(row, left + x)], kChannels);
    }
  }

  const int depth_, channels_;
  uint8_t pixels_[256][pixels::kMaxChannels];
  bool missing_[256] = {};
  bool complete_ = true, identity_ = true;
};

// Undoes the filters of the image's top left corner, and hands each of its rows to `take`.
void unfilter(const Kernels& kernels, const Header& header, Bytes inflated, int height, int width,
              const auto& take) {
  const size_t length = header.bytes_of(width), pitch = length + 2 * kMargin;
  std::vector<uint8_t> scratch((1 + kBandRows) * pitch);
  Band band{&scratch[pitch + kMargin], ptrdiff_t(pitch), ptrdiff_t(length), {}};
  for (int top = 0; top < height; top += kBandRows) {
    const int count = std::min(kBandRows, height - top);
    band.filters.fill(kNone);
    for (int y = 0; y < count; ++y) {
      const Bytes row = inflated.subspan((top + y) * header.row_bytes(), 1 + length);
      band.filters[y] = row[0];
      std::memcpy(band.rows + y * pitch, &row[1], length);
    }
    if (std::ranges::max(band.filters) != kNone) kernels.unfilter[header.samples - 1](band);
    for (int y = 0; y < count; ++y) take(top + y, band.rows + y * pitch);
    std::memcpy(band.rows - pitch, band.rows + (kBandRows - 1) * pitch, length);
  }
}

bool has_transparency(const Header& header) { return header.keyed || header.samples % 2 == 0; }

// Whether no colour strays from the first pixel's by more than `_FLAT` in images/conversion.py.
bool may_be_flat(const uint8_t* pixels, ptrdiff_t stride, const pixels::Rect& size, int channels) {
  constexpr int kFlat = 3;
  for (int y = 0; y < size.height; ++y) {
    for (int at = 0; at < size.width * channels; at += channels) {
      for (int c = 0; c < channels; ++c) {
        if (std::abs(pixels[y * stride + at + c] - pixels[c]) > kFlat) return false;
      }
    }
  }
  return true;
}

}  // namespace

bool can_decode(const Header& header, const Options& options) {
  if (options.classes) return header.samples == 1;
  if (options.blends && has_transparency(header)) return false;
  return !header.keyed || options.channels % 2;
}

bool decode(const Kernels& kernels, const Header& header, const Options& options, Bytes inflated,
            const pixels::Rect& window, uint8_t* out, ptrdiff_t stride) {
  if (inflated.size() != header.inflated_bytes()) return false;
  for (size_t at = 0; at < inflated.size(); at += header.row_bytes()) {
    if (inflated[at] > kPaeth) return false;
  }
  std::optional<Table> table;
  if (options.classes || header.indexed || header.depth < 8) table.emplace(header, options);
  // A value without a class fails the mask, wherever it lies.
  const bool everywhere = options.classes && !table->complete();
  const pixels::Rect checked =
      everywhere ? pixels::Rect{0, 0, header.height, header.width} : window;
  bool known = true;
  const auto take = [&](int y, const uint8_t* row) {
    if (table && y >= checked.top) known &= table->has(row, checked.left, checked.width);
    if (y < window.top || y >= window.bottom()) return;
    uint8_t* to = out + (y - window.top) * stride;
    if (table) return table->look_up(row, window.left, window.width, to);
    kConvert[header.samples - 1][options.channels - 1](row + window.left * header.samples,
                                                       window.width, to);
  };
  unfilter(kernels, header, inflated, checked.bottom(), checked.right(), take);
  // Colours that vary in the window vary in the image. Otherwise only all of it can tell.
  const bool doubted = options.doubts_alpha && has_transparency(header);
  return known && !(doubted && may_be_flat(out, stride, window, options.channels));
}

}  // namespace feedline::png
