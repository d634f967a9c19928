#include "simd/dispatch.h"

#include <atomic>

namespace feedline::simd {

extern const Kernels kPortable, kAvx2, kAvx512, kNeon;

namespace {

std::atomic<const Kernels*> selected{nullptr};

}  // namespace

const std::vector<const Kernels*>& available() {
  // Never destroyed: threads may still be decoding while the process exits.
  static const auto& sets = *[] {
    auto* found = new std::vector<const Kernels*>;
#if defined(__x86_64__)
    // All that have these two also have the rest of what avx512.cpp names.
    if (__builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("avx512vl")) {
      found->push_back(&kAvx512);
    }
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) found->push_back(&kAvx2);
#elif defined(__aarch64__)
    found->push_back(&kNeon);
#endif
    found->push_back(&kPortable);
    return found;
  }();
  return sets;
}

const Kernels& active() {
  const Kernels* set = selected.load(std::memory_order_relaxed);
  return set ? *set : *available().front();
}

bool select(std::string_view name) {
  for (const Kernels* set : available()) {
    if (name != set->name) continue;
    selected.store(set, std::memory_order_relaxed);
    return true;
  }
  return false;
}

}  // namespace feedline::simd
