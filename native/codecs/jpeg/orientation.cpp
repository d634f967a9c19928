#include "codecs/jpeg/orientation.h"

namespace feedline::jpeg {
namespace {

std::optional<uint32_t> from_exif(Bytes tiff) {
  constexpr uint32_t kOrientationTag = 0x112, kShort = 3, kLong = 4, kEntrySize = 12;
  if (tiff.empty()) return {};
  // As in Pillow, a block that is not TIFF at all keeps XMP from being read.
  if (tiff.size() < 8 || tiff[0] != tiff[1] || (tiff[0] != 'I' && tiff[0] != 'M')) return 1;
  const auto number = [&](size_t at, int size) {
    uint32_t value = 0;
    for (int i = 0; i < size; ++i)
      value = value << 8 | tiff[at + (tiff[0] == 'M' ? i : size - 1 - i)];
    return value;
  };
  size_t at = number(4, 4);
  if (number(2, 2) != 42) return 1;
  if (at + 2 > tiff.size()) return {};
  std::optional<uint32_t> found;
  uint32_t entries = number(at, 2);
  for (at += 2; entries-- && at + kEntrySize <= tiff.size(); at += kEntrySize) {
    if (number(at, 2) != kOrientationTag) continue;
    const uint32_t type = number(at + 2, 2);
    found = type == kShort ? number(at + 8, 2) : type == kLong ? number(at + 8, 4) : 1;
  }
  return found;
}

uint32_t from_xmp(std::string_view xmp) {
  for (const std::string_view key : {"tiff:Orientation=\"", "tiff:Orientation>"}) {
    const size_t at = xmp.find(key);
    if (at != xmp.npos && at + key.size() < xmp.size()) return xmp[at + key.size()] - '0';
  }
  return 1;
}

}  // namespace

int read_orientation(Bytes exif, std::string_view xmp) {
  const auto tagged = from_exif(exif);
  const uint32_t value = tagged ? *tagged : from_xmp(xmp);
  return value >= 1 && value <= 8 ? value : 1;
}

pixels::Rect Turn::stored(pixels::Rect part, int height, int width) const {
  if (flip_rows) part.top = height - part.bottom();
  if (flip_columns) part.left = width - part.right();
  return transpose ? pixels::Rect{part.left, part.top, part.width, part.height} : part;
}

pixels::Image Turn::upright(pixels::Image image) const {
  if (transpose) image = image.transposed();
  if (flip_rows) image = image.transposed().mirrored().transposed();
  return flip_columns ? image.mirrored() : image;
}

}  // namespace feedline::jpeg
