#include "tf1/weighted.h"

#include <algorithm>

namespace feedline::tf1 {
namespace {

// With `kInner` fixed, the compiler unrolls the loop over a pixel's channels. 0 is any size.
template <size_t kInner>
void sum_line(const float* source, size_t inner, Taps taps, float* __restrict target) {
  const size_t size = kInner ? kInner : inner;
  for (size_t first = 0; first < taps.indices.size(); first += taps.count, target += size) {
    std::fill_n(target, size, 0.0f);
    for (size_t tap = first; tap < first + taps.count; ++tap) {
      if (taps.indices[tap] < 0) continue;
      const float* values = source + static_cast<size_t>(taps.indices[tap]) * size;
      const float weight = taps.weights[tap];
      for (size_t i = 0; i < size; ++i) target[i] += values[i] * weight;
    }
  }
}

}  // namespace

void weighted_sums(const float* source, size_t outer, size_t length, size_t inner, Taps taps,
                   float* target) {
  const auto sum = inner == 3 ? sum_line<3> : inner == 1 ? sum_line<1> : sum_line<0>;
  const size_t outputs = taps.indices.size() / taps.count;
  for (size_t line = 0; line < outer; ++line) {
    sum(source + line * length * inner, inner, taps, target + line * outputs * inner);
  }
}

}  // namespace feedline::tf1
