// The inverse DCT, with one block in each lane of eight vectors.

using jpeg::kBlock;

constexpr int kDctBits = 13;                    // After the point, in a constant.
constexpr int kFirstShift = kDctBits - 2;       // Two more bits are kept between the passes,
constexpr int kSecondShift = kDctBits + 2 + 3;  // which together scale by eight.

constexpr int fixed(double value) { return int(value * (1 << kDctBits) + 0.5); }

FEEDLINE_INLINE U32 dot(I16 pairs, int a, int b) { return U32(madd(pairs, pair(a, b))); }

// Four transforms in each lane. Their inputs are zipped in pairs.
struct Inputs {
  I16 x04, x26, x71, x35;
};

// The accurate integer transform of Loeffler, Ligtenberg and Moschytz. To equal libjpeg, each
// constant of that factorisation is rounded by itself before those that meet the same input are
// added up. Sums wrap as they do in its x86 code.
template <int kShift>
FEEDLINE_INLINE void transform(const Inputs& inputs, I32 (&y)[8]) {
  constexpr int kOne = 1 << kDctBits, kEven = fixed(0.541196100), kOdd = fixed(1.175875602);
  constexpr int k71 = fixed(0.899976223), k53 = fixed(2.562915447);
  const auto [x04, x26, x71, x35] = inputs;

  const U16 x0 = U16(U32(x04) << 16);  // In the place of x4.
  const U32 sum = dot(I16(x0 + U16(x04)), 0, kOne) + (1 << (kShift - 1));
  const U32 difference = dot(I16(x0 - U16(x04)), 0, kOne) + (1 << (kShift - 1));
  const U32 outer = dot(x26, kEven + fixed(0.765366865), kEven);
  const U32 inner = dot(x26, kEven, kEven - fixed(1.847759065));
  const U32 even[4] = {sum + outer, difference + inner, difference - inner, sum - outer};

  const I16 sums = I16(U16(x71) + U16(x35));
  const U32 shared73 = dot(sums, kOdd - fixed(1.961570560), kOdd);
  const U32 shared15 = dot(sums, kOdd, kOdd - fixed(0.390180644));
  const U32 odd[4] = {dot(x71, -k71, fixed(1.501321110) - k71) + shared15,
                      dot(x35, fixed(3.072711026) - k53, -k53) + shared73,
                      dot(x35, -k53, fixed(2.053119869) - k53) + shared15,
                      dot(x71, fixed(0.298631336) - k71, -k71) + shared73};
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    y[i] = I32(even[i] + odd[i]) >> kShift;
    y[7 - i] = I32(even[i] - odd[i]) >> kShift;
  }
}

// Transforms four columns of each block, and gives them two rows to a vector.
FEEDLINE_INLINE void first_pass(const Inputs& inputs, I32 (&rows)[4]) {
  I32 y[8];
  transform<kFirstShift>(inputs, y);
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) rows[i] = I32(pack(y[2 * i], y[2 * i + 1]));
}

FEEDLINE_INLINE I16 dequantized_as_stored(const jpeg::Blocks& blocks, int first, int row) {
  static constexpr int32_t kApart[] = {0, 2 * kBlock, 4 * kBlock, 6 * kBlock};
  const auto* from =
      reinterpret_cast<const uint8_t*>(blocks.coefficients + first * kBlock + 8 * row);
  return I16(U16(load_lanes(from, kApart)) * load<U16>(blocks.quantizer + 8 * kLanes * row));
}

template <size_t... kIndex>
FEEDLINE_INLINE I16 columns_in_order(I16 stored, std::index_sequence<kIndex...>) {
  return __builtin_shufflevector(stored, stored,
                                 (kIndex / 8 * 8 + jpeg::kStoredColumn[kIndex % 8])...);
}

FEEDLINE_INLINE I16 dequantized(const jpeg::Blocks& blocks, int first, int row) {
  return columns_in_order(dequantized_as_stored(blocks, first, row),
                          std::make_index_sequence<8 * kLanes>());
}

FEEDLINE_INLINE void clear(const jpeg::Blocks& blocks, int first) {
#pragma GCC unroll 4
  for (int lane = 0; lane < kLanes; ++lane) {
    int16_t* block = blocks.coefficients + std::min(first + lane, blocks.count - 1) * kBlock;
#pragma GCC unroll 8
    for (int i = 0; i < kBlock; i += 8 * kLanes) store(block + i, I16{});
  }
}

FEEDLINE_INLINE U8 to_samples(I16 a, I16 b) { return pack_signed(a, b) ^ 0x80; }

