// Affine warps with Pillow's bilinear and bicubic filters, which do not antialias.

// Four bytes from each offset. Gather instructions are no faster, and on some processors far
// slower.
template <size_t... kIndex>
FEEDLINE_INLINE U32 load_each(const uint8_t* base, const int32_t* offsets,
                              std::index_sequence<kIndex...>) {
  return U32{load<uint32_t>(base + offsets[kIndex])...};
}

// `kTaps` neighbours in a row, from each offset on.
template <typename T, int kTaps>
FEEDLINE_INLINE void load_taps(const uint8_t* base, const int32_t* offsets, F32 (&taps)[kTaps]) {
  constexpr int kInWord = 4 / sizeof(T);
  U32 words{};
#pragma GCC unroll 4
  for (int t = 0; t < kTaps; ++t) {
    if (t % kInWord == 0) {
      words = load_each(base + t * sizeof(T), offsets, std::make_index_sequence<kFloats>());
    }
    if constexpr (std::is_same_v<T, float>) {
      taps[t] = F32(words);
    } else {
      const U32 value = words >> int(t % kInWord * 8 * sizeof(T)) & std::numeric_limits<T>::max();
      taps[t] = __builtin_convertvector(I32(value), F32);
    }
  }
}

// The weights of the taps other than the one at or before the place, which has the rest. So a flat
// area stays exactly as it is.
template <int kTaps>
struct Weights {
  F32 before, after, beyond;

  FEEDLINE_INLINE explicit Weights(F32 part) : before{}, after(part), beyond{} {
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

template <typename T, int kTaps>
void warp(const Image& from, const double* matrix, const uint8_t* fill, const Image& to) {
  // Pillow truncates 8 bits. Deeper integers are rounded.
  constexpr float kRounding = std::is_same_v<T, uint16_t> ? 0.5f : 0;
  F32 lanes;
  for (int i = 0; i < kFloats; ++i) lanes[i] = i;
  const F32 steps_x = lanes * float(matrix[0]), steps_y = lanes * float(matrix[3]);
  const F32 width = F32{} + float(to.width), height = F32{} + float(to.height);
  const int32_t pitch = from.row_stride;
  for (int y = 0; y < to.height; ++y) {
    const double row_x = matrix[0] / 2 + matrix[1] * (y + 0.5) + matrix[2];
    const double row_y = matrix[3] / 2 + matrix[4] * (y + 0.5) + matrix[5];
    for (int x = 0; x < to.width; x += kFloats) {
      F32 across = steps_x + float(row_x + matrix[0] * x);
      F32 down = steps_y + float(row_y + matrix[3] * x);
      const I32 inside = (across >= 0) & (across < width) & (down >= 0) & (down < height);
      const bool shows = any(U8(inside));
      // Counted from the centre of pixel -1, so that truncating rounds down.
      across = clamp(across, F32{}, width) + 0.5f, down = clamp(down, F32{}, height) + 0.5f;
      const I32 left = least(__builtin_convertvector(across, I32), I32{} + to.width);
      const I32 top = least(__builtin_convertvector(down, I32), I32{} + to.height);
      const Weights<kTaps> columns(across - __builtin_convertvector(left, F32));
      const Weights<kTaps> rows(down - __builtin_convertvector(top, F32));
      int32_t offsets[kFloats];
      store(offsets, top * pitch + left * int32_t(sizeof(T)));
      for (int c = 0; c < to.channels; ++c) {
        F32 values = F32{} + float(load<T>(fill + c * sizeof(T)));
        if (shows) {
          // The taps reach at most `kWarpBorder` pixels outside.
          const uint8_t* corner = from.at(-kTaps / 2, -kTaps / 2, c);
          F32 taps[kTaps], sums[kTaps];
#pragma GCC unroll 4
          for (int t = 0; t < kTaps; ++t) {
            load_taps<T>(corner + t * ptrdiff_t(pitch), offsets, taps);
            sums[t] = columns.of(taps);
          }
          values = inside ? rows.of(sums) + kRounding : values;
        }
        store_floats<T>(to.at(y, x, c), values);
      }
    }
  }
}

template <typename T>
constexpr std::array<pixels::EditKernels::Warp, 2> warps() {
  return {warp<T, 2>, warp<T, 4>};
}
