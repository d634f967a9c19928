// EXIF orientations, 1 to 8: how the stored pixels have to be turned to be upright.
#pragma once

#include <string_view>

#include "codecs/jpeg/header.h"
#include "pixels/layout.h"

namespace feedline::jpeg {

// From the EXIF block's first directory or else, as in Pillow, from XMP. Either may be empty.
int read_orientation(Bytes exif, std::string_view xmp);

// The upright image is the stored one transposed, and then flipped each way.
struct Turn {
  bool transpose, flip_rows, flip_columns;

  explicit Turn(int orientation)
      : transpose(orientation >= 5),
        flip_rows(orientation == 3 || orientation == 4 || orientation >= 7),
        flip_columns(orientation == 2 || orientation == 3 || orientation == 6 || orientation == 7) {
  }

  bool any() const { return transpose || flip_rows || flip_columns; }

  // Where a part of the upright image, which has this size, is stored.
  pixels::Rect stored(pixels::Rect part, int height, int width) const;

  pixels::Image upright(pixels::Image stored) const;
};

}  // namespace feedline::jpeg
