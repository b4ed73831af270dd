#include "passes/pattern.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace fourlane {
namespace {

// Removes and returns the text up to the first `separator` outside any brackets.
std::string_view take_part(std::string_view& text, char separator) {
  size_t end = 0;
  for (int depth = 0; end < text.size() && (depth > 0 || text[end] != separator); ++end) {
    if (text[end] == '(' || text[end] == '{') ++depth;
    if (text[end] == ')' || text[end] == '}') --depth;
  }
  std::string_view part = text.substr(0, end);
  text.remove_prefix(std::min(text.size(), end + 1));
  while (part.starts_with(' ')) part.remove_prefix(1);
  while (part.ends_with(' ')) part.remove_suffix(1);
  return part;
}

bool is_close(float value, std::string_view digits) {
  double number = 0;
  double unit = 0;
  for (const char digit : digits) {
    unit = digit == '.' ? 1 : unit * 10;
    if (digit != '.') number = number * 10 + (digit - '0');
  }
  number /= std::max(unit, 1.0);
  return std::fabs(value - number) <= (unit != 0 ? 1e-5 * number : 0);
}

}  // namespace

void Producers::enter(Subgraph& block) {
  for (const ValueId id : produced_) nodes_[id] = nullptr;
  produced_.clear();
  for (Node& node : block.nodes) {
    if (node.outputs.size() != 1 || node.output() >= nodes_.size()) continue;
    nodes_[node.output()] = &node;
    produced_.push_back(node.output());
  }
}

Node* Producers::find(ValueId id, std::string_view op_name) const {
  Node* const node = id < nodes_.size() ? nodes_[id] : nullptr;
  return node != nullptr && node->is(op_name) ? node : nullptr;
}

std::optional<float> scalar_beside(const Graph& graph, ValueId id, ValueId beside, int least_rank) {
  const Tensor& constant = graph.constant(id);
  if (constant.type() != DataType::float32 || constant.shape().elements() != 1 ||
      static_cast<int>(constant.shape().rank()) > std::max(least_rank, graph.values[beside].rank)) {
    return std::nullopt;
  }
  return constant.elements<float>()[0];
}

Scaling scaling_of(const Graph& graph, const Node* node, int least_rank) {
  if (node == nullptr) return {};
  for (size_t side = 0; side < (node->is("Mul") ? 2u : 1u); ++side) {
    const ValueId operand = node->inputs[side];
    if (const std::optional<float> factor =
            scalar_beside(graph, node->inputs[1 - side], operand, least_rank)) {
      return {operand, node->is("Mul") ? *factor : 1 / *factor};
    }
  }
  return {};
}

Match::Match(const Producers& producers, std::string_view pattern, ValueId root)
    : producers_(producers), is_found_(matches(pattern, root, root)) {}

ValueId Match::operator[](std::string_view name) const {
  const auto found = std::find(names_.begin(), names_.end(), name);
  return found != names_.end() ? values_[found - names_.begin()] : no_value;
}

// A match that fails leaves no names behind.
bool Match::matches(std::string_view pattern, ValueId id, ValueId beside) {
  if (id == no_value) return false;
  if (pattern[0] == '{') {
    for (pattern = pattern.substr(1, pattern.size() - 2); !pattern.empty();) {
      if (matches(take_part(pattern, '|'), id, beside)) return true;
    }
    return false;
  }
  if (pattern[0] <= '9') {
    const std::optional<float> value = scalar_beside(producers_.graph(), id, beside);
    return value && is_close(*value, pattern);
  }
  if (pattern[0] <= 'Z') {
    const size_t open = pattern.find('(');
    return matches_node(pattern.substr(0, open),
                        pattern.substr(open + 1, pattern.size() - open - 2), id);
  }
  const std::string_view name = take_part(pattern, ':');
  if ((*this)[name] != no_value) return (*this)[name] == id;
  if (!pattern.empty() && !matches(pattern, id, beside)) return false;
  names_.push_back(name);
  values_.push_back(id);
  return true;
}

bool Match::matches_node(std::string_view op_name, std::string_view arguments, ValueId id) {
  if (op_name == "Scale") {
    const Node* const product = producers_.find(id, "Mul");
    const Scaling scaling =
        scaling_of(producers_.graph(), product != nullptr ? product : producers_.find(id, "Div"));
    const std::string_view operand = take_part(arguments, ',');
    return is_close(scaling.factor, take_part(arguments, ',')) &&
           matches(operand, scaling.operand, id);
  }
  const Node* const node = producers_.find(id, op_name);
  if (node == nullptr) return false;
  const size_t known = names_.size();
  const size_t count = node->inputs.size();
  for (size_t turn = 0; turn < (op_name == "Add" || op_name == "Mul" ? 2u : 1u); ++turn) {
    std::string_view rest = arguments;
    size_t i = 0;
    while (i < count && !rest.empty() &&
           matches(take_part(rest, ','), node->inputs[i ^ turn],
                   node->inputs[i == 0 && count > 1 ? turn ^ 1 : turn]))
      ++i;
    if (i == count && rest.empty()) return true;
    names_.resize(known);
    values_.resize(known);
  }
  return false;
}

std::optional<std::array<float, 2>> bounds_of(const Graph& graph, const Node& node) {
  if (!node.is("Relu") && !node.is("Clip")) return std::nullopt;
  constexpr float infinity = std::numeric_limits<float>::infinity();
  std::array bounds{node.is("Relu") ? 0 : -infinity, infinity};
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == no_value) continue;
    const Tensor& bound = graph.constant(node.inputs[i]);
    if (!bound || bound.shape().elements() != 1) return std::nullopt;
    bounds[i - 1] = bound.elements<float>()[0];
    if (std::isnan(bounds[i - 1])) return std::nullopt;
  }
  return bounds;
}

bool is_integer_product(const Node& node) {
  return node.is("fourlane.IntegerMatMul") || node.is("fourlane.IntegerConv") ||
         node.is("fourlane.IntegerWinograd");
}

bool is_quantized_product(const Node& node) {
  return is_integer_product(node) || node.is("fourlane.BlockMatMul");
}

bool keeps_last_axis(const Node& transpose) {
  const Integers& order = transpose.attributes.integers("perm");
  return !order.empty() && order.back() + 1 == std::ssize(order);
}

const Operator* fused_form(const Graph& graph, const Operator* op) {
  if (std::string_view(op->name).starts_with(Registry::internal_prefix)) return op;
  return graph.registry->find(std::string(Registry::internal_prefix) + op->name);
}

void drop_moved_nodes(Subgraph& block) {
  std::erase_if(block.nodes, [](const Node& node) { return node.op == nullptr; });
}

}  // namespace fourlane
