// Compiled without any instruction set's flags, since it runs before one is chosen.
#include "kernels/kernels.h"

namespace fourlane::kernels {

// Only the sets that the build has are referred to below.
// clang-format off
namespace scalar { extern const KernelSet kernel_set; extern const FullOnlyKernels full_only_kernels; }
namespace sse4 { extern const KernelSet kernel_set; extern const FullOnlyKernels full_only_kernels; }
namespace avx2 { extern const KernelSet kernel_set; extern const FullOnlyKernels full_only_kernels; }
namespace neon { extern const KernelSet kernel_set; extern const FullOnlyKernels full_only_kernels; }
namespace simd128 { extern const KernelSet kernel_set; extern const FullOnlyKernels full_only_kernels; }
namespace relaxed { extern const KernelSet kernel_set; extern const FullOnlyKernels full_only_kernels; }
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

const FullOnlyKernels& full_only([[maybe_unused]] const KernelSet& set) {
#if defined(FOURLANE_HAS_AVX2)
  if (&set == &avx2::kernel_set) return avx2::full_only_kernels;
  if (&set == &sse4::kernel_set) return sse4::full_only_kernels;
#elif defined(FOURLANE_HAS_NEON)
  if (&set == &neon::kernel_set) return neon::full_only_kernels;
#endif
#if defined(FOURLANE_HAS_RELAXED)
  return relaxed::full_only_kernels;
#elif defined(FOURLANE_HAS_SIMD128)
  return simd128::full_only_kernels;
#else
  return scalar::full_only_kernels;
#endif
}

}  // namespace fourlane::kernels
