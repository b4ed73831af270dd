#include "graph/graph.h"

#include <algorithm>

#include "base/fail.h"
#include "graph/operator.h"

namespace fourlane {

std::string Origin::describe() const { return fill_in("{} node {}", {op_type, Quoted{name}}); }

// Out of line, since a copy of each in every caller costs kilobytes.
Node::Node() = default;
Node::Node(const Node&) = default;
Node::Node(Node&&) noexcept = default;
Node& Node::operator=(const Node&) = default;
Node& Node::operator=(Node&&) noexcept = default;
Node::~Node() = default;

ValueId Node::input(size_t i) const { return i < inputs.size() ? inputs[i] : no_value; }

ValueId Node::output(size_t i) const { return i < outputs.size() ? outputs[i] : no_value; }

void Node::set_input(size_t i, ValueId value) {
  while (inputs.size() <= i) inputs.push_back(no_value);
  inputs[i] = value;
}

bool Node::is(std::string_view op_name) const { return op != nullptr && op->name == op_name; }

void Graph::require_full(std::string_view op_name) {
  if (registry->engine() == Engine::lite)
    fail(ErrorCode::unsupported, "the {} of the full engine", op_name);
  if (std::ranges::count(full_operators, op_name) == 0) full_operators.emplace_back(op_name);
}

const Operator* Graph::use_operator(std::string_view name) {
  const Operator* const op = registry->find(name);
  if (op == nullptr || op->engine == Engine::full) require_full(name);
  return op;
}

ValueId Graph::add_value(DataType type, int rank) {
  Value& value = values.emplace_back();
  value.type = type;
  value.rank = rank;
  return static_cast<ValueId>(values.size() - 1);
}

ValueId Graph::add_constant(const Tensor& tensor) {
  const ValueId id = add_value(tensor.type(), static_cast<int>(tensor.shape().rank()));
  values[id].constant = tensor;
  return id;
}

const Tensor& Graph::constant(ValueId id) const {
  static const Tensor none;
  return id == no_value ? none : values[id].constant;
}

uint64_t constant_bytes(const Graph& graph) {
  uint64_t bytes = 0;
  for (const Value& value : graph.values)
    bytes += value.constant ? value.constant.buffer()->size() : 0;
  for (const GraphInput& input : graph.inputs)
    bytes += input.default_value ? input.default_value.buffer()->size() : 0;
  return bytes;
}

bool has_strings(const Graph& graph) {
  return std::ranges::any_of(graph.values, [](const Value& value) { return has_strings(value); });
}

std::vector<uint32_t> count_reads(const Graph& graph) {
  std::vector<uint32_t> reads(graph.values.size());
  for (const Node& node : graph.body.nodes) {
    for_each_read(node, [&](ValueId id) { ++reads[id]; });
  }
  for (const ValueId id : graph.body.outputs) ++reads[id];
  return reads;
}

}  // namespace fourlane
