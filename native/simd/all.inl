// The kernels of one instruction set. The including file has defined the vector operations.

#include "codecs/jpeg/colour.inl"
#include "codecs/jpeg/idct.inl"
#include "codecs/jpeg/idct_fast.inl"
#include "codecs/jpeg/lanes.inl"
#include "codecs/png/unfilter.inl"
#include "pixels/convert.inl"
#include "pixels/resample.inl"
#include "tf1/bilinear.inl"
// These use what the files above define.
#include "pixels/edits/colour.inl"
#include "pixels/edits/neighbours.inl"
#include "pixels/edits/warp.inl"

constexpr Kernels kernels_named(const char* name) {
  return {
      name,
      {.gather = {gather<uint8_t>, gather<uint16_t>, gather<uint32_t>},
       .interleave = {interleave<uint8_t>, interleave<uint16_t>, interleave<uint32_t>},
       .convert = {converters<uint8_t>(), converters<uint16_t>(), converters<float>()},
       .moments = {moments<uint8_t>, moments<uint16_t>, moments<float>},
       .lanes = kLanes,
       .filter_near = filter_near,
       .filter_far = filter_far,
       .filter_down = filter_down,
       .edits = {.look_up = look_up,
                 .sum_grey = sum_grey,
                 .saturate = saturate,
                 .shift_hue = shift_hue,
                 .sharpen = sharpen,
                 .blur = blur,
                 .warp = {warps<uint8_t>(), warps<uint16_t>(), warps<float>()}}},
      {.unstuff = unstuff,
       .run_lanes = run_lanes,
       .inverse_dct = {inverse_dct, reduced_dct<4>, reduced_dct<2>, reduced_dct<1>},
       .to_rgb = {nullptr, full_to_rgb, halved_to_rgb<false>, halved_to_rgb<true>},
       .to_grey = to_grey,
       .fast_inverse_dct = fast_inverse_dct},
      {.to_floats = tf1_to_floats, .blend_across = tf1_blend_across, .blend_down = tf1_blend_down},
      {.unfilter = {unfilter<1>, unfilter<2>, unfilter<3>, unfilter<4>}}};
}
