// Changes of layout and of type. Nothing here reads or writes past the end of a row.

using pixels::Affine;
using pixels::Image;

// With constant steps, compilers turn these loops into shuffles.
template <typename T, int kChannels, int kDirection>
void split_row(const uint8_t* __restrict from, uint8_t* __restrict a, uint8_t* __restrict b,
               uint8_t* __restrict c, uint8_t* __restrict d, ptrdiff_t width) {
  constexpr ptrdiff_t kSize = sizeof(T);
  for (ptrdiff_t x = 0; x < width; ++x) {
    const uint8_t* pixel = from + x * kDirection * kChannels * kSize;
    store(a + x * kSize, load<T>(pixel));
    if (kChannels > 1) store(b + x * kSize, load<T>(pixel + kSize));
    if (kChannels > 2) store(c + x * kSize, load<T>(pixel + 2 * kSize));
    if (kChannels > 3) store(d + x * kSize, load<T>(pixel + 3 * kSize));
  }
}

// For bytes whose columns are contiguous, as in a photo that is being turned: 16 rows at a time.
void gather_turned(const Image& from, const Image& to) {
  const auto apart = lanes_apart(16 * from.column_stride);
  const bool upward = from.row_stride < 0;
  for (int c = 0; c < from.channels; ++c) {
    for (int next = 0; next < from.width; next += kBytes) {
      const int left = std::min(next, from.width - kBytes);
      U8 tile[16];
      for (int x = 0; x < 16; ++x)
        tile[x] = load_lanes(from.at(upward ? 15 : 0, left + x, c), apart.data());
      riffle(tile, 4);
      for (int y = 0; y < 16; ++y) store(to.at(upward ? 15 - y : y, left, c), tile[y]);
    }
  }
}

template <typename T>
void gather(const Image& from, const Image& to) {
  constexpr ptrdiff_t kSize = sizeof(T);
  const int width = from.width;
  const ptrdiff_t step = from.column_stride;
  if (kSize == 1 && std::abs(from.row_stride) == 1 && from.height == 16 && width >= kBytes &&
      std::abs(step) < INT32_MAX / kBytes) {
    return gather_turned(from, to);
  }
  if (from.channels >= 3 && from.channel_stride == kSize &&
      std::abs(step) == from.channels * kSize) {
    const auto split = from.channels == 3 ? split_row<T, 3, 1> : split_row<T, 4, 1>;
    for (int y = 0; y < from.height; ++y) {
      split(from.at(y, step < 0 ? width - 1 : 0), to.at(y, 0, 0), to.at(y, 0, 1), to.at(y, 0, 2),
            to.at(y, 0, from.channels - 1), width);
      for (int c = 0; step < 0 && c < from.channels; ++c) {
        T* row = reinterpret_cast<T*>(to.at(y, 0, c));
        for (int x = 0; x < width / 2; ++x) std::swap(row[x], row[width - 1 - x]);
      }
    }
    return;
  }
  for (int c = 0; c < from.channels; ++c) {
    for (int y = 0; y < from.height; ++y) {
      const uint8_t* source = from.at(y, 0, c);
      uint8_t* row = to.at(y, 0, c);
      if (step == kSize) {
        std::memcpy(row, source, width * kSize);
      } else if (step == -kSize) {
        split_row<T, 1, -1>(source, row, nullptr, nullptr, nullptr, width);
      } else {
        for (int x = 0; x < width; ++x) store(row + x * kSize, load<T>(source + x * step));
      }
    }
  }
}

template <typename T, int kChannels>
void join_row(const uint8_t* const* planes, uint8_t* __restrict to, ptrdiff_t width) {
  const uint8_t* from[kChannels];
  for (int c = 0; c < kChannels; ++c) from[c] = planes[c];
  for (ptrdiff_t x = 0; x < width; ++x) {
    for (int c = 0; c < kChannels; ++c) {
      store(to + (x * kChannels + c) * sizeof(T), load<T>(from[c] + x * sizeof(T)));
    }
  }
}

template <typename T>
void interleave(const uint8_t* const* planes, int channels, uint8_t* to, int width) {
  (channels == 2   ? join_row<T, 2>
   : channels == 3 ? join_row<T, 3>
                   : join_row<T, 4>)(planes, to, width);
}

constexpr int kFloats = kBytes / sizeof(float);