// Takes the blocks' columns, of which each vector has a whole number.
template <int kCount>
FEEDLINE_INLINE void store_rows(U8 (&samples)[kCount], const jpeg::Blocks& blocks, int first,
                                int top) {
  riffle(samples, 3);  // Now each has two rows.
#pragma GCC unroll 4
  for (int i = 0; i < kCount; ++i) {
    uint8_t* to = blocks.to + (top + 2 * i) * blocks.stride + 8 * first;
    const U8 ordered = halves_in_order(samples[i]);
    std::memcpy(to, &ordered, kBytes / 2);
    std::memcpy(to + blocks.stride, reinterpret_cast<const uint8_t*>(&ordered) + kBytes / 2,
                kBytes / 2);
  }
}

bool inverse_dct(const jpeg::Blocks& given) {
  const jpeg::Blocks blocks = given;
  U16 excess{};
  I16 lanes;
  for (int i = 0; i < 8 * kLanes; ++i) lanes[i] = i / 8;
  for (int first = 0; first < blocks.count; first += kLanes) {
    I16 x[8];
#pragma GCC unroll 8
    for (int row = 0; row < 8; ++row) x[row] = dequantized_as_stored(blocks, first, row);
    clear(blocks, first);
    // libjpeg's shortcut for blocks with one row overflows past 2^13. Real values are under 2^11.
    excess |= (U16(x[0]) + (1 << 13)) & U16(lanes < int16_t(blocks.count - first));
    I32 even[4], odd[4];
    first_pass({zip_low(x[0], x[4]), zip_low(x[2], x[6]), zip_low(x[7], x[1]), zip_low(x[3], x[5])},
               even);
    first_pass(
        {zip_high(x[0], x[4]), zip_high(x[2], x[6]), zip_high(x[7], x[1]), zip_high(x[3], x[5])},
        odd);
#pragma GCC unroll 2
    for (int i = 0; i < 4; i += 2) {
      I32 y[8];
      transform<kSecondShift>(
          {I16(unzip<0>(even[i], even[i + 1])), I16(unzip<1>(even[i], even[i + 1])),
           I16(unzip<0>(odd[i], odd[i + 1])), I16(unzip<1>(odd[i], odd[i + 1]))},
          y);
      U8 samples[2] = {to_samples(pack(y[0], y[1]), pack(y[2], y[3])),
                       to_samples(pack(y[4], y[5]), pack(y[6], y[7]))};
      store_rows(samples, blocks, first, 2 * i);
    }
  }
  return !any(U8(excess >> 14));
}

// Output `i` of a transform of `kSize` points.
template <int kSize, int kShift>
FEEDLINE_INLINE I32 small_pass(I16 first_two, I16 last_two, int i) {
  // sqrt(2) * cos((2 * i + 1) * frequency * pi / (2 * kSize)), or 1 for frequency 0.
  constexpr int kOne = fixed(1), kNear = fixed(1.306562965), kFar = fixed(0.541196100);
  constexpr int kFour[4][4] = {{kOne, kNear, kOne, kFar},
                               {kOne, kFar, -kOne, -kNear},
                               {kOne, -kFar, -kOne, kNear},
                               {kOne, -kNear, kOne, -kFar}};
  constexpr int kTwo[4][4] = {{kOne, kSize == 2 ? kOne : 0}, {kOne, -kOne}};
  const int* basis = kSize == 4 ? kFour[i] : kTwo[i];
  const U32 sum = dot(first_two, basis[0], basis[1]) + dot(last_two, basis[2], basis[3]);
  return I32(sum + (1 << (kShift - 1))) >> kShift;
}

// `kSize` by `kSize` pixels from as many of the lowest frequencies.
template <int kSize>
bool reduced_dct(const jpeg::Blocks& blocks) {
  for (int first = 0; first < blocks.count; first += kLanes) {
    I16 x[4] = {};
    I32 y[4] = {};
    for (int row = 0; row < kSize; ++row) x[row] = dequantized(blocks, first, row);
    clear(blocks, first);
    for (int i = 0; i < kSize; ++i)
      y[i] = small_pass<kSize, kFirstShift>(zip_low(x[0], x[1]), zip_low(x[2], x[3]), i);
    I32 pairs[2] = {I32(pack(y[0], y[1])), I32(pack(y[2], y[3]))};
    riffle(pairs, 2);  // Now each row's first two values, and each row's last two.
    for (int i = 0; i < kSize; ++i)
      y[i] = small_pass<kSize, kSecondShift>(I16(pairs[0]), I16(pairs[1]), i);
    U8 samples = to_samples(pack(y[0], y[1]), pack(y[2], y[3]));  // Column by column.
    for (int i = 0; i < 2; ++i)
      samples = zip_low(samples, U8(zip_high(I64(samples), I64(samples))));
    for (int lane = 0; lane < kLanes; ++lane) {
      for (int row = 0; row < kSize; ++row) {
        const uint32_t four = U32(samples)[4 * lane + row];
        std::memcpy(blocks.to + row * blocks.stride + (first + lane) * kSize, &four, kSize);
      }
    }
  }
  return true;
}
