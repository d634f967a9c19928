// The two passes of 8-bit resampling. Rows have `kSlack` spare bytes, so loops use whole vectors.

using pixels::kRowsAtOnce;

constexpr int kShorts = kBytes / sizeof(int16_t);
constexpr int kAcrossShift = pixels::kWeightBits - pixels::kMiddleBits;
constexpr int kDownShift = pixels::kWeightBits + pixels::kMiddleBits;

#ifdef FEEDLINE_NO_SHUFFLE
constexpr std::nullptr_t filter_near = nullptr;
#else
void filter_near(const pixels::FilterRows& rows, const pixels::NearTaps& taps) {
  const I16 low = I16{} + rows.low, high = I16{} + rows.high;
  const int width = rows.width, pairs = taps.pairs;
  for (int row = 0; row < rows.count; row += kRowsAtOnce) {
    const uint8_t* from[kRowsAtOnce];
    for (int r = 0; r < kRowsAtOnce; ++r) from[r] = rows.from[row + r];
    const int32_t* offsets = taps.offsets;
    const uint8_t* shuffles = taps.shuffles;
    const int16_t* weights = taps.weights;
    for (int x = 0; x < width; x += kShorts) {
      I32 sums[kRowsAtOnce][2];
      for (auto& sum : sums) sum[0] = sum[1] = I32{} + (1 << (kAcrossShift - 1));
      for (int p = 0; p < pairs; ++p) {
#pragma GCC unroll 2
        for (int half = 0; half < 2; ++half) {
          const U8 index = load<U8>(shuffles);
          const I16 weight = load<I16>(weights);
#pragma GCC unroll 4
          for (int r = 0; r < kRowsAtOnce; ++r) {
            sums[r][half] += madd(I16(shuffle(load_lanes(from[r], offsets), index)), weight);
          }
          offsets += kLanes, shuffles += kBytes, weights += kShorts;
        }
      }
#pragma GCC unroll 4
      for (int r = 0; r < kRowsAtOnce; ++r) {
        const I16 sum = pack(sums[r][0] >> kAcrossShift, sums[r][1] >> kAcrossShift);
        store(rows.to[row + r] + x, clamp(sum, low, high));
      }
    }
  }
}
#endif

void filter_far(const pixels::FilterRows& rows, const pixels::FarTaps& taps) {
  constexpr int kGroup = pixels::kFarGroup;
  static_assert(kGroup == 4, "the sums of four outputs are transposed into one lane");
  const I16 low = I16{} + rows.low, high = I16{} + rows.high;
  const int width = rows.width, count = taps.taps;
  for (int row = 0; row < rows.count; ++row) {
    const uint8_t* from = rows.from[row];
    int16_t* to = rows.to[row];
    for (int x = 0; x < width; x += kGroup) {
      const int16_t* weights = taps.weights + size_t(x) * count;
      const int32_t* starts = taps.starts + x;
      I32 sums[kGroup] = {};
      for (int t = 0; t < count; t += kShorts) {
#pragma GCC unroll 4
        for (int i = 0; i < kGroup; ++i) {
          sums[i] +=
              madd(widen16(from + starts[i] + t), load<I16>(weights + size_t(i) * count + t));
        }
      }
      const I64 first = I64(zip_low(sums[0], sums[1]) + zip_high(sums[0], sums[1]));
      const I64 second = I64(zip_low(sums[2], sums[3]) + zip_high(sums[2], sums[3]));
      const I32 lanes = I32(zip_low(first, second)) + I32(zip_high(first, second));
      const I32 totals = (add_lanes(lanes) + (1 << (kAcrossShift - 1))) >> kAcrossShift;
      store(to + x, I64(clamp(pack(totals, totals), low, high))[0]);
    }
  }
}

void filter_down(const int16_t* const* rows, const int16_t* weights, int taps, uint8_t* to,
                 size_t count) {
  for (size_t x = 0; x < count; x += kBytes) {
    I32 sums[4];
    for (I32& sum : sums) sum = I32{} + (1 << (kDownShift - 1));
    for (int t = 0; t < taps; t += 2) {
      const I16 weight = I16(I32{} + load<int32_t>(weights + t));
      for (int half = 0; half < 2; ++half) {
        const I16 a = load<I16>(rows[t] + x + half * kShorts);
        const I16 b = load<I16>(rows[t + 1] + x + half * kShorts);
        sums[2 * half] += madd(zip_low(a, b), weight);
        sums[2 * half + 1] += madd(zip_high(a, b), weight);
      }
    }
    store(to + x, halves_in_order(pack(pack(sums[0] >> kDownShift, sums[1] >> kDownShift),
                                       pack(sums[2] >> kDownShift, sums[3] >> kDownShift))));
  }
}
