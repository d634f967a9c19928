// Lookup tables with the values of Pillow's ImageOps and ImageEnhance.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace feedline::pixels {

using Table = std::array<uint8_t, 256>;

// `base + factor * (value - base)`, truncated.
Table blend_table(int base, float factor);
// Inverts the values from `threshold` up.
Table solarize_table(double threshold);
// Adds to the lower half of the values, as timm does.
Table solarize_add_table(double amount);
Table posterize_table(double bits);
Table equalize_table(std::span<const uint8_t> plane);
// Takes the plane's darkest value to 0, and its brightest to 255.
Table stretch_table(std::span<const uint8_t> plane);

}  // namespace feedline::pixels
