// A byte of a PNG is predicted from those to its left, above it and above left, so along one row
// each pixel waits for the last. Pixels on a diagonal do not wait for each other. A vector
// therefore holds one byte from each of `kBytes` rows, and each row lags one pixel behind the row
// above.

FEEDLINE_INLINE U8 smaller(U8 a, U8 b) { return a < b ? a : b; }
FEEDLINE_INLINE U8 larger(U8 a, U8 b) { return a > b ? a : b; }

// Whichever is nearest to `left + up - corner`, without leaving 8 bits. Let the corner lie `below`
// under the higher of the other two and `above` over the lower. The guess is then `above` from the
// higher, `below` from the lower, and their difference from the corner, which loses a tie.
FEEDLINE_INLINE U8 paeth(U8 left, U8 up, U8 corner) {
  const U8 low = smaller(left, up), high = larger(left, up);
  const U8 below = larger(high, corner) - corner, above = corner - smaller(low, corner);
  const U8 least = smaller(below, above), difference = larger(below, above) - least;
  return least <= difference ? (least == below ? low : high) : corner;
}

// Each row's byte goes to the row under it, and the first row gets `first`.
template <size_t... kIndex>
FEEDLINE_INLINE U8 moved_down(U8 bytes, uint8_t first, std::index_sequence<kIndex...>) {
  return __builtin_shufflevector(U8{}, bytes, (kBytes - 1 + kIndex)...) | U8(U32{first});
}

FEEDLINE_INLINE void store_lanes(uint8_t* base, const int32_t* offsets, U8 bytes) {
  using Lane = int64_t __attribute__((vector_size(16)));
  for (int i = 0; i < kLanes; ++i) {
    store(base + offsets[i], Lane{I64(bytes)[2 * i], I64(bytes)[2 * i + 1]});
  }
}

template <int kPixel>
void unfilter(const png::Band& band) {
  static_assert(png::kBandRows % kBytes == 0);
  const ptrdiff_t slope = band.pitch - kPixel, length = band.length + (kBytes - 1) * kPixel;
  const auto apart = lanes_apart(16 * slope);
  const int32_t* lanes = apart.data();
  for (int top = 0; top < png::kBandRows; top += kBytes) {
    // Paeth's choice between a byte and two zeros is that byte, which gives the simple filters.
    const U8 filters = load<U8>(&band.filters[top]);
    const U8 is_average = U8(filters == uint8_t(png::kAverage));
    const U8 has_corner = U8(filters == uint8_t(png::kPaeth));
    const U8 has_left = U8(filters == uint8_t(png::kSub)) | has_corner;
    const U8 has_up = U8(filters == uint8_t(png::kUp)) | has_corner;
    uint8_t* const rows = band.rows + top * band.pitch;
    const uint8_t* const above = rows - band.pitch;
    U8 lefts[kPixel] = {}, corners[kPixel] = {};
    for (ptrdiff_t x = 0; x < length; x += 16) {
      U8 tile[16];
#pragma GCC unroll 16
      for (int i = 0; i < 16; ++i) tile[i] = load_lanes(rows + i * slope + x, lanes);
      riffle(tile, 4);
#pragma GCC unroll 16
      for (int i = 0; i < 16; ++i) {
        const U8 left = lefts[0], corner = corners[0];
        const U8 up = moved_down(left, above[x + i], std::make_index_sequence<kBytes>());
        const U8 average = (left & up) + ((left ^ up) >> 1);
        tile[i] += average & is_average;
        tile[i] += paeth(left & has_left, up & has_up, corner & has_corner);
#pragma GCC unroll 4
        for (int k = 1; k < kPixel; ++k) lefts[k - 1] = lefts[k], corners[k - 1] = corners[k];
        lefts[kPixel - 1] = tile[i], corners[kPixel - 1] = up;
      }
      riffle(tile, 4);
#pragma GCC unroll 16
      for (int i = 0; i < 16; ++i) store_lanes(rows + i * slope + x, lanes, tile[i]);
    }
  }
}
