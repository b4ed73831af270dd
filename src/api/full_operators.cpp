#include "api/full_operators.h"

#include "api/program.h"

namespace fourlane {

std::span<const std::string> full_operators(const Model& model) {
  return model.program_->graph.full_operators;
}

}  // namespace fourlane
