// The contract of a gradient rule, which only builds more graph.
#pragma once

#include "graph/formula.h"
#include "plan/shape_probe.h"

namespace fourlane::autodiff {

// The walk, at one node. Its formulas (see graph/formula.h) have these names before their own:
//
//   dy y   the gradient of output 0, and that output          a b c d   the first inputs
//
// They may use every operator that has a row, and CastLike. SumLike(g, x) sums g over the axes
// along which x was broadcast.
class Backward : public Decomposer {
 public:
  const Node& node() const { return node_; }
  const Attributes& attributes() const { return node_.attributes; }
  ValueId input(size_t i) const { return node_.input(i); }
  int rank(ValueId id) const { return builder().value(id).rank; }
  // The node that gives a value of the forward graph, or null. It is valid until a node is added.
  virtual const Node* producer(ValueId id) const = 0;

  // The gradient of an output, or `no_value` if it has none. One that the rule leaves is an error.
  virtual ValueId take(size_t output) = 0;
  // Whether input `i` needs a gradient. If it then gets none, that is an error too.
  virtual bool wants(size_t i) const = 0;
  // Adds to the gradient of input `i`. `no_value` stands for zeros.
  virtual void give(size_t i, ValueId gradient) = 0;
  // As give(), for a gradient that has the shape of the result, to which the input broadcasts.
  virtual void give_summed(size_t i, ValueId gradient) = 0;

  ValueId decompose(std::string_view formula, std::initializer_list<ValueId> more = {});
  // Gives input `i` a formula, if it wants one.
  void derive(size_t i, std::string_view formula, std::initializer_list<ValueId> more = {});
  // Adds a node with several outputs.
  ValueIds add(std::string_view op_name, const ValueIds& inputs, const Attributes& attributes,
               size_t output_count);

 protected:
  using Decomposer::Decomposer;
  ~Backward() = default;

  Node node_;
};

struct Rule {
  // With spaces between them.
  const char* operators;
  // One for each input, with "|" between them: "0" for zeros, and "" where there is none. After
  // "~", the input may have been broadcast.
  const char* formulas;
  // Instead of formulas.
  void (*derive)(Backward&) = nullptr;
};

// Null if the operator has none.
const Rule* find_rule(std::string_view op_name);

}  // namespace fourlane::autodiff
