// From the inflated rows of a PNG to the pixels of a window, as Pillow and images/conversion.py
// would give them. Whatever those might refuse is declined.
#pragma once

#include "codecs/png/header.h"
#include "codecs/png/kernels.h"
#include "pixels/layout.h"

namespace feedline::png {

struct Options {
  int channels = 3;           // 1 to 4.
  bool blends = false;        // Transparency goes onto a background.
  bool doubts_alpha = false;  // A picture that lies wholly in alpha is an error.
  // For a mask, which has one channel: the class of each stored value, or -1 if it is an error.
  std::optional<std::array<int16_t, 256>> classes;
};

bool can_decode(const Header&, const Options&);

// Writes the window's pixels to `out`, in rows `stride` bytes apart. Returns false to decline. The
// length and the filters of all rows are checked, but none below the window is undone.
bool decode(const Kernels&, const Header&, const Options&, Bytes inflated,
            const pixels::Rect& window, uint8_t* out, ptrdiff_t stride);

}  // namespace feedline::png
