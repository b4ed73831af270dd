// Finds small expressions in a block:
//
//   Mul(x, Sigmoid(x))   A name matches any value, but the same one each time. Add and Mul commute.
//   0.5                  A single float32 constant within 1e-5 of that, whose axes add none.
//   Scale(x, 0.5)        x times that, or x over its reciprocal.
//   d:Sub(x, y)          Names the result, for the rest of the pattern and for the caller.
//   {Pow(x, 2) | Mul(x, x)}   The first that matches.
#pragma once

#include <array>
#include <optional>

#include "graph/operator.h"

namespace fourlane {

// The nodes of one block, by the values that they produce.
class Producers {
 public:
  explicit Producers(Graph& graph)
      : graph_(graph), reads_(count_reads(graph)), nodes_(graph.values.size()) {}

  // Turns to a block, whose list of nodes must then stay in place.
  void enter(Subgraph& block);
  Graph& graph() const { return graph_; }
  // Null unless the block's node is `op_name`.
  Node* find(ValueId id, std::string_view op_name) const;
  // As find(), and only if one node reads the value, once.
  Node* find_private(ValueId id, std::string_view op_name) const {
    return reads(id) == 1 ? find(id, op_name) : nullptr;
  }
  uint32_t reads(ValueId id) const { return id < reads_.size() ? reads_[id] : 0; }

 private:
  Graph& graph_;
  std::vector<uint32_t> reads_;
  std::vector<Node*> nodes_;
  ValueIds produced_;
};

// The value of a single float32 constant that broadcasts against `beside` without changing its
// shape. Where the rank of that is unknown, it is taken to be at least `least_rank`.
std::optional<float> scalar_beside(const Graph& graph, ValueId id, ValueId beside,
                                   int least_rank = 0);

// A node that multiplies or divides by such a constant.
struct Scaling {
  ValueId operand = no_value;
  float factor = 1;
};
Scaling scaling_of(const Graph& graph, const Node* node, int least_rank = 0);

class Match {
 public:
  Match(const Producers& producers, std::string_view pattern, ValueId root);

  explicit operator bool() const { return is_found_; }
  // `no_value` for a name that the match does not have.
  ValueId operator[](std::string_view name) const;

 private:
  bool matches(std::string_view pattern, ValueId id, ValueId beside);
  bool matches_node(std::string_view op_name, std::string_view arguments, ValueId id);

  const Producers& producers_;
  std::vector<std::string_view> names_;
  ValueIds values_;
  bool is_found_;
};

// The constant bounds of a Relu or a Clip on float32.
std::optional<std::array<float, 2>> bounds_of(const Graph& graph, const Node& node);

bool is_integer_product(const Node& node);
// An integer product, or one by weights in blocks.
bool is_quantized_product(const Node& node);

bool keeps_last_axis(const Node& transpose);

// The row of a product that takes an epilogue and folded transposes.
const Operator* fused_form(const Graph& graph, const Operator* op);

// Drops the nodes that have been moved elsewhere, and left without an operator.
void drop_moved_nodes(Subgraph& block);

}  // namespace fourlane
