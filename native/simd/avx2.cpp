// For x86-64 processors since 2013. All that have AVX2 and BMI2 also have the rest.
#ifdef __x86_64__

#include <immintrin.h>

#include "simd/prelude.h"

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,bmi,bmi2,f16c,movbe,popcnt"))), \
                             apply_to = function)
#else
#pragma GCC target("avx2,bmi,bmi2,f16c,movbe,popcnt")
#endif

namespace feedline::simd {
namespace {

constexpr int kLanes = 2;
#include "simd/vectors.inl"

FEEDLINE_INLINE I32 madd(I16 a, I16 b) { return I32(_mm256_madd_epi16(__m256i(a), __m256i(b))); }
FEEDLINE_INLINE I16 pack(I32 a, I32 b) { return I16(_mm256_packs_epi32(__m256i(a), __m256i(b))); }
FEEDLINE_INLINE U8 pack(I16 a, I16 b) { return U8(_mm256_packus_epi16(__m256i(a), __m256i(b))); }

FEEDLINE_INLINE U8 pack_signed(I16 a, I16 b) {
  return U8(_mm256_packs_epi16(__m256i(a), __m256i(b)));
}

FEEDLINE_INLINE I16 scale_rounded(I16 a, int16_t factor) {
  return I16(_mm256_mulhrs_epi16(__m256i(a), _mm256_set1_epi16(factor)));
}

FEEDLINE_INLINE bool any(U8 bytes) { return !_mm256_testz_si256(__m256i(bytes), __m256i(bytes)); }

FEEDLINE_INLINE uint64_t bit_mask(U8 a) { return uint32_t(_mm256_movemask_epi8(__m256i(a))); }

FEEDLINE_INLINE U8 shuffle(U8 bytes, U8 index) {
  return U8(_mm256_shuffle_epi8(__m256i(bytes), __m256i(index)));
}

FEEDLINE_INLINE U8 load_lanes(const uint8_t* base, const int32_t* offsets) {
  return U8(_mm256_set_m128i(load<__m128i>(base + offsets[1]), load<__m128i>(base + offsets[0])));
}

FEEDLINE_INLINE I16 widen16(const uint8_t* from) {
  return I16(_mm256_cvtepu8_epi16(load<__m128i>(from)));
}

FEEDLINE_INLINE I32 widen32(const uint8_t* from, uint8_t) {
  return I32(_mm256_cvtepu8_epi32(_mm_loadu_si64(from)));
}

FEEDLINE_INLINE I32 widen32(const uint8_t* from, uint16_t) {
  return I32(_mm256_cvtepu16_epi32(load<__m128i>(from)));
}

FEEDLINE_INLINE void store_halves(uint8_t* to, F32 values) {
  store(to, _mm256_cvtps_ph(__m256(values), _MM_FROUND_TO_NEAREST_INT));
}

FEEDLINE_INLINE void store_uncached(uint8_t* to, F32 values) {
  _mm256_stream_ps(reinterpret_cast<float*>(to), __m256(values));
}

#include "simd/all.inl"

}  // namespace

extern const Kernels kAvx2 = kernels_named("avx2");

}  // namespace feedline::simd

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
