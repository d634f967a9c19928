// The inner loops of edits. They work in whole vectors, so they may read and write `kSlack` bytes
// past the end of a plane.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "pixels/layout.h"

namespace feedline::pixels {

// A warp's source has this many pixels around it, which is what a cubic reaches.
constexpr int kWarpBorder = 2;

// `weights[k - 1] / 2^15` is that of both pixels at the distance `k`, and the centre has the rest.
// `places[i + radius]` is the pixel that stands at `i`, which may lie outside the image.
struct BlurAxis {
  int radius;
  const int16_t* weights;
  const int32_t* places;
};

struct EditKernels {
  using Warp = void (*)(const Image& from, const double* matrix, const uint8_t* fill,
                        const Image& to);

  void (*look_up)(uint8_t* plane, size_t count, const uint8_t* table);
  // These three take red, green and blue planes that lie `stride` apart.
  uint64_t (*sum_grey)(const uint8_t* red, size_t stride, size_t count);
  void (*saturate)(uint8_t* red, size_t stride, size_t count, float factor);
  // By `turns / 2^15` of the circle, which is at most a half.
  void (*shift_hue)(uint8_t* red, size_t stride, size_t count, int16_t turns);
  // Reads a row above and below, and a pixel to each side.
  void (*sharpen)(const uint8_t* from, size_t width, uint8_t* to, size_t count, float factor);
  // `scratch` holds the plane, one row with its reflections, and `3 * kSlack` more values.
  void (*blur)(uint8_t* plane, int height, int width, BlurAxis down, BlurAxis across,
               int16_t* scratch);
  // By `Type`, and then bilinear or bicubic.
  std::array<std::array<Warp, 2>, 3> warp;
};

}  // namespace feedline::pixels
