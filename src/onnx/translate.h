// Turns one ONNX node into nodes of the graph: upgrades it to the latest opset, and then either
// adds it as it is, or lowers it to simpler operators.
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
  // The rank that it declares for one of its inputs, or `unknown_rank`.
  virtual int declared_rank(size_t i, size_t input) const = 0;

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
  DataType type(size_t input = 0) const;
  int rank(size_t input = 0) const;
  int64_t integer(const char* attribute, int64_t fallback = 0) const;
  // A float attribute, as a constant of the type of input 0.
  ValueId real(const char* attribute, float fallback) const;

  bool wants_output(size_t i) const { return node.output(i) != no_value; }
  // Makes `value` output `i`, unless the node leaves that out.
  void set_output(size_t i, ValueId value);
};

// Outside the default domain, `op_type` starts with its domain and a dot.
bool can_translate(const Registry& registry, std::string_view op_type);

// Whether that takes the full engine, whatever the types are.
bool is_only_in_full(const Registry& registry, std::string_view op_type);

// Appends the nodes that compute the outputs.
void translate(Translation& translation);

// Translates an operator in its latest form, or one of the engine's own, and returns its outputs.
ValueIds call(Builder& builder, std::string_view op_type, const ValueIds& inputs,
              const Attributes& attributes, size_t output_count = 1);

// Rewrites a node of an old opset in the current form, so that operators see only that.
void upgrade(Translation& translation);

// The inputs or the outputs of a lowering, written as in "a b c?". As in graph/signature.h, a "?"
// marks one that may be left out, and a "..." lets the last repeat. Only their count is kept.
struct Arity {
  static constexpr uint8_t any_number = UINT8_MAX;

  constexpr Arity() = default;
  consteval Arity(const char* names) {
    for (std::string_view rest = names; !rest.empty();) {
      const std::string_view name = rest.substr(0, rest.find(' '));
      rest.remove_prefix(std::min(rest.size(), name.size() + 1));
      if (required == most && name.find('?') == name.npos) ++required;
      most = name.ends_with("...") ? any_number : most + 1;
    }
  }

  // Those before the first optional one. A lowering checks any later one itself, with required().
  uint8_t required = 0;
  uint8_t most = 0;
};

// Decomposes an operator that has no row of its own. If it has both, the lowering is used for the
// `types` that it lists, and the row for any other.
struct Lowering {
  const char* op_type;
  // As Operator::engine.
  Engine engine = Engine::full;
  Arity inputs;
  Arity outputs = "y";
  // What input 0 may be. Half floats that are not listed are cast to float32 first, so that the
  // parts of the operator do not each round.
  TypeSet types;
  // In the form of Operator::attributes.
  const char* attributes = "";
  // Adds the nodes, and sets the outputs.
  void (*lower)(Translation&);

  // As Operator::in_lite().
  constexpr Lowering in_lite() const { return *this; }
};

const std::vector<const Lowering*>& lowerings();
// Null if there is none.
const Lowering* find_lowering(std::string_view op_type);

}  // namespace fourlane::onnx
