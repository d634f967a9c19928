// What to take from an image and how to write it. images/layout.py explains each field.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <new>
#include <span>
#include <vector>

namespace feedline::pixels {

constexpr int kMaxChannels = 4;

// The first three can be read, and all four written.
enum Type { kUint8, kUint16, kFloat32, kFloat16 };

constexpr int size_of(Type type) { return type == kUint8 ? 1 : type == kFloat32 ? 4 : 2; }

struct Rect {
  int32_t top, left, height, width;

  int32_t bottom() const { return top + height; }
  int32_t right() const { return left + width; }
  bool empty() const { return height == 0 || width == 0; }
};

// Pixels that someone else owns. Strides are in bytes, and nothing need be aligned.
struct Image {
  uint8_t* data;
  Type type;
  int height, width, channels;
  ptrdiff_t row_stride, column_stride, channel_stride;

  uint8_t* at(ptrdiff_t y, ptrdiff_t x, int channel = 0) const {
    return data + y * row_stride + x * column_stride + channel * channel_stride;
  }

  // Asks for the first page. A small image ends before the processor would foresee its lines.
  void prefetch() const {
    for (uintptr_t at = 0; at < 4096; at += 64) {
      __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(data) + at), 0, 2);
    }
  }

  bool planar() const { return column_stride == size_of(type); }
  bool interleaved() const {
    return channel_stride == size_of(type) && column_stride == channels * channel_stride;
  }

  Image cut(const Rect& r) const {
    return {at(r.top, r.left), type,       r.height,      r.width,
            channels,          row_stride, column_stride, channel_stride};
  }
  Image mirrored() const {
    return {at(0, width - 1), type,       height,         width,
            channels,         row_stride, -column_stride, channel_stride};
  }
  Image flipped() const {
    return {at(height - 1, 0), type,        height,        width,
            channels,          -row_stride, column_stride, channel_stride};
  }
  Image transposed() const {
    return {data, type, width, height, channels, column_stride, row_stride, channel_stride};
  }
};

// NaN gives `low`.
constexpr double limited(double value, double low, double high) {
  return value > low ? (value < high ? value : high) : low;
}

enum Method : int32_t { kNearest, kBilinear, kBicubic, kLanczos };

// One row of the table of views.
struct View {
  Rect window;
  int32_t mirror_before;
  int32_t scaled_height, scaled_width;
  Rect out;
  int32_t mirror_after, transpose = 0;
  Method method = kNearest;
  int32_t program = 0;
};

// A pixel operation as data. images/edits.py explains the numbers of each kind.
struct Edit {
  enum Kind {
    kNone,
    kWarp,
    kExtend,
    kFlip,
    kBrightness,
    kContrast,
    kSaturation,
    kHue,
    kSharpness,
    kBlur,
    kSolarize,
    kSolarizeAdd,
    kPosterize,
    kEqualize,
    kAutoContrast
  };

  double code, method;
  std::array<double, 6> numbers;

  Kind kind() const { return Kind(int(limited(code, kNone, kAutoContrast))); }
};

struct Style {
  bool antialias = true;
  std::array<float, kMaxChannels> fill{};
  bool standardize = false;
  bool reverse_channels = false;
  std::array<float, kMaxChannels> scale{1, 1, 1, 1};
  std::array<float, kMaxChannels> offset{};
  // Writes floats past the processor's cache. A large batch would otherwise be fetched from memory
  // only to be overwritten, and would push out all else. The caller ends with a memory fence.
  bool uncached = false;
  bool across_first = false;  // Even where Pillow would resample down first.
  // The programs that views choose from, end to end, and the length of each.
  std::span<const Edit> edits{};
  size_t program_length = 0;
};

// Starts on a cache line, so that no aligned vector straddles two.
template <typename T>
struct LineAllocator {
  using value_type = T;
  static constexpr std::align_val_t kLine{64};

  T* allocate(size_t count) { return static_cast<T*>(operator new(count * sizeof(T), kLine)); }
  void deallocate(T* memory, size_t) { operator delete(memory, kLine); }
  bool operator==(const LineAllocator&) const = default;
};

template <typename T>
using Aligned = std::vector<T, LineAllocator<T>>;

// Scratch memory that is reused from one image to the next, and so never shrinks.
template <typename Vector>
auto* room_for(Vector& scratch, size_t count) {
  if (scratch.size() < count) scratch.resize(count);
  return scratch.data();
}

constexpr size_t round_up(size_t value, size_t step) { return (value + step - 1) / step * step; }

}  // namespace feedline::pixels
