#include "graph/cell_activations.h"

#include "base/fail.h"
#include "graph/operator.h"

namespace fourlane {
namespace {

std::string lower_case(std::string name) {
  for (char& letter : name)
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  return name;
}

}  // namespace

CellActivations cell_activations(const Node& node, size_t direction, size_t directions) {
  using Function = CellActivation::Function;
  const auto kind = static_cast<CellKind>(node.op->variant);
  CellActivations activations{};
  activations[0].function = kind == CellKind::plain ? Function::tanh : Function::sigmoid;
  activations[1].function = activations[2].function = Function::tanh;
  const Attribute* const names = node.attributes.find("activations");
  if (names == nullptr || names->texts.empty()) return activations;
  const size_t each = kind == CellKind::plain ? 1 : static_cast<size_t>(kind) - 1;
  if (names->texts.size() != each * directions && names->texts.size() != each * 2) {
    fail(ErrorCode::bad_attribute, "it needs {} activations, but has {}", each * directions,
         names->texts.size());
  }
  // Each activation that has an alpha or a beta takes the next of that list, or else its default.
  size_t taken[2] = {};
  const auto next = [&](size_t list, float fallback) {
    const Attribute* const given =
        node.attributes.find(list == 0 ? "activation_alpha" : "activation_beta");
    return given != nullptr && taken[list] < given->reals.size() ? given->reals[taken[list]++]
                                                                 : fallback;
  };
  for (size_t i = 0; i < each * (direction + 1); ++i) {
    const auto function =
        static_cast<Function>(position_among("sigmoid tanh relu softplus softsign leakyrelu "
                                             "thresholdedrelu elu hardsigmoid affine scaledtanh",
                                             lower_case(names->texts[i]), "activation"));
    CellActivation& activation = activations[i % each] = {function, 0, 0};
    const bool is_hard = function == Function::hard_sigmoid;
    if (function >= Function::leaky_relu)
      activation.alpha = next(0, function == Function::leaky_relu ? 0.01f : is_hard ? 0.2f : 1);
    if (function >= Function::hard_sigmoid)
      activation.beta = next(1, function == Function::affine ? 0 : is_hard ? 0.5f : 1);
  }
  return activations;
}

}  // namespace fourlane
