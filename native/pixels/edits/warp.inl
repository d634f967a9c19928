// Affine warps with Pillow's bilinear and bicubic filters, which do not antialias.

// Reads four bytes from each of a vector's offsets, which hold for every row and plane.
class Gather {
 public:
  FEEDLINE_INLINE void aim(I32 offsets) {
    store(offsets_, offsets);
#ifndef FEEDLINE_NO_SHUFFLE
    // Unless a warp turns or shrinks much, those of a lane lie within one load from its first.
    const U32 apart = U32(offsets - I32(shuffle(U8(offsets), U8(U32{} + kFirstWord))));
    near_ = !any(U8(apart > 16 - 4));
    index_ = U8(apart * 0x01010101 + kFirstWord);
    for (int lane = 0; lane < kLanes; ++lane) starts_[lane] = offsets[4 * lane];
#endif
  }

  FEEDLINE_INLINE U32 from(const uint8_t* base) const {
#ifndef FEEDLINE_NO_SHUFFLE
    if (near_) return U32(shuffle(load_lanes(base, starts_), index_));
#endif
    return each(base, std::make_index_sequence<kFloats>());
  }

 private:
  static constexpr uint32_t kFirstWord = 0x03020100;

  // Gather instructions are no faster, and on some processors far slower.
  template <size_t... kIndex>
  FEEDLINE_INLINE U32 each(const uint8_t* base, std::index_sequence<kIndex...>) const {
    return U32{load<uint32_t>(base + offsets_[kIndex])...};
  }

  int32_t offsets_[kFloats];
  [[maybe_unused]] int32_t starts_[kLanes];
  [[maybe_unused]] U8 index_;
  [[maybe_unused]] bool near_;
};

// The weight of each tap along one axis. That at or before the place is left out, and has the rest:
// so a flat area stays exactly as it is.
template <int kTaps>
struct Weights {
  F32 before, after, beyond;

  FEEDLINE_INLINE void set(F32 part) {
    after = part;
    if (kTaps == 2) return;
    const F32 rest = 1 - part;
    before = -part * rest * rest, after = part * (1 + part * rest), beyond = -part * part * rest;
  }

  FEEDLINE_INLINE F32 of(const F32 (&taps)[kTaps]) const {
    if constexpr (kTaps == 2) {
      return taps[0] + after * (taps[1] - taps[0]);
    } else {
      return taps[1] + (before * (taps[0] - taps[1]) + after * (taps[2] - taps[1]) +
                        beyond * (taps[3] - taps[1]));
    }
  }
};

// Blends the taps around a vector of places. Deeper types than bytes go through floats.
template <typename T, int kTaps>
struct Blend {
  using Values = F32;
  Weights<kTaps> columns, rows;

  FEEDLINE_INLINE void set(F32 across, F32 down) { columns.set(across), rows.set(down); }

  FEEDLINE_INLINE F32 of(const Gather& gather, const uint8_t* corner, ptrdiff_t pitch) const {
    F32 taps[kTaps], sums[kTaps];
    for (int y = 0; y < kTaps; ++y) {
      for (int x = 0; x < kTaps; ++x) {
        const U32 words = gather.from(corner + y * pitch + x * sizeof(T));
        taps[x] = sizeof(T) == 4 ? F32(words) : __builtin_convertvector(I32(words & 0xFFFF), F32);
      }
      sums[y] = columns.of(taps);
    }
    return sizeof(T) == 4 ? rows.of(sums) : rows.of(sums) + 0.5f;
  }

  FEEDLINE_INLINE static void write(uint8_t* to, const F32* values, int count) {
    for (int v = 0; v < count; ++v) store_floats<T>(to + v * kFloats * sizeof(T), values[v]);
  }
};

// Weights in fixed point for the four bytes of each word. They add up to one.
struct WordWeights {
  static constexpr int kBits = 14;
  I16 even, odd;

  // The second byte has the rest.
  FEEDLINE_INLINE void set(F32 first, F32 third, F32 fourth) {
    const I32 a = __builtin_convertvector(first * (1 << kBits), I32);
    const I32 c = __builtin_convertvector(third * (1 << kBits), I32);
    const I32 d = __builtin_convertvector(fourth * (1 << kBits), I32);
    even = halves(a, c), odd = halves((1 << kBits) - a - c - d, d);
  }

  FEEDLINE_INLINE I32 of(U32 words) const {
    return madd(I16(U16(words) & 0xFF), even) + madd(I16(U16(words) >> 8), odd);
  }

  FEEDLINE_INLINE static I16 halves(I32 low, I32 high) {
    return I16((U32(low) & 0xFFFF) | U32(high) << 16);
  }
};

// Bytes are blended in fixed point, and truncated as in Pillow.
template <int kTaps>
struct Blend<uint8_t, kTaps> {
  using Values = I32;
  static constexpr int kBits = WordWeights::kBits;
  WordWeights columns, rows;  // With two taps, `columns` weighs the whole square.

