// Weighted sums along one axis, in the order in which TensorFlow's area and bicubic resizes round.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace feedline::tf1 {

// Output `i` sums `weights[i * count + k]` times input `indices[i * count + k]`, by rising `k`.
// A negative index is skipped, and every other one lies inside the input.
struct Taps {
  std::span<const int64_t> indices;
  std::span<const float> weights;
  size_t count;
};

// `source` is `[outer, length, inner]`, and `target` is the same with an entry for each output.
void weighted_sums(const float* source, size_t outer, size_t length, size_t inner, Taps taps,
                   float* target);

}  // namespace feedline::tf1
