#include "pixels/edits/tables.h"

#include <algorithm>
#include <utility>

#include "pixels/layout.h"

namespace feedline::pixels {
namespace {

template <typename Function>
Table table_of(Function function) {
  Table table;
  for (int i = 0; i < 256; ++i) table[i] = uint8_t(limited(function(i), 0, 255));
  return table;
}

Table identity() {
  return table_of([](int value) { return value; });
}

}  // namespace

Table blend_table(int base, float factor) {
  return table_of([&](int value) { return base + factor * (value - base); });
}

Table solarize_table(double threshold) {
  return table_of([&](int value) { return value < threshold ? value : 255 - value; });
}

Table solarize_add_table(double amount) {
  return table_of([&](int value) { return value < 128 ? value + amount : value; });
}

Table posterize_table(double bits) {
  return table_of([&](int value) { return value & (0xFF00 >> int(limited(bits, 0, 8))); });
}

Table equalize_table(std::span<const uint8_t> plane) {
  // Neighbours are often equal, so each has its own counters and need not wait for the one before.
  constexpr size_t kWays = 4;
  uint32_t partial[kWays][256] = {}, counts[256] = {};
  size_t i = 0;
  for (; i + kWays <= plane.size(); i += kWays) {
    for (size_t way = 0; way < kWays; ++way) ++partial[way][plane[i + way]];
  }
  for (; i < plane.size(); ++i) ++counts[plane[i]];
  int brightest = 0;
  for (int value = 0; value < 256; ++value) {
    for (const auto& way : partial) counts[value] += way[value];
    if (counts[value]) brightest = value;
  }
  const size_t step = (plane.size() - counts[brightest]) / 255;
  if (!step) return identity();
  size_t below = step / 2;
  return table_of([&](int value) { return std::exchange(below, below + counts[value]) / step; });
}

Table stretch_table(std::span<const uint8_t> plane) {
  uint8_t low = 255, high = 0;
  for (const uint8_t value : plane) low = std::min(low, value), high = std::max(high, value);
  if (high <= low) return identity();
  const double scale = 255.0 / (high - low), offset = -low * scale;
  return table_of([&](int value) { return value * scale + offset; });
}

}  // namespace feedline::pixels
