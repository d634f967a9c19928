// Chroma upsampling and colour conversion, with libjpeg's rounding.

using jpeg::ColourRow;

struct Rgb {
  I16 channel[3];
};

// JFIF's equations, with constants of 16 bits after the point. Chroma is centred on 0.
FEEDLINE_INLINE Rgb from_ycbcr(I16 y, I16 cb, I16 cr) {
  const I16 factors = pair(-22554, 18734);  // -0.34414, and 1 - 0.71414.
  const I16 green = pack((madd(zip_low(cb, cr), factors) + 0x8000) >> 16,
                         (madd(zip_high(cb, cr), factors) + 0x8000) >> 16);
  // 0.402 and 0.772 have a bit less, but round alike for all 256 inputs.
  return {y + cr + scale_rounded(cr, 13173), y - cr + green, y + cb + scale_rounded(cb, 25297)};
}

void full_to_rgb(const ColourRow& given) {
  const ColourRow row = given;
  for (int x = 0; x < row.width; x += kBytes) {
    const U8 y = load<U8>(row.luma + x);
    const U8 cb = load<U8>(row.near[0] + x), cr = load<U8>(row.near[1] + x);
    const Rgb low = from_ycbcr(I16(zip_low(y, U8{})), I16(zip_low(cb, U8{})) - 128,
                               I16(zip_low(cr, U8{})) - 128);
    const Rgb high = from_ycbcr(I16(zip_high(y, U8{})), I16(zip_high(cb, U8{})) - 128,
                                I16(zip_high(cr, U8{})) - 128);
    for (int c = 0; c < 3; ++c) store(row.rgb[c] + x, pack(low.channel[c], high.channel[c]));
  }
}

// Along each halved axis, a pixel takes 3/4 of the nearest chroma sample and 1/4 of the next. Even
// and odd pixels round differently, so that there is no bias.
template <bool kHalvedRows>
void halved_to_rgb(const ColourRow& given) {
  constexpr int16_t kShift = kHalvedRows ? 4 : 2, kCentre = 128 << kShift;
  constexpr int16_t kEvenBias = (kHalvedRows ? 8 : 1) - kCentre,
                    kOddBias = (kHalvedRows ? 7 : 2) - kCentre;
  const ColourRow row = given;
  for (int x = 0; x < row.width; x += kBytes) {
    I16 even[2], odd[2];
#pragma GCC unroll 2
    for (int c = 0; c < 2; ++c) {
      I16 columns[3];
#pragma GCC unroll 3
      for (int i = 0; i < 3; ++i) {
        columns[i] = widen16(row.near[c] + x / 2 + i - 1);
        if (kHalvedRows) columns[i] = columns[i] * 3 + widen16(row.far[c] + x / 2 + i - 1);
      }
      even[c] = (columns[1] * 3 + columns[0] + kEvenBias) >> kShift;
      odd[c] = (columns[1] * 3 + columns[2] + kOddBias) >> kShift;
    }
    const U16 y = load<U16>(row.luma + x);
    const Rgb a = from_ycbcr(I16(y & 0xFF), even[0], even[1]);
    const Rgb b = from_ycbcr(I16(y >> 8), odd[0], odd[1]);
#pragma GCC unroll 3
    for (int c = 0; c < 3; ++c) {
      store(row.rgb[c] + x,
            pack(zip_low(a.channel[c], b.channel[c]), zip_high(a.channel[c], b.channel[c])));
    }
  }
}

void to_grey(const ColourRow& row) {
  uint8_t* __restrict red = row.rgb[0];
  const uint8_t *green = row.rgb[1], *blue = row.rgb[2];
  for (int x = 0, width = row.width; x < width; ++x) {
    red[x] = (19595 * red[x] + 38470 * green[x] + 7471 * blue[x] + 0x8000) >> 16;  // ITU-R 601.
  }
}
