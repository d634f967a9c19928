// For x86-64 processors with AVX-512 and its byte permutes: Ice Lake, Zen 4 and later. The earlier
// ones with AVX-512 lower their clock for it, and so are left to AVX2.
#ifdef __x86_64__

// GCC 12 takes the undefined vectors in its own header for uninitialised ones.
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>

#include "simd/prelude.h"

#ifdef __clang__
#pragma clang attribute push(                                                            \
    __attribute__((                                                                      \
        target("avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi,bmi,bmi2,movbe,popcnt"))), \
    apply_to = function)
#else
#pragma GCC target("avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi,bmi,bmi2,movbe,popcnt")
#endif

namespace feedline::simd {
namespace {

constexpr int kLanes = 4;
#include "simd/vectors.inl"

FEEDLINE_INLINE I32 madd(I16 a, I16 b) { return I32(_mm512_madd_epi16(__m512i(a), __m512i(b))); }
FEEDLINE_INLINE I16 pack(I32 a, I32 b) { return I16(_mm512_packs_epi32(__m512i(a), __m512i(b))); }
FEEDLINE_INLINE U8 pack(I16 a, I16 b) { return U8(_mm512_packus_epi16(__m512i(a), __m512i(b))); }

FEEDLINE_INLINE U8 pack_signed(I16 a, I16 b) {
  return U8(_mm512_packs_epi16(__m512i(a), __m512i(b)));
}

FEEDLINE_INLINE I16 scale_rounded(I16 a, int16_t factor) {
  return I16(_mm512_mulhrs_epi16(__m512i(a), _mm512_set1_epi16(factor)));
}

FEEDLINE_INLINE bool any(U8 bytes) {
  return _mm512_test_epi32_mask(__m512i(bytes), __m512i(bytes));
}

FEEDLINE_INLINE uint64_t bit_mask(U8 a) { return _mm512_movepi8_mask(__m512i(a)); }

FEEDLINE_INLINE U8 shuffle(U8 bytes, U8 index) {
  return U8(_mm512_shuffle_epi8(__m512i(bytes), __m512i(index)));
}

#define FEEDLINE_WIDE_SHUFFLE

FEEDLINE_INLINE U8 shuffle_wide(U8 first, U8 second, U8 index) {
  return U8(_mm512_permutex2var_epi8(__m512i(first), __m512i(index), __m512i(second)));
}

FEEDLINE_INLINE U8 load_lanes(const uint8_t* base, const int32_t* offsets) {
  __m512i all = _mm512_castsi128_si512(load<__m128i>(base + offsets[0]));
  all = _mm512_inserti32x4(all, load<__m128i>(base + offsets[1]), 1);
  all = _mm512_inserti32x4(all, load<__m128i>(base + offsets[2]), 2);
  return U8(_mm512_inserti32x4(all, load<__m128i>(base + offsets[3]), 3));
}

FEEDLINE_INLINE I16 widen16(const uint8_t* from) {
  return I16(_mm512_cvtepu8_epi16(load<__m256i>(from)));
}

FEEDLINE_INLINE I32 widen32(const uint8_t* from, uint8_t) {
  return I32(_mm512_cvtepu8_epi32(load<__m128i>(from)));
}

FEEDLINE_INLINE I32 widen32(const uint8_t* from, uint16_t) {
  return I32(_mm512_cvtepu16_epi32(load<__m256i>(from)));
}

FEEDLINE_INLINE void store_halves(uint8_t* to, F32 values) {
  store(to, _mm512_cvtps_ph(__m512(values), _MM_FROUND_TO_NEAREST_INT));
}

FEEDLINE_INLINE void store_uncached(uint8_t* to, F32 values) {
  _mm512_stream_ps(reinterpret_cast<float*>(to), __m512(values));
}

#include "simd/all.inl"

}  // namespace

extern const Kernels kAvx512 = kernels_named("avx512");

}  // namespace feedline::simd

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
