#pragma once

#include "graph/builder.h"
#include "graph/operator.h"

namespace fourlane::onnx {

inline constexpr int64_t latest_opset = 27;

// The subgraphs of a node of a file.
class Subgraphs {
 public:
  // Appends the nodes of subgraph `i`, with these values for its inputs, and returns its outputs.
  virtual ValueIds import(size_t i, Builder& builder, const ValueIds& arguments) = 0;
  // For each of its outputs, from the last: the declared rank or -1, and the sizes, with 0 for any
  // that is free.
  virtual Integers declared_shapes(size_t i) const = 0;

 protected:
  ~Subgraphs() = default;
};

// One node of a file, on its way into the graph.
struct Translation {
  Builder& builder;
  std::string op_type;
  int64_t opset;
  // Without its operator. Its outputs are new values, which a lowering may replace with others.
  Node node;
  Subgraphs* subgraphs = nullptr;

  ValueId input(size_t i) const { return node.input(i); }
  bool has_input(size_t i) const { return node.input(i) != no_value; }
  DataType type(size_t input = 0) const { return builder.value(node.inputs[input]).type; }
  int rank(size_t input = 0) const { return builder.value(node.inputs[input]).rank; }
  int64_t integer(std::string_view attribute, int64_t fallback = 0) const;
  // A float attribute, as a constant of the type of input 0.
  ValueId real(std::string_view attribute, float fallback) const;

  bool wants(size_t output) const { return node.output(output) != no_value; }
  // Makes `value` an output, if that is wanted.
  void give(ValueId value, size_t output = 0);
};

// Outside the default domain, `op_type` starts with its domain and a dot.
bool can_translate(const Registry& registry, std::string_view op_type);

// Appends the nodes that compute the outputs.
void translate(Translation& translation);

// Translates an operator in its latest form, or one of the engine's own, and returns its outputs.
ValueIds call(Builder& builder, std::string_view op_type, const ValueIds& inputs,
              const Attributes& attributes, size_t output_count = 1);

// The two halves of translate().

// Rewrites a node of an old opset in the current form, so that operators see only that.
void upgrade(Translation& translation);

// Spells out an operator that has no row of its own, or none for these types.
struct Lowering {
  const char* op_type;
  uint8_t required_inputs;
  uint8_t most_inputs;
  uint8_t most_outputs;
  // Of input 0. Half floats that are not listed are widened first, so that the parts of the
  // operator do not each round.
  TypeSet types;
  const char* attributes;  // In the form of Operator::attributes.
  void (*lower)(Translation&);
};

// For Lowering::most_inputs and most_outputs.
inline constexpr uint8_t any_number = UINT8_MAX;

const std::vector<const Lowering*>& lowerings();
// Null if there is none.
const Lowering* find_lowering(std::string_view op_type);

}  // namespace fourlane::onnx
