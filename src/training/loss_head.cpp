#include "training/loss_head.h"

#include <algorithm>

namespace fourlane {
namespace {

// With fewer, the scores take no more memory than the other activations.
constexpr int64_t least_classes = 8192;

class HeadFinder {
 public:
  HeadFinder(const Graph& graph, const std::vector<DeclaredShape>& shapes, int64_t classes)
      : graph_(graph),
        shapes_(shapes),
        classes_(classes),
        reads_(count_reads(graph)),
        roles_(reads_.size()) {
    for (const Node& node : graph.body.nodes) {
      if (node.is("Shape") && class_axis(node.inputs[0]) == 1) --reads_[node.inputs[0]];
    }
  }

  // Walks back from the loss. A value of scores counts as a view until its node is met.
  LossHead find(size_t position) {
    const Node& loss = graph_.body.nodes[position];
    const bool gives_more = loss.output(1) != no_value && reads_[loss.output(1)] > 0;
    if (gives_more || class_axis(loss.inputs[0]) == 0 || !follow(loss.inputs[0])) return {};
    while (position-- > 0) {
      const Node& node = graph_.body.nodes[position];
      if (node.output() == no_value) continue;
      HeadRole& role = roles_[node.output()];
      if (role == HeadRole::view) {
        --unmet_;
        role = role_of(node);
        if (role == HeadRole::none) return {};
      } else if (role == HeadRole::weights) {
        if (is_among("Cast DequantizeLinear Transpose", node.op->name)) {
          roles_[node.inputs[0]] = HeadRole::weights;
        } else if (!node.is("Mul") || !is_shared(node.output(), 1)) {
          role = HeadRole::none;
        }
      }
    }
    if (unmet_ > 0) return {};
    return LossHead{classes_, std::move(roles_)};
  }

 private:
  int rank(ValueId id) const { return graph_.values[id].rank; }

  // Counted from the end, where the last is 1. It is 0 unless just one axis is known to have the
  // size of the classes.
  int64_t class_axis(ValueId id) const {
    // An earlier rewrite has added values.
    if (id >= shapes_.size()) return 0;
    const DeclaredShape& shape = shapes_[id];
    if (!shape) return 0;
    int64_t found = 0;
    int64_t axis = std::ssize(*shape);
    for (const Dimension& dimension : *shape) {
      if (dimension.size == classes_) found = found == 0 ? axis : -1;
      --axis;
    }
    return std::max<int64_t>(found, 0);
  }

  // Whether `id` is the same for all positions, as a scale or a bias is.
  bool is_shared(ValueId id, int64_t classes_at) const {
    const DeclaredShape& shape = shapes_[id];
    if (!shape) return false;
    int64_t axis = std::ssize(*shape);
    for (const Dimension& dimension : *shape) {
      if (dimension.size != 1 && (dimension.size != classes_ || axis != classes_at)) return false;
      --axis;
    }
    return true;
  }

  bool follow(ValueId scores) {
    ++unmet_;
    roles_[scores] = HeadRole::view;
    return reads_[scores] == 1;
  }

  // A quantized input must have one zero point for all of its rows.
  bool is_product(const Node& node) const {
    return is_among("fourlane.BlockMatMul fourlane.TwoBitMatMul com.microsoft.MatMulBnb4",
                    node.op->name) ||
           (is_among("MatMul MatMulInteger", node.op->name) && rank(node.inputs[1]) == 2 &&
            (node.input(2) == no_value || is_shared(node.inputs[2], 0)));
  }

  HeadRole role_of(const Node& node) {
    const std::string_view name = node.op->name;
    const ValueId x = node.input(0);
    const int64_t axis = class_axis(node.output());
    if (x == no_value) return HeadRole::none;
    if (is_product(node)) {
      roles_[node.inputs[1]] = HeadRole::weights;
      return axis == 1 ? HeadRole::product : HeadRole::none;
    }
    const int64_t from = class_axis(x);
    const int64_t named = node.attributes.integer("axis", node.is("Gather") ? 0 : -1);
    const bool names_classes = from == (named < 0 ? -named : rank(x) - named);
    const bool stays_last = axis == 1 && from == 1;
    if (node.op->has(Trait::unary | Trait::binary) || is_among("Cast fourlane.NoLarger", name) ||
        (is_among("QuantizeLinear DequantizeLinear", name) && rank(node.inputs[1]) == 0) ||
        (node.op->has(Trait::softmax) && names_classes &&
         (stays_last || node.attributes.integer("flatten") == 0))) {
      const size_t before = unmet_;
      for (const ValueId id : node.inputs) {
        if (id == no_value) continue;
        if (is_shared(id, axis)) {
          if (rank(id) <= 1) roles_[id] = HeadRole::weights;
        } else if (class_axis(id) != axis || rank(id) != rank(node.output()) || !follow(id)) {
          return HeadRole::none;
        }
      }
      return unmet_ > before ? HeadRole::arithmetic : HeadRole::none;
    }
    const bool keeps_rows =
        node.is("Transpose") || (node.is("Gather") && !names_classes) ||
        (node.is("Slice") && axis == from && goes_forward(node.input(4))) ||
        (stays_last && (is_among("Flatten Reshape Unsqueeze", name) ||
                        (node.is("Squeeze") && node.input(1) != no_value) ||
                        (node.is("GatherND") && rank(node.inputs[1]) != unknown_rank &&
                         rank(node.inputs[1]) <= rank(node.output()))));
    return keeps_rows && from > 0 && rank(x) >= from && follow(x) ? HeadRole::view : HeadRole::none;
  }

  bool goes_forward(ValueId steps) const {
    const Tensor& list = graph_.constant(steps);
    return steps == no_value ||
           (list.type() == DataType::int64 &&
            std::ranges::all_of(list.elements<int64_t>(), [](int64_t step) { return step > 0; }));
  }

  const Graph& graph_;
  const std::vector<DeclaredShape>& shapes_;
  const int64_t classes_;
  // Without the Shape nodes of values whose last axis has the classes.
  std::vector<uint32_t> reads_;
  std::vector<HeadRole> roles_;
  // The values of scores whose nodes are yet to be met.
  size_t unmet_ = 0;
};

}  // namespace

LossHead find_loss_head(const Graph& graph, const std::vector<DeclaredShape>& shapes,
                        size_t position) {
  const Node& node = graph.body.nodes[position];
  if (node.op->primitive != Primitive::loss || node.inputs[0] >= shapes.size()) return {};
  const DeclaredShape& shape = shapes[node.inputs[0]];
  const int64_t classes = shape && shape->size() >= 2 ? (*shape)[1].size.value_or(0) : 0;
  if (classes < least_classes) return {};
  return HeadFinder(graph, shapes, classes).find(position);
}

}  // namespace fourlane
