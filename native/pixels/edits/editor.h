// Runs an image's edits in place, while it is in the processor's cache.
#pragma once

#include <span>

#include "pixels/edits/scratch.h"
#include "pixels/edits/tables.h"
#include "pixels/kernels.h"

namespace feedline::pixels {

// Offsets into a plane, with a border and in floats, stay within 32 bits.
constexpr bool is_editable(int64_t height, int64_t width) {
  return (height + 2 * kWarpBorder) * (width + 2 * kWarpBorder) < (1 << 29) - kSlack;
}

class Editor {
 public:
  explicit Editor(const Kernels& kernels) : kernels_(kernels) {}

  // Room for the next image: contiguous planes, each followed by at least `kSlack` spare bytes.
  const Image& begin(Type, int height, int width, int channels);

  // Any numbers are safe. Colour edits pass over what is not uint8. `fill` is one pixel.
  const Image& run(std::span<const Edit>, const uint8_t* fill);

  // The image, once the spare bytes between its planes are gone.
  const Image& compact();

 private:
  void edit_colours(const Edit&);
  void look_up(const Table&);
  void flush();
  int mean_grey();
  void sharpen(float factor);
  void blur(double sigma, double radius_down, double radius_across);
  void flip(bool rows, bool columns);
  void warp(const Edit&, const uint8_t* fill);
  std::span<uint8_t> plane(int channel) const { return {image_.at(0, 0, channel), area_}; }

  const Kernels& kernels_;
  Image image_;
  size_t area_;
  int colours_;  // The planes that are not alpha.
  // Neighbouring lookup tables compose here, and are applied when another edit needs the pixels.
  std::array<Table, 3> tables_;
  bool pending_ = false;
  Scratch pixels_;
};

}  // namespace feedline::pixels
