// Resamples an image that arrives in strips: across, into a ring of rows, and then down.
#pragma once

#include <vector>

#include "pixels/filter.h"
#include "pixels/kernels.h"

namespace feedline::pixels {

constexpr int kStripRows = 16;

class Resampler {
 public:
  // A precise resampler works in floats even on 8 bits, which is slower.
  explicit Resampler(bool precise = false) : precise_(precise) {}

  // Returns the part of the source that has to be pushed.
  Rect begin(const Kernels&, const Axis& down, const Axis& across, const Style&, int shrink, Type,
             int channels);

  // Takes the next rows: at most `kStripRows`, planar, aligned, with `kSlack` bytes after each.
  void push(const Image& strip);

  // The next row of the result, or null until more is pushed. Call until null after each push.
  const Image* pull();

 private:
  bool plan_near();
  void plan_far();
  void push_fixed(const Image& strip);
  template <typename T>
  void push_floats(const Image& strip);
  template <typename T>
  void pull_floats(int start, int taps, const float* weights);
  size_t ring_at(int row, int channel = 0) const {
    return (size_t(row & ring_mask_) * row_.channels + channel) * pitch_;
  }

  const Kernels* kernels_;
  Filter down_, across_;
  bool precise_, fixed_, clip_, near_, copy_across_;
  int pushed_, pulled_, ring_mask_, far_taps_;
  size_t pitch_;  // Values in one channel of a row of the ring or of the result.
  Image row_;
  std::vector<uint8_t> used_;  // Per source row. Without antialiasing, many are not.
  Aligned<uint8_t> result_, shuffles_;
  std::vector<int32_t> offsets_;
  Aligned<int16_t> weights_, fixed_ring_;
  std::vector<const int16_t*> taps_;
  std::vector<float> float_ring_, sums_;
};

}  // namespace feedline::pixels
