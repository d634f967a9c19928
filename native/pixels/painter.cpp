#include "pixels/painter.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace feedline::pixels {

bool fits(const View& view, const Style& style, int height, int width, const Image& out) {
  const auto inside = [](int64_t start, int64_t length, int64_t low, int64_t high) {
    return start >= low && length > 0 && start + length <= high;
  };
  constexpr int kFar = 1 << 30;  // Sums of two coordinates stay within 32 bits.
  return height < kFar && width < kFar && inside(view.window.top, view.window.height, 0, height) &&
         inside(view.window.left, view.window.width, 0, width) &&
         inside(0, view.scaled_height, 0, kFar) && inside(0, view.scaled_width, 0, kFar) &&
         inside(view.out.top, view.out.height, 1 - kFar, kFar) &&
         inside(view.out.left, view.out.width, 1 - kFar, kFar) &&
         view.out.height == (view.transpose ? out.width : out.height) &&
         view.out.width == (view.transpose ? out.height : out.width) && view.method >= kNearest &&
         view.method <= kLanczos &&
         (!style.program_length ||
          (is_editable(out.height, out.width) &&
           inside(view.program, 1, 0, style.edits.size() / style.program_length)));
}

Painter::Painter(const Kernels& kernels, const Style& style, Type type, int channels)
    : kernels_(kernels),
      style_(style),
      type_(type),
      channels_(channels),
      writer_(kernels, style, channels),
      copier_(kernels, Style{}, channels),
      editor_(kernels) {
  auto values = style.fill;
  const ptrdiff_t size = size_of(type);
  copier_.write(
      {reinterpret_cast<uint8_t*>(values.data()), kFloat32, 1, 1, channels, 0, 4 * channels, 4},
      {fill_, type, 1, 1, channels, 0, size * channels, size});
}

Rect Painter::begin(const View& view, const Image& target, int shrink) {
  program_ = style_.edits.subspan(view.program * style_.program_length, style_.program_length);
  holding_ = style_.standardize || std::ranges::any_of(program_, &Edit::kind);
  out_ = target;
  held_ = holding_ ? editor_.begin(type_, target.height, target.width, channels_) : target;
  canvas_ = view.transpose ? held_.transposed() : held_;
  const Rect& out = view.out;

  // The part of the resampled window that shows, and where it goes.
  const int top = std::max(view.out.top, 0), left = std::max(view.out.left, 0);
  const Rect shown{top, left, std::min(view.out.bottom(), view.scaled_height) - top,
                   std::min(view.out.right(), view.scaled_width) - left};
  if (shown.height <= 0 || shown.width <= 0) {
    pad({0, 0, out.height, out.width});
    return {};
  }
  pending_ = {top - view.out.top,
              view.mirror_after ? view.out.right() - shown.right() : left - view.out.left,
              shown.height, shown.width};
  pad({0, 0, pending_.top, out.width});
  pad({pending_.top, 0, pending_.height, pending_.left});
  pad({pending_.top, pending_.right(), pending_.height, out.width - pending_.right()});
  pad({pending_.bottom(), 0, out.height - pending_.bottom(), out.width});

  const Rect& window = view.window;
  const bool before = view.mirror_before, after = view.mirror_after;
  resampling_ = view.scaled_height != window.height || view.scaled_width != window.width;
  if (resampling_) {
    const Axis down{window.top, window.height, false, view.scaled_height,
                    top,        shown.height,  false, view.method};
    const Axis across{window.left, window.width, before, view.scaled_width,
                      left,        shown.width,  after,  view.method};
    // Pillow clips between its passes, so their order shows where a filter overshoots. It goes down
    // first when that removes more than twice as many rows as going across removes columns.
    down_first_ = view.method >= kBicubic && style_.antialias && !style_.across_first &&
                  type_ != kFloat32 && shrink == 1 &&
                  down.length - down.scaled > std::max(2 * (across.length - across.scaled), 0);
    if (!down_first_)
      return resampler_.begin(kernels_, down, across, style_, shrink, type_, channels_);
    const auto unchanged = [](int start, int length) {
      return Axis{start, length, false, length, 0, length, false, kNearest};
    };
    const Rect columns =
        resampler_.begin(kernels_, unchanged(0, shown.height), across, style_, 1, type_, channels_);
    return down_.begin(kernels_, down, unchanged(columns.left, columns.width), style_, 1, type_,
                       channels_);
  }
  mirrored_ = before != after;
  return {window.top + top, before ? window.right() - shown.right() : window.left + left,
          shown.height, shown.width};
}

void Painter::pad(const Rect& area) {
  if (area.empty()) return;
  const ptrdiff_t size = size_of(type_), pixel = size * channels_;
  while (padding_.size() < size_t(area.width * pixel)) {
    padding_.insert(padding_.end(), fill_, fill_ + pixel);
  }
  const Image from{padding_.data(), type_, area.height, area.width, channels_, 0, pixel, size};
  (holding_ ? copier_ : writer_).write(from, canvas_.cut(area));
}

void Painter::emit(const Image& rows) {
  const Image to = canvas_.cut({pending_.top, pending_.left, rows.height, rows.width});
  (holding_ ? copier_ : writer_).write(rows, to);
  pending_.top += rows.height;
}

void Painter::push(const Image& rows, bool roomy) {
  const bool turned = std::abs(rows.row_stride) < std::abs(rows.column_stride);
  if (!resampling_ && !turned) return emit(mirrored_ ? rows.mirrored() : rows);
  const ptrdiff_t size = size_of(type_), pitch = round_up(rows.width * size, kSlack) + kSlack;
  for (int y = 0; y < rows.height; y += kStripRows) {
    Image strip = rows.cut({y, 0, std::min(kStripRows, rows.height - y), rows.width});
    if (!roomy) {
      const Image source = strip;
      strip.data = room_for(strip_, pitch * channels_ * strip.height);
      strip.row_stride = pitch * channels_, strip.column_stride = size,
      strip.channel_stride = pitch;
      kernels_.gather[type_](source, strip);
    }
    if (!resampling_) {
      emit(mirrored_ ? strip.mirrored() : strip);
    } else if (down_first_) {
      down_.push(strip);
      while (const Image* row = down_.pull()) resample(*row);
    } else {
      resample(strip);
    }
  }
}

void Painter::resample(const Image& strip) {
  resampler_.push(strip);
  while (const Image* row = resampler_.pull()) emit(*row);
}

void Painter::finish() {
  if (!holding_) return;
  held_ = editor_.run(program_, fill_);
  if (style_.standardize) {
    held_ = editor_.compact();
    const size_t count = size_t(out_.height) * out_.width * channels_;
    const auto [mean, variance] = kernels_.moments[type_](held_.data, count);
    // As in TensorFlow, a floor under the deviation keeps a flat image finite.
    writer_.standardize(mean, 1 / std::sqrt(std::max(variance, 1.0 / count)));
  }
  writer_.write(held_, out_);
}

void Painter::paint(const Image& source, const View& view, const Image& out) {
  const Rect needed = begin(view, out);
  // Each strip is copied. The filters go down its columns, and would wait for memory at each row.
  if (!needed.empty()) push(source.cut(needed));
  finish();
}

}  // namespace feedline::pixels
