// For the wasm bindings, where there are two engines. It is not installed.
#pragma once

#include "fourlane.h"

namespace fourlane {

// The operators that keep the model from running on the lite engine. The internal ones that
// lowering makes are left out, unless they are the only cause.
std::vector<std::string> full_operators(const Model& model);

}  // namespace fourlane
