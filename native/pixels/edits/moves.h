// The edits that only copy pixels, and so keep any value exact. Images are planar.
#pragma once

#include <array>

#include "pixels/edits/scratch.h"
#include "pixels/layout.h"

namespace feedline::pixels {

// Of an entry of a warp's matrix. In fixed point and times a coordinate, it fits 64 bits.
constexpr double kMostShift = 1 << 30;

// As NumPy's `pad` has them.
enum Extension { kEdge, kReflect, kSymmetric };

// The place among `length` whose value stands at `place`.
int folded(int place, int length, Extension);

// Fills all that lies outside a rectangle from the pixels inside it.
void extend(const Image&, const Edit&);

// A copy in `memory`, around which its edge is repeated `border` times.
Image with_border(const Image&, int border, Scratch& memory);

void warp_nearest(const Image& from, const std::array<double, 6>& matrix, const uint8_t* fill,
                  const Image& to);

}  // namespace feedline::pixels
