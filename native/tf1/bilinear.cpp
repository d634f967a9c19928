#include "tf1/bilinear.h"

#include <algorithm>
#include <type_traits>
#include <utility>
#include <vector>

#include "simd/dispatch.h"

namespace feedline::tf1 {
namespace {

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

// The arrays behind `Columns`.
class ColumnTables {
 public:
  explicit ColumnTables(std::vector<Tap> taps) {
    taps.resize((taps.size() + kMostLanes - 1) / kMostLanes * kMostLanes);
    for (const Tap tap : taps) {
      left_.push_back(static_cast<int32_t>(tap.low * sizeof(float)));
      right_.push_back(static_cast<int32_t>(tap.high * sizeof(float)));
      weights_.insert(weights_.end(), kGroup, tap.weight);
    }
  }

  Columns columns() const { return {left_.data(), right_.data(), weights_.data(), left_.size()}; }

 private:
  std::vector<int32_t> left_, right_;
  std::vector<float> weights_;
};

// Floats that start on a cache line, so that no aligned vector of them straddles two.
class Row {
 public:
  explicit Row(size_t size) : lines_(size / kLine + 1) {}
  float* data() { return reinterpret_cast<float*>(lines_.data()); }

 private:
  static constexpr size_t kLine = 16;
  struct alignas(kLine * sizeof(float)) Line {
    float values[kLine];
  };
  std::vector<Line> lines_;
};

}  // namespace

template <typename T>
void resize_bilinear(Image<const T> source, Image<float> target, Alignment alignment) {
  const Kernels& kernels = simd::active().tf1;
  const size_t channels = source.channels, groups = (channels + kGroup - 1) / kGroup;
  const size_t in_size = source.width * channels, out_size = target.width * channels;
  const ColumnTables tables(taps(source.width, target.width, alignment, channels));
  // The spare values take the padding entry, and a group that runs past a row's last pixel.
  const size_t spare = (kMostLanes - 1) * channels + kGroup;
  Row floats(in_size + spare), blended[2] = {Row(out_size + spare), Row(out_size + spare)};
  size_t held[2] = {source.height, source.height};

  // The two rows of a tap are equal or adjacent, so they never evict each other.
  const auto row = [&](size_t y) {
    float* slot = blended[y % 2].data();
    if (std::exchange(held[y % 2], y) != y) {
      if constexpr (std::is_same_v<T, float>) {
        std::copy_n(source.values + y * in_size, in_size, floats.data());
      } else {
        kernels.to_floats(source.values + y * in_size, in_size, floats.data());
      }
      // The last group spills into the first of the next pixel, which is therefore written later.
      for (size_t first = groups * kGroup; first > 0;) {
        first -= kGroup;
        kernels.blend_across(floats.data() + first, tables.columns(), channels, slot + first);
      }
    }
    return slot;
  };
  float* out = target.values;
  for (const Tap tap : taps(source.height, target.height, alignment, 1)) {
    const float *top = row(tap.low), *bottom = row(tap.high);
    kernels.blend_down(top, bottom, tap.weight, out_size, out);
    out += out_size;
  }
}

template void resize_bilinear(Image<const uint8_t>, Image<float>, Alignment);
template void resize_bilinear(Image<const float>, Image<float>, Alignment);

}  // namespace feedline::tf1
