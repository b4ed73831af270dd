#include "api/full_operators.h"

#include "api/program.h"

namespace fourlane {

std::vector<std::string> full_operators(const Model& model) {
  const std::vector<std::string>& all = model.program_->graph.full_operators;
  std::vector<std::string> from_file = all;
  std::erase_if(from_file, [](const std::string& name) {
    return name.starts_with(Registry::internal_prefix);
  });
  return from_file.empty() ? all : from_file;
}

}  // namespace fourlane
