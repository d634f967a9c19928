// For 64-bit Arm, where NEON is always present.
#ifdef __aarch64__

#include <arm_neon.h>

#include "simd/prelude.h"

namespace feedline::simd {
namespace {

constexpr int kLanes = 1;
#include "simd/vectors.inl"

FEEDLINE_INLINE I32 madd(I16 a, I16 b) {
  const auto x = int16x8_t(a), y = int16x8_t(b);
  return I32(vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y)));
}

FEEDLINE_INLINE I16 pack(I32 a, I32 b) {
  return I16(vqmovn_high_s32(vqmovn_s32(int32x4_t(a)), int32x4_t(b)));
}

FEEDLINE_INLINE U8 pack(I16 a, I16 b) {
  return U8(vqmovun_high_s16(vqmovun_s16(int16x8_t(a)), int16x8_t(b)));
}

FEEDLINE_INLINE U8 pack_signed(I16 a, I16 b) {
  return U8(vqmovn_high_s16(vqmovn_s16(int16x8_t(a)), int16x8_t(b)));
}

FEEDLINE_INLINE I16 scale_rounded(I16 a, int16_t factor) {
  return I16(vqrdmulhq_n_s16(int16x8_t(a), factor));
}

FEEDLINE_INLINE bool any(U8 bytes) { return I64(bytes)[0] | I64(bytes)[1]; }

FEEDLINE_INLINE uint64_t bit_mask(U8 a) {
  const auto bits = uint8x16_t(a & U8{1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128});
  return vaddvq_u16(uint16x8_t(vzip1q_u8(bits, vextq_u8(bits, bits, 8))));
}

FEEDLINE_INLINE U8 shuffle(U8 bytes, U8 index) {
  return U8(vqtbl1q_u8(uint8x16_t(bytes), uint8x16_t(index)));
}

FEEDLINE_INLINE U8 load_lanes(const uint8_t* base, const int32_t* offsets) {
  return load<U8>(base + offsets[0]);
}

FEEDLINE_INLINE I16 widen16(const uint8_t* from) { return I16(vmovl_u8(vld1_u8(from))); }

FEEDLINE_INLINE I32 widen32(const uint8_t* from, uint8_t) {
  return I32(vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(load<uint32_t>(from))))));
}

FEEDLINE_INLINE I32 widen32(const uint8_t* from, uint16_t) {
  return I32(vmovl_u16(load<uint16x4_t>(from)));
}

FEEDLINE_INLINE void store_halves(uint8_t* to, F32 values) {
  store(to, vcvt_f16_f32(float32x4_t(values)));
}

FEEDLINE_INLINE void store_uncached(uint8_t* to, F32 values) { store(to, values); }

#include "simd/all.inl"

}  // namespace

extern const Kernels kNeon = kernels_named("neon");

}  // namespace feedline::simd

#endif
