// Mixes the images of a batch in place.
#pragma once

#include <algorithm>
#include <span>
#include <utility>

namespace feedline::pixels {

// Each image becomes `weight` of itself and the rest of the one before it, and the first takes from
// the last. Going down the batch a piece at a time, every value is read from memory once.
template <typename T>
void mix(std::span<T* const> images, size_t count, T weight) {
  constexpr size_t kPiece = 4096;
  T before[kPiece];
  for (size_t start = 0; start < count && !images.empty(); start += kPiece) {
    const size_t size = std::min(kPiece, count - start);
    std::copy_n(images.back() + start, size, before);
    for (T* image : images) {
      T* own = image + start;
      for (size_t i = 0; i < size; ++i) {
        const T value = own[i];
        own[i] = std::exchange(before[i], value) * (1 - weight) + value * weight;
      }
    }
  }
}

}  // namespace feedline::pixels
