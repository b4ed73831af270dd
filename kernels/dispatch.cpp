// Compiled without any instruction set's flags, since it runs before one is chosen.
#include "kernels/kernels.h"

namespace fourlane::kernels {

// Only the sets that the build has are referred to below.
// clang-format off
namespace scalar { extern const KernelSet kernel_set; }
namespace sse4 { extern const KernelSet kernel_set; }
namespace avx2 { extern const KernelSet kernel_set; }
namespace neon { extern const KernelSet kernel_set; }
namespace simd128 { extern const KernelSet kernel_set; }
namespace relaxed { extern const KernelSet kernel_set; }
// clang-format on

std::span<const KernelSet* const> supported_sets() {
#if defined(FOURLANE_HAS_AVX2)
  static const KernelSet* const sets[] = {&avx2::kernel_set, &sse4::kernel_set,
                                          &scalar::kernel_set};
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return sets;
  return std::span(sets).subspan(__builtin_cpu_supports("sse4.1") ? 1 : 2);
#else
#if defined(FOURLANE_HAS_NEON)
  static const KernelSet* const sets[] = {&neon::kernel_set, &scalar::kernel_set};
#elif defined(FOURLANE_HAS_RELAXED)
  static const KernelSet* const sets[] = {&relaxed::kernel_set};
#elif defined(FOURLANE_HAS_SIMD128)
  static const KernelSet* const sets[] = {&simd128::kernel_set};
#else
  static const KernelSet* const sets[] = {&scalar::kernel_set};
#endif
  return sets;
#endif
}

}  // namespace fourlane::kernels
