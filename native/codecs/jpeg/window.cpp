#include "codecs/jpeg/window.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "codecs/jpeg/idct_fast.h"

namespace feedline::jpeg {
namespace {

using pixels::kSlack;
using pixels::Rect;

constexpr int kMostStripRows = 17;  // A row of MCUs, and the row that waited for its chroma.

// The cells of this size that `part` touches.
Rect cells(const Rect& part, int size) {
  const int top = part.top / size, left = part.left / size;
  return {top, left, (part.bottom() - 1) / size + 1 - top, (part.right() - 1) / size + 1 - left};
}

}  // namespace

void Window::begin(const Kernels& kernels, int lanes, const Header& header, const Rect& part,
                   int shrink, int channels, int rows_in_flight, bool fast_dct) {
  kernels_ = &kernels, sampling_ = header.sampling, reduction_ = std::countr_zero(unsigned(shrink));
  inverse_dct_ = fast_dct ? kernels.fast_inverse_dct : kernels.inverse_dct[reduction_];
  part_ = part, channels_ = channels, next_row_ = part.top;
  const Mcu mcu = header.mcu();
  const int size = 8 / shrink;
  chroma_height_ = (header.height - 1) / (shrink * mcu.down) + 1;
  chroma_width_ = (header.width - 1) / (shrink * mcu.across) + 1;

  Rect chroma = part;
  if (mcu.down == 2) {
    chroma.top = std::max(part.top - 1, 0) / 2;
    chroma.height = std::min(part.bottom() / 2 + 1, chroma_height_) - chroma.top;
  }
  if (mcu.across == 2) {
    chroma.left = std::max(part.left - 1, 0) / 2;
    chroma.width = std::min(part.right() / 2 + 1, chroma_width_) - chroma.left;
  }
  mcus_ = cells(chroma, size);

  // With halved rows, the last row of pixels in a row of MCUs waits for the next.
  const int ring = rows_in_flight + (mcu.down == 2);
  size_t starts[kMaxComponents + 1] = {kSlack};
  for (int c = 0; c < mcu.components; ++c) {
    Plane& plane = planes_[c];
    const int across = c ? 1 : mcu.across, down = c ? 1 : mcu.down;
    plane.blocks = cells(c ? chroma : part, size);
    plane.left = mcus_.left * across * size;
    plane.ring_rows = ring * down * size;
    plane.pitch = pixels::round_up(mcus_.width * across * size + kSlack / 2, kSlack / 2);
    starts[c + 1] = starts[c] + plane.ring_rows * plane.pitch;
    const Bytes values = header.quantizers[c];
    for (int k = 0; k < kBlock; ++k) {
      const int value =
          values.size() == kBlock ? values[k] : values[2 * k] << 8 | values[2 * k + 1];
      const int row = kNaturalOrder[k] / 8, column = kNaturalOrder[k] % 8;
      const int factor = fast_dct ? fast_quantizer(value, row, column) : value;
      for (int lane = 0; lane < lanes; ++lane)
        plane.quantizer[(row * lanes + lane) * 8 + kStoredColumn[column]] = factor;
    }
  }
  pixels::room_for(samples_, starts[mcu.components] + kSlack);
  for (int c = 0; c < mcu.components; ++c) planes_[c].data = &samples_[starts[c]];
  strip_pitch_ = pixels::round_up(part.width + 1, kSlack);
  pixels::room_for(strip_, kMostStripRows * std::max(channels, 3) * strip_pitch_ + kSlack);
}

bool Window::add(int16_t* coefficients, int row, int column, int count) {
  const Mcu mcu = kMcus[sampling_];
  const int size = 8 >> reduction_;
  bool real = true;
  for (int part = 0; part < mcu.down + mcu.components - 1; ++part) {
    const bool luma = part < mcu.down;
    const Plane& plane = planes_[luma ? 0 : part - mcu.down + 1];
    const int across = luma ? mcu.across : 1, y = luma ? row * mcu.down + part : row;
    const int left = column * across, right = (column + count) * across;
    const bool inside = y >= plane.blocks.top && y < plane.blocks.bottom();
    const int first = std::clamp(plane.blocks.left, left, right);
    const int last = inside ? std::clamp(plane.blocks.right(), first, right) : first;
    int16_t* blocks = coefficients + Lanes::first_block(mcu, part, count) * kBlock;
    const auto at = [&](int x) { return blocks + (x - left) * kBlock; };
    std::fill(at(left), at(first), 0), std::fill(at(last), at(right), 0);
    if (first == last) continue;
    real &= inverse_dct_(
        {at(first), plane.quantizer, last - first, plane.at(y * size, first * size), plane.pitch});
  }
  return real;
}

pixels::Image Window::take(int row) {
  const Mcu mcu = kMcus[sampling_];
  const int ready = row + 1 == mcus_.bottom()
                        ? part_.bottom()
                        : (row + 1) * mcu.down * (8 >> reduction_) - (mcu.down == 2);
  const int height = std::max(std::min(ready, part_.bottom()) - next_row_, 0);
  const int left = part_.left / mcu.across * mcu.across;
  const ptrdiff_t row_stride = std::max(channels_, 3) * strip_pitch_;
  uint8_t* strip = strip_.data();
  for (int y = 0; y < height; ++y) convert(next_row_++, left, strip + y * row_stride);
  return {strip + (part_.left - left),
          pixels::kUint8,
          height,
          part_.width,
          channels_,
          row_stride,
          1,
          strip_pitch_};
}

void Window::convert(int y, int left, uint8_t* to) {
  const Mcu mcu = kMcus[sampling_];
  ColourRow row{planes_[0].at(y, left),
                {},
                {},
                {to, to + strip_pitch_, to + 2 * strip_pitch_},
                part_.right() - left};
  if (sampling_ == kGrey) {
    for (int c = 0; c < (channels_ < 3 ? 1 : 3); ++c) std::memcpy(row.rgb[c], row.luma, row.width);
  } else {
    const int near = y >> (mcu.down - 1), x = left >> (mcu.across - 1), end = chroma_width_ - x;
    const int far = std::clamp(near + (y % 2 ? 1 : -1), 0, chroma_height_ - 1);
    for (int i = 0; i < mcu.down; ++i) {
      const ptrdiff_t at = planes_[1].at(i ? far : near, x) - planes_[1].data;
      for (int c = 0; c < 2; ++c) {
        uint8_t* samples = planes_[c + 1].data + at;
        (i ? row.far : row.near)[c] = samples;
        if (mcu.across == 1) continue;
        // The image's edge is repeated. Both bytes lie in the spare ones between two rows.
        if (left == 0) samples[-1] = samples[0];
        if (part_.right() == 2 * chroma_width_) samples[end] = samples[end - 1];
      }
    }
    kernels_->to_rgb[sampling_](row);
    if (channels_ < 3) kernels_->to_grey(row);
  }
  if (channels_ % 2 == 0) std::memset(to + (channels_ - 1) * strip_pitch_, UINT8_MAX, row.width);
}

}  // namespace feedline::jpeg
