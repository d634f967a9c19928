#include "tf1/bilinear.h"

#include <algorithm>

#include <cstring>
#include <utility>
#include <vector>

namespace feedline::tf1 {
namespace {

constexpr size_t kLanes = 4;
using Floats = float __attribute__((vector_size(kLanes * sizeof(float))));

struct Tap {
  size_t low, high;
  float weight;
};

std::vector<Tap> taps(size_t source, size_t target, Alignment alignment, size_t stride) {
  const size_t less = alignment == Alignment::kCorners && target > 1 ? 1 : 0;
  const float scale = static_cast<float>(source - less) / static_cast<float>(target - less);
  const float half = alignment == Alignment::kCentres ? 0.5f : 0.0f;
  std::vector<Tap> result(target);
  for (size_t i = 0; i < target; ++i) {
    const float at = std::max((static_cast<float>(i) + half) * scale - half, 0.0f);
    const auto whole = static_cast<size_t>(at);
    const float weight = at - static_cast<float>(whole);
    result[i] = {std::min(whole, source - 1) * stride,
                 std::min(whole + (weight > 0), source - 1) * stride, weight};
  }
  return result;
}

// Both rows have kLanes spare values at the end, since a pixel is moved in whole vectors. What one
// pixel writes past its own channels, the next one overwrites.
void resample_row(const float* in, const std::vector<Tap>& columns, size_t channels, float* out) {
  for (const Tap tap : columns) {
    size_t channel = 0;
    do {
      Floats left, right;
      std::memcpy(&left, in + tap.low + channel, sizeof left);
      std::memcpy(&right, in + tap.high + channel, sizeof right);
      const Floats blend = left + (right - left) * tap.weight;
      std::memcpy(out + channel, &blend, sizeof blend);
    } while ((channel += kLanes) < channels);
    out += channels;
  }
}

}  // namespace

template <typename T>
void resize_bilinear(Image<const T> source, Image<float> target, Alignment alignment) {
  const size_t in_size = source.width * source.channels, out_size = target.width * target.channels;
  const auto columns = taps(source.width, target.width, alignment, source.channels);
  std::vector<float> widened(in_size + kLanes), resampled(2 * (out_size + kLanes));
  size_t held[2] = {source.height, source.height};

  // The two rows of a tap are equal or adjacent, so they never evict each other.
  const auto row = [&](size_t y) {
    float* slot = resampled.data() + y % 2 * (out_size + kLanes);
    if (std::exchange(held[y % 2], y) != y) {
      std::copy_n(source.values + y * in_size, in_size, widened.data());
      resample_row(widened.data(), columns, source.channels, slot);
    }
    return slot;
  };
  float* out = target.values;
  for (const Tap tap : taps(source.height, target.height, alignment, 1)) {
    const float *top = row(tap.low), *bottom = row(tap.high);
    for (size_t i = 0; i < out_size; ++i) out[i] = top[i] + (bottom[i] - top[i]) * tap.weight;
    out += out_size;
  }
}

template void resize_bilinear(Image<const uint8_t>, Image<float>, Alignment);
template void resize_bilinear(Image<const float>, Image<float>, Alignment);

}  // namespace feedline::tf1
