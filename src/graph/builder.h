#pragma once

#include <initializer_list>

#include "graph/graph.h"

namespace fourlane {

// Appends nodes to a subgraph, each checked against its operator's row.
class Builder {
 public:
  Builder(Graph& graph, Subgraph& subgraph) : graph_(graph), subgraph_(subgraph) {}

  Graph& graph() const { return graph_; }
  const Value& value(ValueId id) const;

  // Given to the nodes that follow.
  void set_origin(const Origin& origin) { origin_ = origin; }
  const Origin& origin() const { return origin_; }

  // Appends `node`, whose outputs are values without a producer, and sets their types and ranks.
  // An input of unknown type passes every check, and its results are of unknown type.
  void add(Node node);

  // Appends a node with one output, `result` or else a new value, and returns that.
  ValueId op(std::string_view name, std::initializer_list<ValueId> inputs);
  ValueId op(std::string_view name, std::initializer_list<ValueId> inputs,
             const Attributes& attributes, ValueId result = no_value);

  ValueId cast(ValueId x, DataType to, ValueId result = no_value);
  ValueId transpose(ValueId x, const Integers& permutation, ValueId result = no_value);

  // Constants: an int64 list, an int64 scalar, and a scalar of any type.
  ValueId integers(const Integers& list);
  ValueId integer(int64_t number);
  ValueId real(float number, DataType type = DataType::float32);

 private:
  DataType check_inputs(const Node& node) const;
  void add_in_float32(Node node, DataType half);

  Graph& graph_;
  Subgraph& subgraph_;
  Origin origin_;
};

}  // namespace fourlane
