// The one graph type that every stage works on.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "base/outline.h"
#include "base/port.h"
#include "base/tensor.h"
#include "graph/attributes.h"

namespace fourlane {

struct Operator;
class Registry;

// A position in Graph::values.
using ValueId = uint32_t;
using ValueIds = std::vector<ValueId>;
// An optional input or output that is left out.
inline constexpr ValueId no_value = UINT32_MAX;
inline constexpr int unknown_rank = -1;

// Subgraphs and functions nest no deeper than this, which bounds the only recursion over a graph.
inline constexpr size_t max_nesting = 32;

struct Value {
  // For a container, that of the tensors inside.
  DataType type = DataType::unknown;
  int rank = unknown_rank;
  // At run time a container is one flat tensor: see ops/control/containers.cpp and maps.cpp.
  Container container = Container::none;
  DataType key_type = DataType::unknown;
  Tensor constant;
  // Stands for a tensor whose axis 1 has been moved to the end.
  bool channels_last = false;
  // Has its logical shape, but its elements are laid out for one kernel.
  bool packed = false;
};

inline bool has_strings(const Value& value) {
  return value.type == DataType::string || value.key_type == DataType::string;
}

// The node of the user's model that a node came from. Errors speak of this one.
struct Origin {
  std::string op_type;
  std::string name;

  // Such as `Conv node "stem"`.
  std::string describe() const;
};

struct Node;

// Nodes in an order that they can run in. They may read any value of an enclosing subgraph.
struct Subgraph {
  // Only the body of a loop has any.
  ValueIds inputs;
  std::vector<Node> nodes;
  ValueIds outputs;
};

struct Node {
  const Operator* op = nullptr;
  Origin origin;
  ValueIds inputs;
  ValueIds outputs;
  Attributes attributes;
  std::vector<Subgraph> subgraphs;
  // Its data is channels-last, while its axes still count as they do channels-first.
  bool channels_last = false;
  // It is placed on the second device, so the rewrites for the CPU leave it alone.
  bool on_device = false;

  Node();
  Node(const Node&);
  Node(Node&&) noexcept;
  Node& operator=(const Node&);
  Node& operator=(Node&&) noexcept;
  ~Node();

  ValueId input(size_t i) const;
  ValueId output(size_t i = 0) const;
  void set_input(size_t i, ValueId value);
  bool is(std::string_view op_name) const;
};

struct GraphInput {
  Port port;
  ValueId value = no_value;
  Tensor default_value;
  // A trainer's weights: every run reads the default as it is by then. These inputs come last.
  bool is_live = false;
};

// A value of the outermost subgraph, as a file or a caller names it.
struct NamedValue {
  std::string name;
  ValueId value = no_value;
  // A constant that trains unless the caller chooses others.
  bool is_parameter = false;
};

struct Graph {
  const Registry* registry = nullptr;
  // A deque, so that a reference to a value outlives the addition of others.
  std::deque<Value> values;
  Subgraph body;
  std::vector<GraphInput> inputs;
  // One for each of body.outputs.
  std::vector<Port> outputs;
  std::vector<MetadataEntry> metadata;
  // The operators for which it has needed the full engine so far, even in nodes that are gone.
  std::vector<std::string> full_operators;
  // Whether a plan may choose kernels that add up in another order than the plain ones do.
  bool may_regroup = false;

  // Adds to that list. In the lite engine, it throws `unsupported` instead.
  void require_full(std::string_view op_name);
  // The operator of this name, which full must have, for a new node. It requires its engine.
  const Operator* use_operator(std::string_view name);
  ValueId add_value(DataType type = DataType::unknown, int rank = unknown_rank);
  ValueId add_constant(const Tensor& tensor);
  // Empty unless `id` is a constant.
  const Tensor& constant(ValueId id) const;
};

// Calls visit(id) for each value that the node reads, in its subgraphs too.
template <class Visit>
void for_each_read(const Node& node, Visit&& visit) {
  for (const ValueId id : node.inputs) {
    if (id != no_value) visit(id);
  }
  for (const Subgraph& subgraph : node.subgraphs) {
    for (const Node& inner : subgraph.nodes) for_each_read(inner, visit);
    for (const ValueId id : subgraph.outputs) visit(id);
  }
}

// The memory of all constants, and of the default values of inputs.
uint64_t constant_bytes(const Graph& graph);

bool has_strings(const Graph& graph);

// How often each value is read. Being an output of the graph counts as a read.
std::vector<uint32_t> count_reads(const Graph& graph);

}  // namespace fourlane
