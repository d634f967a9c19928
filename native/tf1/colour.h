// Hue and saturation, rounded at each step as TensorFlow's kernels round.
#pragma once

#include <span>

namespace feedline::tf1 {

// Both spans hold the same whole number of RGB pixels.
void adjust_saturation(std::span<const float> source, float factor, std::span<float> target);

// `delta` is a share of the full circle.
void adjust_hue(std::span<const float> source, float delta, std::span<float> target);

}  // namespace feedline::tf1
