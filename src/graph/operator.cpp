#include "graph/operator.h"

#include <algorithm>

#include "base/fail.h"

namespace fourlane {

const Value& Inference::input(size_t i) const { return value(node_.inputs[i]); }

const Tensor& Inference::constant(size_t i) const { return graph_.constant(node_.input(i)); }

int Inference::constant_length(size_t i) const {
  const Tensor& constant = graph_.constant(node_.input(i));
  if (!constant || constant.shape().elements() > max_rank) return -1;
  return static_cast<int>(constant.shape().elements());
}

void Inference::set_rank(int rank, size_t output) {
  const ValueId id = node_.output(output);
  const bool possible = rank >= 0 && rank <= static_cast<int>(max_rank);
  if (id != no_value) graph_.values[id].rank = possible ? rank : unknown_rank;
}

void Inference::set_type(DataType type, size_t output, Container container, DataType key_type) {
  const ValueId id = node_.output(output);
  if (id == no_value) return;
  graph_.values[id].type = type;
  graph_.values[id].container = container;
  graph_.values[id].key_type = key_type;
}

void check_type(DataType type, TypeSet accepted) {
  if (type != DataType::unknown && (only(type) & accepted) == 0) {
    fail(ErrorCode::unsupported, "type {}", type);
  }
}

void same_rank(Inference& inference) {
  for (size_t i = 0; i < inference.node().outputs.size(); ++i) {
    inference.set_rank(inference.input(0).rank, i);
  }
}

void broadcast_rank(Inference& inference) {
  int rank = 0;
  for (const ValueId id : inference.node().inputs) {
    if (id == no_value) continue;
    if (inference.value(id).rank == unknown_rank) return;
    rank = std::max(rank, inference.value(id).rank);
  }
  inference.set_rank(rank);
}

void Registry::add(std::span<const Operator> family) {
  for (const Operator& op : family) operators_.push_back(&op);
}

const Operator* Registry::find(std::string_view name) const {
  if (name.empty()) return nullptr;
  for (const Operator* op : operators_) {
    if (op->name[0] == name[0] && op->name == name) return op;
  }
  return nullptr;
}

}  // namespace fourlane
