#pragma once

#include "graph/builder.h"

namespace fourlane::onnx {

inline constexpr int64_t latest_opset = 27;

// One node of a file, on its way into the graph.
struct Translation {
  Builder& builder;
  std::string op_type;
  int64_t opset;
  // Without its operator. Its outputs are new values, which a lowering may replace with others.
  Node node;
};

// Outside the default domain, `op_type` starts with its domain and a dot.
bool can_translate(const Registry& registry, std::string_view op_type);

// Appends the nodes that compute the outputs.
void translate(Translation& translation);

// The two halves of translate().

// Rewrites a node of an old opset in the current form, so that operators see only that.
void upgrade(Translation& translation);

// Spells out an operator that has no row of its own.
struct Lowering {
  const char* op_type;
  uint8_t required_inputs;
  uint8_t most_inputs;
  uint8_t most_outputs;
  const char* attributes;  // In the form of Operator::attributes.
  void (*lower)(Translation&);
};

std::span<const Lowering> lowerings();

}  // namespace fourlane::onnx
