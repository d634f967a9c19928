// The fast inverse DCT, which TensorFlow uses by default. It shares the helpers of idct.inl.

// `x * factor / 256`, rounded down. The top two bits of `x` are lost, as in libjpeg's x86 code.
FEEDLINE_INLINE U16 times(U16 x, int factor) {
  const I16 shifted = I16(x << 2);
  const U32 even = dot(shifted, factor * 64, 0), odd = dot(shifted, 0, factor * 64);
  return U16(even >> 16 | (odd & 0xFFFF0000));
}

// The transform of Arai, Agui and Nakajima, whose remaining factors are in the quantizer.
FEEDLINE_INLINE void fast_pass(I16 (&values)[8]) {
  constexpr int kRootTwo = 362, kSum = 473, kNear = 277, kFar = 669;  // In 256ths.
  const auto x = [&](int i) { return U16(values[i]); };

  const U16 sum = x(0) + x(4), difference = x(0) - x(4);
  const U16 outer = x(2) + x(6), inner = times(x(2) - x(6), kRootTwo) - outer;
  const U16 even[4] = {sum + outer, difference + inner, difference - inner, sum - outer};

  const U16 sum17 = x(1) + x(7), gap17 = x(1) - x(7), sum53 = x(5) + x(3), gap53 = x(5) - x(3);
  const U16 shared = times(gap17 + gap53, kSum);
  U16 odd[4] = {sum17 + sum53};
  odd[1] = times(gap53, 256 - kFar) - gap53 + shared - odd[0];
  odd[2] = times(sum17 - sum53, kRootTwo) - odd[1];
  odd[3] = shared - times(gap17, kNear) - odd[2];
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    values[i] = I16(even[i] + odd[i]);
    values[7 - i] = I16(even[i] - odd[i]);
  }
}

bool fast_inverse_dct(const jpeg::Blocks& given) {
  constexpr int kShift = 2 + 3;  // The quantizer's two extra bits, and the passes' scale of eight.
  const jpeg::Blocks blocks = given;
  for (int first = 0; first < blocks.count; first += kLanes) {
    I16 x[8];
#pragma GCC unroll 8
    for (int row = 0; row < 8; ++row) x[row] = dequantized(blocks, first, row);
    clear(blocks, first);
    fast_pass(x);
    riffle(x, 3);
    fast_pass(x);
    U8 samples[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) samples[i] = to_samples(x[2 * i] >> kShift, x[2 * i + 1] >> kShift);
    store_rows(samples, blocks, first, 0);
  }
  return true;
}