struct Half {
  uint16_t bits;
};

// A float that is written past the cache, in whole vectors at aligned addresses.
struct Uncached {
  float value;
};

template <typename T>
FEEDLINE_INLINE F32 load_floats(const uint8_t* from) {
  if constexpr (std::is_same_v<T, float>) {
    return load<F32>(from);
  } else {
    return __builtin_convertvector(widen32(from, T{}), F32);
  }
}

template <typename T>
FEEDLINE_INLINE void store_floats(uint8_t* to, F32 values) {
  if constexpr (std::is_same_v<T, float>) {
    store(to, values);
  } else if constexpr (std::is_same_v<T, Uncached>) {
    store_uncached(to, values);
  } else if constexpr (std::is_same_v<T, Half>) {
    store_halves(to, values);
  } else {
    const F32 held = clamp(values, F32{}, F32{} + float(std::numeric_limits<T>::max()));
    const I32 whole = __builtin_convertvector(held, I32);
    // Shorts are packed as signed numbers, so they are moved down by half their range and back.
    const I32 moved = sizeof(T) == 1 ? whole : whole + INT16_MIN;
    const I16 shorts = pack(moved, moved);
    for (int lane = 0; lane < kLanes; ++lane) {
      if (sizeof(T) == 1) store(to + 4 * lane, I32(pack(shorts, shorts))[4 * lane]);
      if (sizeof(T) == 2) store(to + 8 * lane, I64(U16(shorts) ^ 0x8000)[2 * lane]);
    }
  }
}

// `count` is a multiple of the channels, so a run that ends at `count` starts on the first one.
template <typename From, typename To>
void convert(const uint8_t* from, uint8_t* to, size_t count, const Affine& affine) {
  constexpr size_t kRun = 3 * kFloats;
  if constexpr (std::is_same_v<To, float>) {
    const bool aligned = reinterpret_cast<uintptr_t>(to) % kBytes == 0 && count % kFloats == 0;
    if (affine.uncached && aligned && count >= kRun) {
      return convert<From, Uncached>(from, to, count, affine);
    }
  }
  if (count < kRun) {
    uint8_t short_from[kRun * sizeof(From)] = {}, short_to[kRun * sizeof(To)];
    std::memcpy(short_from, from, count * sizeof(From));
    convert<From, To>(short_from, short_to, kRun, affine);
    std::memcpy(to, short_to, count * sizeof(To));
    return;
  }
  const float mean = affine.mean, gain = affine.gain;
  F32 scale[3], offset[3];
  std::memcpy(scale, affine.scale, sizeof scale);
  std::memcpy(offset, affine.offset, sizeof offset);
  for (size_t next = 0; next < count; next += kRun) {
    const size_t start = std::min(next, count - kRun);
    for (int part = 0; part < 3; ++part) {
      const size_t i = start + part * kFloats;
      const F32 standard = (load_floats<From>(from + i * sizeof(From)) - mean) * gain;
      store_floats<To>(to + i * sizeof(To), standard * scale[part] + offset[part]);
    }
  }
}

template <typename From>
constexpr std::array<pixels::Kernels::Convert, 4> converters() {
  return {convert<From, uint8_t>, convert<From, uint16_t>, convert<From, float>,
          convert<From, Half>};
}

template <typename T>
pixels::Moments moments(const uint8_t* values, size_t count) {
  // Sums are taken about the first value, so that a large mean does not swallow the variance.
  const double origin = load<T>(values);
  double sum = 0, squares = 0;
  size_t i = 0;
  if constexpr (sizeof(T) == 1) {
    constexpr size_t kStep = kBytes / 2, kSafeSteps = INT32_MAX / (2 * 255 * 255);
    while (count - i >= kStep) {
      I32 sums{}, products{};
      for (size_t left = std::min((count - i) / kStep, kSafeSteps); left; --left, i += kStep) {
        const I16 x = widen16(values + i) - int16_t(origin);
        sums += madd(x, pair(1, 1));
        products += madd(x, x);
      }
      for (int k = 0; k < kFloats; ++k) sum += sums[k], squares += products[k];
    }
  }
  for (; i < count; ++i) {
    const double x = load<T>(values + i * sizeof(T)) - origin;
    sum += x, squares += x * x;
  }
  const double mean = sum / count;
  return {origin + mean, squares / count - mean * mean};
}
