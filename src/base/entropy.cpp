#include "base/entropy.h"

#ifdef __EMSCRIPTEN__
#include <emscripten/emscripten.h>
#else
#include <random>
#endif

namespace fourlane {

uint64_t fresh_seed() {
#ifdef __EMSCRIPTEN__
  // Math.random(), since a worklet has no `crypto`. A float holds 24 bits of it.
  const auto draw = [] { return static_cast<uint64_t>(emscripten_random() * 0x1p24f); };
#else
  std::random_device device;
  const auto draw = [&] { return uint64_t{device()}; };
#endif
  const uint64_t high = draw();
  return high << 32 | draw();
}

}  // namespace fourlane
