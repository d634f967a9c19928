// Overwrites a rectangle of a finished image, whatever its type and layout.
#pragma once

#include <cstdint>

#include "pixels/layout.h"

namespace feedline::pixels {

// Values of `size` bytes to draw from: for each channel, 2^bits of them.
struct Palette {
  const uint8_t* data;
  int size, bits;
  ptrdiff_t channel_stride;
};

constexpr int kMostPaletteBits = 16;

// Each value is drawn by a hash of `seed` and its place.
void erase(const Image& area, const Palette&, uint64_t seed);

}  // namespace feedline::pixels
