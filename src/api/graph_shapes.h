// What a GraphBuilder knows of each value's shape before any run.
#pragma once

#include "plan/shape_probe.h"

namespace fourlane {

// Most shapes come from probing one node at a time: see plan/shape_probe.h. But a node such as
// Reshape reads its result's shape from a list, which other nodes may compute, as in
// Reshape(y, Concat(Shape(a, end=1), [10])). So the elements of small tensors are followed too.
class ShapeInference {
 public:
  // `names` tells the constants that a trainer may change, whose elements cannot be relied on.
  ShapeInference(Graph& graph, const std::vector<NamedValue>& names,
                 std::vector<DeclaredShape>& shapes)
      : graph_(graph), names_(names), shapes_(shapes) {}

  // Gives shapes to the values that are new since the last call, of which the nodes from
  // `first_node` on compute some. A node whose inputs cannot fit throws if `is_strict`, and is
  // otherwise left for a run to refuse.
  void update(size_t first_node, bool is_strict = true);

 private:
  void infer(const Node& node);
  void apply_listed_shape(const Node& node);
  void keep_unlisted_axes(const Node& node);
  void compute_elements(Node node);
  bool may_train(ValueId id) const;
  Tensor list_of(const std::vector<Dimension>& shape);
  Dimension listed_size(const Tensor& list, size_t i) const;

  Graph& graph_;
  const std::vector<NamedValue>& names_;
  std::vector<DeclaredShape>& shapes_;
  // For each value: its elements, or an empty tensor where they are not known. In an int64 tensor,
  // a placeholder may stand for a free size.
  std::vector<Tensor> elements_;
  // For each placeholder: the name of its free size, if that has one.
  std::vector<std::string> free_names_;
};

}  // namespace fourlane
