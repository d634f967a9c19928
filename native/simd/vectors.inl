// Vectors of `kLanes` lanes of 16 bytes. Shuffles, zips and packs work inside each lane, as they do
// on x86. Arithmetic comes from the compiler; each instruction set's file adds the rest:
//
//   madd(a, b)                  a[2i] * b[2i] + a[2i+1] * b[2i+1], in 32 bits
//   shuffle(bytes, index)       bytes[index[i]], or 0 where the index is 0x80
//   pack(a, b)                  both narrowed with saturation: I32 to I16, I16 to U8
//   load_lanes(base, offsets)   lane i from base + offsets[i]
//   widen16(p), widen32(p)      a vector's worth of unsigned numbers, extended
//   store_halves(p, v)          floats as float16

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
