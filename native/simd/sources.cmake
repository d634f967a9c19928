target_sources(kernels PRIVATE
  native/simd/dispatch.cpp native/simd/portable.cpp native/simd/avx2.cpp native/simd/avx512.cpp
  native/simd/neon.cpp)
# A fused multiply-add rounds once, so results would depend on the instruction set.
target_compile_options(kernels PRIVATE -ffp-contract=off)
