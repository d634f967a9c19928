#include "pixels/writer.h"

#include <algorithm>
#include <cstring>

namespace feedline::pixels {
namespace {

// Pixels that pass through a buffer on the stack at a time.
constexpr int kPiece = 512;
constexpr int kPieceBytes = kPiece * kMaxChannels * sizeof(float);

}  // namespace

Writer::Writer(const Kernels& kernels, const Style& style, int channels)
    : kernels_(kernels), reverse_(style.reverse_channels && channels >= 3) {
  mixed_.mean = 0, mixed_.gain = 1, mixed_.uncached = style.uncached;
  for (int i = 0; i < Affine::kPeriod; ++i) {
    mixed_.scale[i] = style.scale[i % channels], mixed_.offset[i] = style.offset[i % channels];
  }
  for (int c = 0; c < channels; ++c) {
    single_[c] = mixed_;
    std::ranges::fill(single_[c].scale, style.scale[c]);
    std::ranges::fill(single_[c].offset, style.offset[c]);
    identity_ &= style.scale[c] == 1 && style.offset[c] == 0;
  }
}

void Writer::standardize(float mean, float gain) {
  identity_ = false;
  mixed_.mean = mean, mixed_.gain = gain;
  for (Affine& affine : single_) affine.mean = mean, affine.gain = gain;
}

void Writer::convert(const uint8_t* from, Type from_type, uint8_t* to, Type to_type, size_t count,
                     const Affine& affine) const {
  if (identity_ && from_type == to_type) {
    std::memcpy(to, from, count * size_of(to_type));
  } else {
    kernels_.convert[from_type][to_type](from, to, count, affine);
  }
}

void Writer::write(Image from, Image to) {
  // Rows that follow each other in both images make one long row, which suits small images.
  if (from.row_stride == from.width * from.column_stride &&
      to.row_stride == to.width * to.column_stride &&
      int64_t(to.height) * to.width < INT32_MAX / 2) {
    from.width = to.width *= to.height;
    from.height = to.height = 1;
  }
  if (from.interleaved() && to.interleaved() && !reverse_) {
    for (int y = 0; y < to.height; ++y) {
      convert(from.at(y, 0), from.type, to.at(y, 0), to.type, size_t(to.width) * to.channels,
              mixed_);
    }
    return;
  }
  if (from.planar() && to.planar()) {
    for (int c = 0; c < to.channels; ++c) {
      for (int y = 0; y < to.height; ++y) {
        convert(from.at(y, 0, source_of(c)), from.type, to.at(y, 0, c), to.type, to.width,
                single_[c]);
      }
    }
    return;
  }
  alignas(kSlack) uint8_t staged[kPieceBytes];
  const ptrdiff_t size = size_of(from.type);
  for (int y = 0; y < to.height; ++y) {
    for (int x = 0; x < to.width; x += kPiece) {
      const Rect piece{y, x, 1, std::min(kPiece, to.width - x)};
      Image planes = from.cut(piece);
      if (!planes.planar()) {
        planes = {staged, from.type, 1, piece.width, from.channels, 0, size, kPiece * size};
        kernels_.gather[from.type](from.cut(piece), planes);
      }
      write_planes(planes, to.cut(piece));
    }
  }
}

void Writer::write_planes(const Image& from, const Image& to) {
  const uint8_t* planes[kMaxChannels];
  for (int c = 0; c < to.channels; ++c) planes[c] = from.at(0, 0, source_of(c));
  alignas(kSlack) uint8_t buffer[kPieceBytes];
  if (to.channels > 1 && to.interleaved()) {
    kernels_.interleave[from.type](planes, to.channels, buffer, to.width);
    convert(buffer, from.type, to.data, to.type, to.width * to.channels, mixed_);
    return;
  }
  const int size = size_of(to.type);
  for (int c = 0; c < to.channels; ++c) {
    convert(planes[c], from.type, to.planar() ? to.at(0, 0, c) : buffer, to.type, to.width,
            single_[c]);
    for (int x = 0; !to.planar() && x < to.width; ++x) {
      std::memcpy(to.at(0, x, c), buffer + x * size, size);
    }
  }
}

}  // namespace feedline::pixels
