// The two passes of 8-bit resampling. Rows have `kSlack` spare bytes, so loops use whole vectors.
// `kPairs` is the number of pairs of taps, for the usual ones, whose weights then stay in
// registers. It is 0 for any number.

constexpr int kShorts = kBytes / sizeof(int16_t);
constexpr int kAcrossShift = pixels::kWeightBits - pixels::kMiddleBits;
constexpr int kDownShift = pixels::kWeightBits + pixels::kMiddleBits;

#ifdef FEEDLINE_NO_SHUFFLE
constexpr std::nullptr_t filter_near = nullptr;
#else
template <int kPairs>
void filter_near_by(const pixels::FilterRows& given, const pixels::NearTaps& taps) {
  const pixels::FilterRows rows = given;
  const I16 low = I16{} + rows.low, high = I16{} + rows.high;
  const int pairs = kPairs ? kPairs : taps.pairs;
  for (int x = 0; x < rows.width; x += kShorts) {
    int32_t offsets[2][kLanes];
    U8 index[2][2];
    I16 weights[2][kPairs ? kPairs : pixels::NearTaps::kMostPairs];
    for (int half = 0; half < 2; ++half) {
      const int group = x / kShorts * 2 + half;
      for (int lane = 0; lane < kLanes; ++lane)
        offsets[half][lane] = taps.offsets[group * kLanes + lane];
      index[half][0] = load<U8>(taps.shuffles + group * kBytes);
      index[half][1] = index[half][0] + 2;
      for (int p = 0; p < pairs; ++p)
        weights[half][p] = load<I16>(taps.weights + (group * pairs + p) * kShorts);
    }
    for (int row = 0; row < rows.count; ++row) {
      I32 sums[2];
#pragma GCC unroll 2
      for (int half = 0; half < 2; ++half) {
        sums[half] = I32{} + (1 << (kAcrossShift - 1));
        for (int p = 0; p < pairs; p += kPairs ? 2 : 1) {
          const U8 bytes = load_lanes(rows.from[row] + 2 * p, offsets[half]);
          sums[half] += madd(I16(shuffle(bytes, index[half][0])), weights[half][p]);
          if (p + 1 < kPairs)
            sums[half] += madd(I16(shuffle(bytes, index[half][1])), weights[half][p + 1]);
        }
      }
      const I16 sum = pack(sums[0] >> kAcrossShift, sums[1] >> kAcrossShift);
      store(rows.to[row] + x, clamp(sum, low, high));
    }
  }
}

void filter_near(const pixels::FilterRows& rows, const pixels::NearTaps& taps) {
  constexpr std::array by = {filter_near_by<0>, filter_near_by<1>, filter_near_by<2>,
                             filter_near_by<3>, filter_near_by<4>};
  static_assert(by.size() == pixels::NearTaps::kFewPairs + 1);
  by[taps.pairs < int(by.size()) ? taps.pairs : 0](rows, taps);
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

template <int kPairs>
void filter_down_by(const int16_t* const* __restrict rows, const int16_t* __restrict weights,
                    int taps, uint8_t* __restrict to, size_t count) {
  for (size_t x = 0; x < count; x += kBytes) {
    I32 sums[4];
    for (I32& sum : sums) sum = I32{} + (1 << (kDownShift - 1));
    for (int t = 0; t < (kPairs ? 2 * kPairs : taps); t += 2) {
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

void filter_down(const int16_t* const* rows, const int16_t* weights, int taps, uint8_t* to,
                 size_t count) {
  constexpr std::array by = {filter_down_by<0>, filter_down_by<1>, filter_down_by<2>,
                             filter_down_by<3>};
  by[taps / 2 < int(by.size()) ? taps / 2 : 0](rows, weights, taps, to, count);
}
