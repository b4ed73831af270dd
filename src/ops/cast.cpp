#include "ops/wide.h"

namespace fourlane {
namespace {

DataType target_type(const Attributes& attributes) {
  return data_type_from_onnx(attributes.integer("to"));
}

void infer_cast(Inference& inference) {
  inference.set_type(target_type(inference.attributes()));
  same_rank(inference);
}

void plan_cast(Planning& p) {
  p.set_output(0, converted(p, p.input(0), target_type(p.attributes())));
}

// `saturate` and `round_mode` concern only the 8-bit float types, which are refused.
constexpr Operator operators[] = {
    {"Cast", "T", "O", types::all, "to:i! saturate:i round_mode:s", infer_cast, plan_cast,
     Layout::elementwise},
};

}  // namespace

std::span<const Operator> cast_operators() { return operators; }

}  // namespace fourlane
