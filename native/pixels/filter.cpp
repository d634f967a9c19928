#include "pixels/filter.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "pixels/kernels.h"

namespace feedline::pixels {
namespace {

// By `Method`, how many pixels a kernel reaches to each side.
constexpr double kSupport[] = {0.5, 1, 2, 3};

// The triangle, Keys' cubic with a = -0.5, or Lanczos, at a distance inside its support.
double kernel(Method method, double distance) {
  const double x = std::abs(distance);
  if (method == kBilinear) return 1 - x;
  if (method == kLanczos) {
    const double angle = x * std::numbers::pi;
    return x < 1e-9 ? 1 : 3 * std::sin(angle) * std::sin(angle / 3) / (angle * angle);
  }
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : ((2.5 - 0.5 * x) * x - 4) * x + 2;
}

}  // namespace

void Filter::build(const Axis& axis, const Style& style, int shrink) {
  // The window covers the pixels from `origin` up to `origin + length`, the first and last perhaps
  // only in part.
  const int origin = axis.start / shrink, stop = axis.start + axis.length;
  const int length = (stop + shrink - 1) / shrink - origin;
  const double inset = double(axis.mirrored ? -stop & (shrink - 1) : axis.start % shrink) / shrink;
  const double scale = double(axis.length) / shrink / axis.scaled;
  const double spread = style.antialias ? std::max(scale, 1.0) : 1.0, narrow = 1 / spread;
  const bool pick = axis.method == kNearest || axis.length == axis.scaled;
  const double support = pick ? kSupport[kNearest] : kSupport[axis.method] * spread;

  outputs = axis.count, mirrored = axis.mirrored, most_taps = 1;
  stride = round_up(std::min<double>(std::ceil(2 * support) + 1, length), 2);
  room_for(starts, outputs), room_for(counts, outputs);
  room_for(weights, size_t(outputs) * stride);
  fixed.assign(size_t(outputs) * stride, 0);

  // Pillow finds the nearest pixel by repeated addition, and its rounding decides ties.
  double nearest = scale / 2;
  for (int i = 0; pick && i < axis.first; ++i) nearest += scale;

  begin = length, end = 0;
  for (int i = 0; i < outputs; ++i, nearest += scale) {
    const double centre = inset + (axis.first + i + 0.5) * scale;
    int low = std::min(int(nearest), length - 1), count = 1;
    if (!pick) {
      low = std::max(int(centre - support + 0.5), 0);
      count = int(std::min<double>(centre + support + 0.5, length)) - low;
    }
    const int slot = axis.reversed ? outputs - 1 - i : i;
    float* real = &weights[size_t(slot) * stride];
    int16_t* whole = &fixed[size_t(slot) * stride];
    double total = 0;
    for (int t = 0; t < count; ++t) {
      total += real[t] = pick ? 1 : kernel(axis.method, (low + t + 0.5 - centre) * narrow);
    }
    // Rounding the running sum keeps the total exact, however many small weights there are.
    const double share = 1 / total;
    double sum = 0;
    for (int t = 0, given = 0; t < count; ++t) {
      sum += real[t] * share;
      real[t] *= share;
      const int due = int(sum * (1 << kWeightBits) + (1 << kWeightBits) + 0.5) - (1 << kWeightBits);
      whole[t] = due - given;
      given = due;
    }
    if (mirrored) {
      low = length - low - count;
      std::reverse(real, real + count);
      std::reverse(whole, whole + count);
    }
    starts[slot] = low, counts[slot] = count;
    begin = std::min(begin, low), end = std::max(end, low + count);
    most_taps = std::max(most_taps, count);
  }
  for (int i = 0; i < outputs; ++i) starts[i] -= begin;
  begin += origin, end += origin;
}

}  // namespace feedline::pixels
