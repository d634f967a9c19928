// Coefficients to pixels, for the part of a JPEG that is wanted and a few rows at a time.
#pragma once

#include <vector>

#include "codecs/jpeg/kernels.h"
#include "pixels/kernels.h"

namespace feedline::jpeg {

class Window {
 public:
  // `part` is measured in the stored image, `shrink` times smaller. Up to `rows_in_flight` rows of
  // MCUs may be added before the first of them is taken.
  void begin(const Kernels&, int lanes, const Header&, const pixels::Rect& part, int shrink,
             int channels, int rows_in_flight, bool fast_dct);

  // The MCUs that have to be added. Smooth upsampling reaches a little past `part`.
  const pixels::Rect& mcus() const { return mcus_; }

  // Takes a batch, and leaves it 0. Returns false for coefficients that no real image has.
  bool add(int16_t* coefficients, int row, int column, int count);

  // The next rows of pixels, perhaps none, once all MCUs down to this row have been added. They
  // are planar, with `kSlack` bytes after each.
  pixels::Image take(int row);

  size_t bytes() const { return samples_.size() + strip_.size(); }

 private:
  // A ring of rows of one component. Columns count from the left of `mcus_`.
  struct Plane {
    pixels::Rect blocks;  // Those that matter.
    int left, ring_rows;
    ptrdiff_t pitch;
    uint8_t* data;
    alignas(
        pixels::kSlack) int16_t quantizer[kBlock * pixels::kSlack / 16];  // Rows repeat per lane.

    uint8_t* at(int y, int x) const { return data + y % ring_rows * pitch + (x - left); }
  };

  void convert(int y, int left, uint8_t* to);

  const Kernels* kernels_;
  Sampling sampling_;
  bool (*inverse_dct_)(const Blocks&);
  int reduction_;  // log2 of `shrink`.
  int channels_, chroma_height_, chroma_width_, next_row_;
  pixels::Rect part_, mcus_;
  Plane planes_[kMaxComponents];
  ptrdiff_t strip_pitch_;
  pixels::Aligned<uint8_t> samples_, strip_;
};

}  // namespace feedline::jpeg