  FEEDLINE_INLINE void set(F32 across, F32 down) {
    if (kTaps == 2) {
      return columns.set((1 - across) * (1 - down), (1 - across) * down, across * down);
    }
    Weights<kTaps> along;
    along.set(across), columns.set(along.before, along.after, along.beyond);
    along.set(down), rows.set(along.before, along.after, along.beyond);
  }

  FEEDLINE_INLINE I32 of(const Gather& gather, const uint8_t* corner, ptrdiff_t pitch) const {
    if constexpr (kTaps == 2) {
      const I32 above = I32(gather.from(corner)), below = I32(gather.from(corner + pitch));
      return columns.of(U32(WordWeights::halves(above, below))) >> kBits;
    } else {
      constexpr int kKeptBits = 6;  // With the cubic's overshoot, a sum then fits a short.
      I32 sums[kTaps];
#pragma GCC unroll 4
      for (int y = 0; y < kTaps; ++y) {
        sums[y] = columns.of(gather.from(corner + y * pitch)) >> (kBits - kKeptBits);
      }
      return (madd(WordWeights::halves(sums[0], sums[2]), rows.even) +
              madd(WordWeights::halves(sums[1], sums[3]), rows.odd)) >>
             (kBits + kKeptBits);
    }
  }

  // In fours, so `values` has up to three more than `count`.
  FEEDLINE_INLINE static void write(uint8_t* to, const I32* values, int count) {
    for (int v = 0; v < count; v += 4) {
      const I16 low = I16(halves_in_order(U8(pack(values[v], values[v + 1]))));
      const I16 high = I16(halves_in_order(U8(pack(values[v + 2], values[v + 3]))));
      store(to + v * kFloats, halves_in_order(pack(low, high)));
    }
  }
};

// Where a vector of outputs lies in the source.
template <typename T, int kTaps>
struct Places {
  FEEDLINE_INLINE void set(F32 across, F32 down, const Image& from) {
    const F32 width = F32{} + float(from.width), height = F32{} + float(from.height);
    inside = (across >= 0) & (across < width) & (down >= 0) & (down < height);
    if (!(shows = any(U8(inside)))) return;
    // Counted from the centre of pixel -1, so that truncating rounds down.
    across = F32(I32(across) & inside) + 0.5f, down = F32(I32(down) & inside) + 0.5f;
    const I32 left = least(__builtin_convertvector(across, I32), I32{} + from.width);
    const I32 top = least(__builtin_convertvector(down, I32), I32{} + from.height);
    blend.set(across - __builtin_convertvector(left, F32),
              down - __builtin_convertvector(top, F32));
    gather.aim(top * int32_t(from.row_stride) + left * int32_t(sizeof(T)));
  }

  Gather gather;
  Blend<T, kTaps> blend;
  I32 inside;
  bool shows;
};

// Each step has a short loop of its own. In one long loop, instructions would wait for each other.
template <typename T, int kTaps>
void warp(const Image& source, const double* numbers, const uint8_t* fill, const Image& target) {
  using Values = typename Blend<T, kTaps>::Values;
  constexpr int kRun = 32;
  // Places are floats, counted from every 16th column so that all widths of vector round alike.
  constexpr int kStride = 16;
  static_assert(kFloats <= kStride);
  // Copies, which the compiler need not read again after each store of bytes.
  const Image from = source, to = target;
  const auto matrix = load<std::array<double, 6>>(numbers);
  F32 lanes;
  for (int i = 0; i < kFloats; ++i) lanes[i] = i;
  Places<T, kTaps> places[kRun];
  Values values[kRun] = {};
  for (int y = 0; y < to.height; ++y) {
    const double row_x = matrix[0] / 2 + matrix[1] * (y + 0.5) + matrix[2];
    const double row_y = matrix[3] / 2 + matrix[4] * (y + 0.5) + matrix[5];
    for (int start = 0; start < to.width; start += kRun * kFloats) {
      const int count = std::min(kRun, (to.width - start + kFloats - 1) / kFloats);
      for (int v = 0; v < count; ++v) {
        const int first = start + v * kFloats, x = first & -kStride;
        const F32 steps = lanes + float(first - x);
        places[v].set(steps * float(matrix[0]) + float(row_x + matrix[0] * x),
                      steps * float(matrix[3]) + float(row_y + matrix[3] * x), from);
      }
      for (int c = 0; c < to.channels; ++c) {
        // The taps reach at most `kWarpBorder` pixels outside.
        const uint8_t* corner = from.at(-kTaps / 2, -kTaps / 2, c);
        const Values outside = Values{} + load<T>(fill + c * sizeof(T));
        for (int v = 0; v < count; ++v) {
          const auto& [gather, blend, inside, shows] = places[v];
          values[v] = outside;
          if (shows) values[v] = inside ? blend.of(gather, corner, from.row_stride) : outside;
        }
        Blend<T, kTaps>::write(to.at(y, start, c), values, count);
      }
    }
  }
}

template <typename T>
constexpr std::array<pixels::EditKernels::Warp, 2> warps() {
  return {warp<T, 2>, warp<T, 4>};
}
