#include "ops/common/wide.h"

namespace fourlane {
namespace {

// Both must be of one type, if they are known.
bool agree(const Value& a, const Value& b, const char* pattern, size_t i) {
  if (a.type == DataType::unknown || b.type == DataType::unknown) return false;
  if (a.type != b.type) fail(ErrorCode::bad_type, pattern, i, a.type, b.type);
  if (a.container != b.container)
    fail(ErrorCode::bad_type, pattern, i, name_of(a.container), name_of(b.container));
  return true;
}

void infer_if(Inference& inference) {
  const Node& node = inference.node();
  const ValueIds& yes = node.subgraphs[0].outputs;
  const ValueIds& no = node.subgraphs[1].outputs;
  if (yes.size() != no.size() || yes.size() < node.outputs.size()) {
    fail(ErrorCode::bad_model, "it has {} outputs, but its branches have {} and {}",
         node.outputs.size(), yes.size(), no.size());
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const Value& a = inference.value(yes[i]);
    const Value& b = inference.value(no[i]);
    if (!agree(a, b, "output {} is {} in one branch and {} in the other", i)) continue;
    inference.set_type(a.type, i, a.container);
    if (a.rank == b.rank) inference.set_rank(a.rank, i);
  }
}

void plan_if(Planning& p) { p.inline_subgraph(scalar_integer(p, 0, "the condition") != 0 ? 0 : 1); }

void infer_loop(Inference& inference) {
  const Subgraph& body = inference.node().subgraphs[0];
  const size_t carried = body.inputs.size() - 1;
  if (body.outputs.size() < carried) {
    fail(ErrorCode::bad_model, "it carries {} values, but its body gives {}", carried - 1,
         body.outputs.size() - 1);
  }
  for (size_t i = 0; i < body.outputs.size(); ++i) {
    const Value& result = inference.value(body.outputs[i]);
    if (i < carried) {
      const Value& initial = inference.input(i + 1);
      agree(initial, result, "output {} of the body must be {}, but is {}", i);
      if (i > 0 && initial.rank == result.rank) inference.set_rank(result.rank, i - 1);
    } else if (result.container != Container::none) {
      fail(ErrorCode::bad_type, "output {} of the body must be a tensor, but is {}", i,
           name_of(result.container));
    } else if (result.rank != unknown_rank) {
      inference.set_rank(result.rank + 1, i - 1);
    }
    if (i > 0) inference.set_type(result.type, i - 1, result.container);
  }
}

void plan_loop(Planning& p) {
  check_scalar(p, 0, "the trip count");
  p.repeat_subgraph();
}

// The size of the first axis, which all inputs must share.
void plan_common_length(Planning& p) {
  for (const Operand& input : p.inputs()) {
    p.axis(0, input.rank());
    if (input.shape[0] != p.input(0).shape[0]) {
      fail(ErrorCode::bad_shape, "what it runs through must be of one length, but has {} and {}",
           p.input(0).shape[0], input.shape[0]);
    }
  }
  p.set_output(0, scalar(p, static_cast<double>(p.input(0).shape[0]), DataType::int64));
}

constexpr Operator operators[] = {
    {.name = "fourlane.If",
     .inputs = "condition:boolean",
     .outputs = "results:inferred?...",
     .types = types::all,
     .infer = infer_if,
     .plan = plan_if,
     .traits = Trait::control_flow},
    {.name = "fourlane.Loop",
     .inputs = "trip_count:int64 condition:boolean initial_values:value?...",
     .outputs = "results:inferred?...",
     .types = types::all,
     .attributes = "declared:ints",
     .infer = infer_loop,
     .plan = plan_loop,
     .traits = Trait::control_flow},
    {.name = "fourlane.CommonLength",
     .inputs = "tensors:any...",
     .outputs = "length:int64",
     .types = types::all,
     .infer = fixed_rank<0>,
     .plan = plan_common_length},
};

}  // namespace

std::span<const Operator> control_operators() { return operators; }

}  // namespace fourlane
