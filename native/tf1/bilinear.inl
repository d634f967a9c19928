// See tf1/kernels.h. Each blend is `a + (b - a) * weight`, rounded three times as in TensorFlow.

void tf1_to_floats(const uint8_t* __restrict in, size_t size, float* __restrict out) {
  constexpr size_t kStep = kBytes / sizeof(float);
  size_t i = 0;
#pragma GCC unroll 4
  for (; i + kStep <= size; i += kStep) {
    store(out + i, __builtin_convertvector(widen32(in + i, uint8_t{}), F32));
  }
  for (; i < size; ++i) out[i] = in[i];
}

void tf1_blend_across(const float* in, tf1::Columns columns, size_t channels, float* out) {
  static_assert(tf1::kMostLanes % kLanes == 0);
  using Group = float __attribute__((vector_size(tf1::kGroup * sizeof(float))));
  const auto* bytes = reinterpret_cast<const uint8_t*>(in);
#pragma GCC unroll 2
  for (size_t i = 0; i < columns.count; i += kLanes, out += kLanes * channels) {
    const F32 left = F32(load_lanes(bytes, columns.left + i));
    const F32 right = F32(load_lanes(bytes, columns.right + i));
    const F32 blend = left + (right - left) * load<F32>(columns.weights + i * tf1::kGroup);
#pragma GCC unroll 4
    for (int lane = 0; lane < kLanes; ++lane) {
      const int first = lane * tf1::kGroup;
      const Group pixel{blend[first], blend[first + 1], blend[first + 2], blend[first + 3]};
      store(out + lane * channels, pixel);
    }
  }
}

void tf1_blend_down(const float* top, const float* bottom, float weight, size_t size,
                    float* __restrict out) {
  for (size_t i = 0; i < size; ++i) out[i] = top[i] + (bottom[i] - top[i]) * weight;
}
