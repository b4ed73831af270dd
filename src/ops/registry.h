#pragma once

#include "graph/operator.h"

namespace fourlane {

const Registry& builtin_operators();

}  // namespace fourlane
