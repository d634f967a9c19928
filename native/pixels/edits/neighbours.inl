// Edits that weigh a pixel's neighbours.

// Pillow's SMOOTH filter, from the sum of nine pixels and the centre, which counts five times.
FEEDLINE_INLINE I16 sharpened(I16 nine, I16 centre, float factor) {
  constexpr int kThirteenth = 5042;  // Over 2^16: exact for quotients up to 255.
  const I16 sum = nine + centre * 4 + 6, factors = pair(kThirteenth, 0);
  const Ints smooth{madd(zip_low(sum, sum), factors) >> 16,
                    madd(zip_high(sum, sum), factors) >> 16};
  return blend(smooth, centre, factor);
}

void sharpen(const uint8_t* from, size_t width, uint8_t* to, size_t count, float factor) {
  for (size_t i = 0; i < count; i += kBytes) {
    const uint8_t* corner = from + i - width - 1;
    Shorts nine{};
#pragma GCC unroll 9
    for (int k = 0; k < 9; ++k) {
      const Shorts near = load_shorts(corner + k / 3 * width + k % 3);
      nine.low += near.low, nine.high += near.high;
    }
    const Shorts centre = load_shorts(from + i);
    store(to + i,
          pack(sharpened(nine.low, centre.low, factor), sharpened(nine.high, centre.high, factor)));
  }
}

// A blur adds weighted differences to the centre, so a flat area stays exactly as it is. With these
// bits after the point, the difference between two pairs of pixels just fits a short.
constexpr int kBlurBits = 6;
constexpr int kBlurVectors = kLanes == 1 ? 4 : 2;
static_assert(kBlurVectors * kShorts <= pixels::kSlack);

// `kBlurVectors` vectors from `centre` on. `offsets[k]` leads to the pixels at the distance `k`.
template <typename Offsets>
FEEDLINE_INLINE void blur_run(const int16_t* centre, const Offsets& offsets, pixels::BlurAxis axis,
                              I16 (&sums)[kBlurVectors]) {
  I16 twice[kBlurVectors];
#pragma GCC unroll 4
  for (int v = 0; v < kBlurVectors; ++v) {
    sums[v] = load<I16>(centre + v * kShorts), twice[v] = sums[v] + sums[v];
  }
  for (int k = 1; k <= axis.radius; ++k) {
    const int16_t *before = centre + offsets(-k), *after = centre + offsets(k);
#pragma GCC unroll 4
    for (int v = 0; v < kBlurVectors; ++v) {
      const I16 both = load<I16>(before + v * kShorts) + load<I16>(after + v * kShorts);
      sums[v] += scale_rounded(both - twice[v], axis.weights[k - 1]);
    }
  }
}

struct RowOffsets {
  const int32_t* places;
  ptrdiff_t width;
  FEEDLINE_INLINE ptrdiff_t operator()(int k) const { return (places[k] - places[0]) * width; }
};

struct ColumnOffsets {
  FEEDLINE_INLINE ptrdiff_t operator()(int k) const { return k; }
};

void blur(uint8_t* plane, int height, int width, pixels::BlurAxis down, pixels::BlurAxis across,
          int16_t* scratch) {
  constexpr int kRun = kBlurVectors * kShorts;
  const size_t area = size_t(height) * width;
  for (size_t i = 0; i < area; i += kShorts) store(scratch + i, widen16(plane + i) << kBlurBits);
  // What lies past the values that count must not overflow a sum either.
  std::memset(scratch + area, 0,
              (width + 2 * across.radius + 3 * pixels::kSlack) * sizeof(int16_t));
  int16_t* row = scratch + area + pixels::kSlack + across.radius;
  const int32_t* columns = across.places + across.radius;
  I16 sums[kBlurVectors];
  for (size_t y = 0; y < size_t(height); ++y) {
    const RowOffsets rows{down.places + down.radius + y, width};
    for (int x = 0; x < width; x += kRun) {
      blur_run(scratch + y * width + x, rows, down, sums);
#pragma GCC unroll 4
      for (int v = 0; v < kBlurVectors; ++v) store(row + x + v * kShorts, sums[v]);
    }
    for (int k = 1; k <= across.radius; ++k) {
      row[-k] = row[columns[-k]], row[width - 1 + k] = row[columns[width - 1 + k]];
    }
    for (int x = 0; x < width; x += kRun) {
      blur_run(row + x, ColumnOffsets{}, across, sums);
#pragma GCC unroll 2
      for (int v = 0; v < kBlurVectors; v += 2) {
        constexpr int16_t kUnit = 1 << (15 - kBlurBits);
        const U8 bytes = pack(scale_rounded(sums[v], kUnit), scale_rounded(sums[v + 1], kUnit));
        store(plane + y * width + x + v * kShorts, halves_in_order(bytes));
      }
    }
  }
}
