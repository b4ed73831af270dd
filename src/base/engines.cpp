// Compiled once for each engine, whose name is FOURLANE_ENGINE.
#include "base/engines.h"

namespace fourlane {

bool is_full_engine() {
  constexpr Engine linked = Engine::FOURLANE_ENGINE;
  return linked == Engine::full;
}

}  // namespace fourlane
