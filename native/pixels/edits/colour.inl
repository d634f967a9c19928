// Edits that take each pixel by itself. Blends and greys have Pillow's arithmetic.

// A vector of bytes as two of shorts. `pack` puts them back in order.
struct Shorts {
  I16 low, high;
};

FEEDLINE_INLINE Shorts load_shorts(const uint8_t* from) {
  const U8 bytes = load<U8>(from);
  return {I16(zip_low(bytes, U8{})), I16(zip_high(bytes, U8{}))};
}

struct Ints {
  I32 low, high;
};

template <typename V>
FEEDLINE_INLINE V least(V a, V b) {
  return a < b ? a : b;
}

template <typename V>
FEEDLINE_INLINE V most(V a, V b) {
  return a > b ? a : b;
}

FEEDLINE_INLINE Ints grey_of(I16 red, I16 green, I16 blue) {
  // Green's weight does not fit a short, so it comes in two halves.
  const I16 first = pair(19595, 38470 / 2), second = pair(7471, 38470 / 2);
  return {(madd(zip_low(red, green), first) + madd(zip_low(blue, green), second) + 0x8000) >> 16,
          (madd(zip_high(red, green), first) + madd(zip_high(blue, green), second) + 0x8000) >> 16};
}

FEEDLINE_INLINE I32 blend(I32 base, I32 value, float factor) {
  const F32 from = __builtin_convertvector(base, F32);
  return __builtin_convertvector(from + factor * __builtin_convertvector(value - base, F32), I32);
}

FEEDLINE_INLINE I16 blend(Ints base, I16 value, float factor) {
  return pack(blend(base.low, I32(zip_low(value, I16{})), factor),
              blend(base.high, I32(zip_high(value, I16{})), factor));
}

void look_up(uint8_t* plane, size_t count, const uint8_t* table) {
#ifdef FEEDLINE_NO_SHUFFLE
  for (size_t i = 0; i < count; ++i) plane[i] = table[plane[i]];
#elif defined(FEEDLINE_WIDE_SHUFFLE)
  U8 parts[4];
  std::memcpy(parts, table, sizeof parts);
  for (size_t i = 0; i < count; i += kBytes) {
    const U8 values = load<U8>(plane + i);
    store(plane + i, values > 0x7F ? shuffle_wide(parts[2], parts[3], values)
                                   : shuffle_wide(parts[0], parts[1], values));
  }
#else
  // A shuffle looks up among 16. Part `k` of each half of the table holds how it differs from part
  // `k - 1`, and gives 0 for the values below it, so all the parts' results add up to the entry.
  constexpr int kParts = 8;
  constexpr int32_t kEveryLane[kLanes] = {};
  U8 parts[2 * kParts];
  for (int k = 0; k < 2 * kParts; ++k) {
    parts[k] = load_lanes(table + 16 * k, kEveryLane);
    if (k % kParts) parts[k] ^= load_lanes(table + 16 * (k - 1), kEveryLane);
  }
  for (size_t i = 0; i < count; i += kBytes) {
    const U8 values = load<U8>(plane + i);
    U8 index = values & 0x7F, lower{}, upper{};
#pragma GCC unroll 8
    for (int k = 0; k < kParts; ++k, index -= 16) {
      lower ^= shuffle(parts[k], index & 0x8F);
      upper ^= shuffle(parts[kParts + k], index & 0x8F);
    }
    store(plane + i, values > 0x7F ? upper : lower);
  }
#endif
}

uint64_t sum_grey(const uint8_t* red, size_t stride, size_t count) {
  constexpr size_t kSafeBytes = 1 << 20;  // Their sums fit 32 bits.
  uint64_t total = 0;
  for (size_t i = 0; i < count;) {
    I32 sums{};
    for (const size_t stop = std::min(count, i + kSafeBytes); i < stop; i += kBytes) {
      const Shorts r = load_shorts(red + i), g = load_shorts(red + stride + i),
                   b = load_shorts(red + 2 * stride + i);
      const Ints low = grey_of(r.low, g.low, b.low), high = grey_of(r.high, g.high, b.high);
      sums += low.low + low.high + high.low + high.high;
    }
    for (int k = 0; k < kFloats; ++k) total += sums[k];
  }
  return total;
}

void saturate(uint8_t* red, size_t stride, size_t count, float factor) {
  for (size_t i = 0; i < count; i += kBytes) {
    Shorts rgb[3];
    for (int c = 0; c < 3; ++c) rgb[c] = load_shorts(red + c * stride + i);
    const Ints low = grey_of(rgb[0].low, rgb[1].low, rgb[2].low);
    const Ints high = grey_of(rgb[0].high, rgb[1].high, rgb[2].high);
#pragma GCC unroll 3
    for (int c = 0; c < 3; ++c) {
      store(red + c * stride + i,
            pack(blend(low, rgb[c].low, factor), blend(high, rgb[c].high, factor)));
    }
  }
}

// A hue is held times the chroma, so that the circle is `6 * chroma` long and nothing is divided.
// A channel is at its brightest within one chroma of its own hue, and at its darkest beyond two.
FEEDLINE_INLINE void turn_hue(I16& red, I16& green, I16& blue, int16_t turns) {
  const I16 top = most(most(red, green), blue), chroma = top - least(least(red, green), blue);
  const I16 third = chroma + chroma, circle = third + third + third;
  I16 hue = top == green ? third + blue - red : third + third + red - green;
  hue = (top == red ? green - blue : hue) + scale_rounded(circle, turns);
  I16* channels[] = {&red, &green, &blue};
#pragma GCC unroll 3
  for (I16* channel : channels) {
    // `hue` stays within 1.5 circles of 0, so one turn back finds the shorter way.
    const I16 straight = hue < 0 ? -hue : hue, around = circle - straight;
    const I16 distance = least(straight, around < 0 ? -around : around);
    *channel = top - least(most(distance - chroma, I16{}), chroma);
    hue -= third;
  }
}

void shift_hue(uint8_t* red, size_t stride, size_t count, int16_t turns) {
  for (size_t i = 0; i < count; i += kBytes) {
    Shorts rgb[3];
    for (int c = 0; c < 3; ++c) rgb[c] = load_shorts(red + c * stride + i);
    turn_hue(rgb[0].low, rgb[1].low, rgb[2].low, turns);
    turn_hue(rgb[0].high, rgb[1].high, rgb[2].high, turns);
    for (int c = 0; c < 3; ++c) store(red + c * stride + i, pack(rgb[c].low, rgb[c].high));
  }
}
