// For any processor. On x86-64 that includes SSE2.
#include "simd/prelude.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace feedline::simd {
namespace {

constexpr int kLanes = 1;
#include "simd/vectors.inl"

#ifdef __SSE2__
FEEDLINE_INLINE I32 madd(I16 a, I16 b) { return I32(_mm_madd_epi16(__m128i(a), __m128i(b))); }
FEEDLINE_INLINE I16 pack(I32 a, I32 b) { return I16(_mm_packs_epi32(__m128i(a), __m128i(b))); }
FEEDLINE_INLINE U8 pack(I16 a, I16 b) { return U8(_mm_packus_epi16(__m128i(a), __m128i(b))); }
FEEDLINE_INLINE uint64_t bit_mask(U8 a) { return _mm_movemask_epi8(__m128i(a)); }
#else
FEEDLINE_INLINE uint64_t bit_mask(U8 a) {
  uint64_t mask = 0;
  for (int i = 0; i < kBytes; ++i) mask |= (a[i] & 1) << i;
  return mask;
}

FEEDLINE_INLINE I32 madd(I16 a, I16 b) {
  const I32 even = (I32(U32(a) << 16) >> 16) * (I32(U32(b) << 16) >> 16);
  return I32(U32(even) + U32((I32(a) >> 16) * (I32(b) >> 16)));
}

FEEDLINE_INLINE I16 pack(I32 a, I32 b) {
  const I32 low = I32{} + INT16_MIN, high = I32{} + INT16_MAX;
  return __builtin_shufflevector(I16(clamp(a, low, high)), I16(clamp(b, low, high)), 0, 2, 4, 6, 8,
                                 10, 12, 14);
}

FEEDLINE_INLINE U8 pack(I16 a, I16 b) {
  const I16 high = I16{} + UINT8_MAX;
  return __builtin_shufflevector(U8(clamp(a, I16{}, high)), U8(clamp(b, I16{}, high)), 0, 2, 4, 6,
                                 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
}
#endif

FEEDLINE_INLINE U8 pack_signed(I16 a, I16 b) {
  const I16 low = I16{} + INT8_MIN, high = I16{} + INT8_MAX;
  return pack(clamp(a, low, high) - low, clamp(b, low, high) - low) ^ 0x80;
}

FEEDLINE_INLINE I16 scale_rounded(I16 a, int16_t factor) {
  const I16 ones = I16{} + 1, factors = pair(factor, 1 << 14);
  return pack(madd(zip_low(a, ones), factors) >> 15, madd(zip_high(a, ones), factors) >> 15);
}

FEEDLINE_INLINE bool any(U8 bytes) { return I64(bytes)[0] | I64(bytes)[1]; }

#define FEEDLINE_NO_SHUFFLE

FEEDLINE_INLINE U8 load_lanes(const uint8_t* base, const int32_t* offsets) {
  return load<U8>(base + offsets[0]);
}

FEEDLINE_INLINE I16 widen16(const uint8_t* from) {
  return I16(zip_low(U8(I64{load<int64_t>(from)}), U8{}));
}

FEEDLINE_INLINE I32 widen32(const uint8_t* from, uint8_t) {
  return I32(zip_low(I16(zip_low(U8(I32{load<int32_t>(from)}), U8{})), I16{}));
}

FEEDLINE_INLINE I32 widen32(const uint8_t* from, uint16_t) {
  return I32(zip_low(I16(I64{load<int64_t>(from)}), I16{}));
}

// Rounds to nearest, ties to even.
FEEDLINE_INLINE void store_halves(uint8_t* to, F32 values) {
  constexpr uint32_t kInfinity = 0x7F800000, kTooLarge = 0x47800000, kSmallestNormal = 0x38800000;
  const U32 size = U32(values) & 0x7FFFFFFF, sign = U32(values) >> 16 & 0x8000;
  const U32 normal = (size - ((127 - 15) << 23) + 0xFFF + (size >> 13 & 1)) >> 13;
  // Adding 0.5 leaves a tiny number in the mantissa in units of 2^-24, rounded.
  const U32 tiny = U32(F32(size) + 0.5f) - U32(F32{} + 0.5f);
  const U32 special = size > kInfinity ? U32{} + 0x7E00 : U32{} + 0x7C00;
  const U32 half = sign | (size >= kTooLarge ? special : size < kSmallestNormal ? tiny : normal);
  for (int i = 0; i < 4; ++i) store(to + 2 * i, uint16_t(half[i]));
}

FEEDLINE_INLINE void store_uncached(uint8_t* to, F32 values) { store(to, values); }

#include "simd/all.inl"

}  // namespace

extern const Kernels kPortable = kernels_named("portable");

}  // namespace feedline::simd
