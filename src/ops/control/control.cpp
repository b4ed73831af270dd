// Branches and loops, into which the importer turns ONNX's If, Loop, Scan and SequenceMap.
#include "ops/common/wide.h"

namespace fourlane {
namespace {

// Throws unless both values have one type. Returns false if either type is not known yet.
bool check_same_type(const Value& a, const Value& b, const char* pattern, size_t i) {
  if (a.type == DataType::unknown || b.type == DataType::unknown) return false;
  if (a.type != b.type) fail(ErrorCode::bad_type, pattern, i, a.type, b.type);
  if (is_full_engine() && is_map(a.container)) fail(ErrorCode::unsupported, "a map");
  if (is_full_engine() && a.container != b.container)
    fail(ErrorCode::bad_type, pattern, i, name_of(a.container), name_of(b.container));
  return true;
}

void infer_if(Inference& inference) {
  const Node& node = inference.node();
  const ValueIds& then_outputs = node.subgraphs[0].outputs;
  const ValueIds& else_outputs = node.subgraphs[1].outputs;
  if (then_outputs.size() != else_outputs.size() || then_outputs.size() < node.outputs.size()) {
    fail(ErrorCode::bad_model, "it has {} outputs, but its branches have {} and {}",
         node.outputs.size(), then_outputs.size(), else_outputs.size());
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const Value& a = inference.value(then_outputs[i]);
    const Value& b = inference.value(else_outputs[i]);
    if (!check_same_type(a, b, "output {} is {} in one branch and {} in the other", i)) continue;
    inference.set_type(a.type, i, a.container);
    if (a.rank == b.rank) inference.set_rank(a.rank, i);
  }
}

void plan_if(Planning& p) {
  const bool condition = scalar_integer(p, 0, "the condition") != 0;
  p.inline_subgraph(condition ? 0 : 1);
}

// The body takes the iteration number, the condition and the loop-carried values. It gives the
// condition, the loop-carried values and the scan outputs. The node has no output for the
// condition, so output i of the body is its output i - 1.
void infer_loop(Inference& inference) {
  const Subgraph& body = inference.node().subgraphs[0];
  const size_t loop_carried = body.inputs.size() - 1;  // With the condition.
  if (body.outputs.size() < loop_carried) {
    fail(ErrorCode::bad_model, "it carries {} values, but its body gives {}", loop_carried - 1,
         body.outputs.size() - 1);
  }
  for (size_t i = 0; i < body.outputs.size(); ++i) {
    const Value& result = inference.value(body.outputs[i]);
    if (i < loop_carried) {
      const Value& initial = inference.input(i + 1);
      check_same_type(initial, result, "output {} of the body must be {}, but is {}", i);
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
     .engine = Engine::lite,
     .inputs = "condition:boolean",
     .outputs = "results:inferred?...",
     .types = types::all,
     .infer = infer_if,
     .plan = plan_if,
     .traits = Trait::control_flow},
    {.name = "fourlane.Loop",
     .engine = Engine::lite,
     .inputs = "trip_count:int64 condition:boolean initial_values:value?...",
     .outputs = "results:inferred?...",
     .types = types::all,
     .attributes = "declared:ints keeps_shapes:int",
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

FOURLANE_FAMILY(control_operators, operators)

}  // namespace fourlane
