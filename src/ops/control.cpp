#include "ops/wide.h"

namespace fourlane {
namespace {

size_t branch(const Attributes& attributes, bool taken) {
  return static_cast<size_t>(attributes.integer(taken ? "then_branch" : "else_branch"));
}

void infer_if(Inference& inference) {
  const Node& node = inference.node();
  const ValueIds& yes = node.blocks[branch(node.attributes, true)].outputs;
  const ValueIds& no = node.blocks[branch(node.attributes, false)].outputs;
  if (yes.size() != no.size() || yes.size() < node.outputs.size()) {
    fail(ErrorCode::bad_model, "it has {} outputs, but its branches have {} and {}",
         node.outputs.size(), yes.size(), no.size());
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const Value& a = inference.value(yes[i]);
    const Value& b = inference.value(no[i]);
    if (a.type == DataType::unknown || b.type == DataType::unknown) continue;
    if (a.type != b.type) {
      fail(ErrorCode::bad_type, "output {} is {} in one branch and {} in the other", i, a.type,
           b.type);
    }
    inference.set_type(a.type, i);
    if (a.rank == b.rank) inference.set_rank(a.rank, i);
  }
}

void plan_if(Planning& p) {
  check_scalar(p, 0, "the condition");
  p.inline_block(branch(p.attributes(), wide_contents(p, 0).bits != 0));
}

constexpr Operator operators[] = {
    {"If", "B", "o+", types::all, "then_branch:g! else_branch:g!", infer_if, plan_if},
};

}  // namespace

std::span<const Operator> control_operators() { return operators; }

}  // namespace fourlane
