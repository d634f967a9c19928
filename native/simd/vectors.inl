// Vectors of `kLanes` lanes of 16 bytes. Shuffles, zips and packs work inside each lane, as they do
// on x86. Arithmetic comes from the compiler; each instruction set's file adds the rest:
//
//   madd(a, b)                  a[2i] * b[2i] + a[2i+1] * b[2i+1], in 32 bits
//   shuffle(bytes, index)       bytes[index[i]], or 0 where the index is 0x80 to 0x8F; optional
//   shuffle_wide(a, b, index)   the byte of both vectors at index[i] modulo their size; optional
//   any(bytes)                  whether one is not 0
//   pack(a, b)                  both narrowed with saturation: I32 to I16, I16 to U8
//   pack_signed(a, b)           I16 narrowed to signed bytes, with saturation
//   scale_rounded(a, factor)    a * factor / 2^15, rounded half up
//   bit_mask(a)                 a bit for each byte of a comparison
//   load_lanes(base, offsets)   lane i from base + offsets[i]
//   widen16(p), widen32(p)      a vector's worth of unsigned numbers, extended
//   store_halves(p, v)          floats as float16

// GCC does not widen the instruction set inside lambdas, so none may handle vectors.
#define FEEDLINE_INLINE [[gnu::always_inline]] inline

constexpr int kBytes = 16 * kLanes;
using U8 = uint8_t __attribute__((vector_size(kBytes)));
using I16 = int16_t __attribute__((vector_size(kBytes)));
using U16 = uint16_t __attribute__((vector_size(kBytes)));
using I32 = int32_t __attribute__((vector_size(kBytes)));
using U32 = uint32_t __attribute__((vector_size(kBytes)));
using I64 = int64_t __attribute__((vector_size(kBytes)));
using F32 = float __attribute__((vector_size(kBytes)));

static_assert(std::endian::native == std::endian::little);

template <typename V>
FEEDLINE_INLINE V load(const void* from) {
  V value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <typename V>
FEEDLINE_INLINE void store(void* to, V value) {
  std::memcpy(to, &value, sizeof value);
}

template <int kHalf, typename V, size_t... kIndex>
FEEDLINE_INLINE V zip(V a, V b, std::index_sequence<kIndex...>) {
  constexpr size_t kAll = sizeof...(kIndex), kLane = kAll / kLanes;
  return __builtin_shufflevector(
      a, b,
      (kIndex / kLane * kLane + kHalf * kLane / 2 + kIndex % kLane / 2 + kIndex % 2 * kAll)...);
}

// a0 b0 a1 b1 ..., from the low or the high half of each lane.
template <typename V>
FEEDLINE_INLINE V zip_low(V a, V b) {
  return zip<0>(a, b, std::make_index_sequence<kBytes / sizeof a[0]>());
}

template <typename V>
FEEDLINE_INLINE V zip_high(V a, V b) {
  return zip<1>(a, b, std::make_index_sequence<kBytes / sizeof a[0]>());
}

template <int kOdd, size_t... kIndex>
FEEDLINE_INLINE F32 unzip(F32 a, F32 b, std::index_sequence<kIndex...>) {
  return __builtin_shufflevector(
      a, b, (kIndex / 4 * 4 + kIndex % 2 * 2 + kOdd + kIndex % 4 / 2 * sizeof...(kIndex))...);
}

// a0 a2 b0 b2, or a1 a3 b1 b3, in each lane. x86 has this shuffle only for floats.
template <int kOdd>
FEEDLINE_INLINE I32 unzip(I32 a, I32 b) {
  return I32(unzip<kOdd>(F32(a), F32(b), std::make_index_sequence<4 * kLanes>()));
}

// Zipping each vector with the one half a set away, log2(count) times, transposes the set.
template <typename V, int kCount>
FEEDLINE_INLINE void riffle(V (&x)[kCount], int times) {
#pragma GCC unroll 4
  for (int i = 0; i < times; ++i) {
    V zipped[kCount];
#pragma GCC unroll 8
    for (int k = 0; k < kCount / 2; ++k) {
      zipped[2 * k] = zip_low(x[k], x[k + kCount / 2]);
      zipped[2 * k + 1] = zip_high(x[k], x[k + kCount / 2]);
    }
#pragma GCC unroll 16
    for (int k = 0; k < kCount; ++k) x[k] = zipped[k];
  }
}

template <size_t... kIndex>
FEEDLINE_INLINE U8 halves_in_order(I64 halves, std::index_sequence<kIndex...>) {
  return U8(__builtin_shufflevector(halves, halves, (kIndex % kLanes * 2 + kIndex / kLanes)...));
}

// The low half of each lane, and then the high half of each.
FEEDLINE_INLINE U8 halves_in_order(U8 bytes) {
  return halves_in_order(I64(bytes), std::make_index_sequence<2 * kLanes>());
}

template <size_t... kIndex>
FEEDLINE_INLINE I32 add_lanes(I32 values, std::index_sequence<kIndex...>) {
  constexpr size_t kAll = sizeof...(kIndex);
  if (kLanes > 2) values += __builtin_shufflevector(values, values, (kIndex + 8) % kAll...);
  if (kLanes > 1) values += __builtin_shufflevector(values, values, (kIndex + 4) % kAll...);
  return values;
}

// The sum of all lanes, in each.
FEEDLINE_INLINE I32 add_lanes(I32 values) {
  return add_lanes(values, std::make_index_sequence<4 * kLanes>());
}

// The offsets for `load_lanes` of lanes that lie evenly apart.
constexpr std::array<int32_t, kLanes> lanes_apart(ptrdiff_t bytes) {
  std::array<int32_t, kLanes> offsets;
  for (int lane = 0; lane < kLanes; ++lane) offsets[lane] = lane * bytes;
  return offsets;
}

// NaN gives `low`.
template <typename V>
FEEDLINE_INLINE V clamp(V value, V low, V high) {
  value = value > low ? value : low;
  return value < high ? value : high;
}

// The factors for `madd` over zipped vectors.
FEEDLINE_INLINE I16 pair(int even, int odd) {
  return I16(U32{} + (uint16_t(even) | uint32_t(odd) << 16));
}
