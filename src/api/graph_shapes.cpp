#include "api/graph_shapes.h"

#include <algorithm>

#include "kernels/kernels.h"
#include "runtime/fold.h"

namespace fourlane {
namespace {

// Larger tensors are data, and not lists of sizes, axes or pads.
constexpr size_t most_followed_elements = 64;

// Placeholders count up from here. No valid size, axis or index lies anywhere near.
constexpr int64_t first_placeholder = INT64_MIN / 2;

bool is_placeholder(int64_t element) {
  return element >= first_placeholder && element < first_placeholder + INT32_MAX;
}

bool has_placeholder(const Tensor& tensor) {
  return tensor.type() == DataType::int64 &&
         std::ranges::any_of(tensor.elements<int64_t>(), is_placeholder);
}

bool is_small(const Tensor& tensor) {
  return tensor && tensor.shape().elements() <= most_followed_elements;
}

// Whether the node only copies the elements of input `i`, whatever their values.
bool only_copies(const Node& node, size_t i) {
  return node.op->has(Trait::concatenates) ||
         (i == 0 && node.op->has(Trait::rearranges | Trait::selects));
}

Tensor list_with(int64_t element) { return Tensor({DataType::int64, {1}, &element}); }

// What is certain of the size that two broadcast to.
Dimension broadcast(const Dimension& a, const Dimension& b) {
  if (a.size == 1) return b;
  if (b.size == 1 || a.size) return a;
  return b.size || a.name == b.name ? b : Dimension();
}

const kernels::KernelSet& any_kernels() { return *kernels::supported_sets()[0]; }

}  // namespace

void ShapeInference::update(size_t first_node, bool is_strict) {
  const size_t first_value = shapes_.size();
  shapes_.resize(graph_.values.size());
  for (size_t id = first_value; id < shapes_.size(); ++id) {
    const Tensor& constant = graph_.values[id].constant;
    elements_.push_back(constant);
    if (constant) shapes_[id].emplace(constant.shape().begin(), constant.shape().end());
  }
  for (const GraphInput& input : graph_.inputs) {
    if (input.value >= first_value) shapes_[input.value] = input.port.shape;
  }
  for (size_t i = first_node; i < graph_.body.nodes.size(); ++i) {
    try {
      infer(graph_.body.nodes[i]);
    } catch (const Error&) {
      if (is_strict) throw;
    }
  }
}

void ShapeInference::infer(const Node& node) {
  std::vector<Tensor> known_inputs;
  for (const ValueId id : node.inputs) {
    const bool is_known =
        id != no_value && (graph_.constant(id) || !has_placeholder(elements_[id]));
    known_inputs.push_back(is_known ? elements_[id] : Tensor());
  }
  probe_shapes(graph_, any_kernels(), node, known_inputs, shapes_);
  // What the probe finds for a container is the size of its flat tensor.
  for (const ValueId id : node.outputs) {
    if (id != no_value && graph_.values[id].container != Container::none) shapes_[id].reset();
  }
  if (node.op->has(Trait::takes_shape) || node.is("fourlane.Random")) apply_listed_shape(node);
  if (is_among("Pad Resize Slice", node.op->name)) keep_unlisted_axes(node);
  if (node.is("ai.fourlane.SequencePoolGrad")) {
    // The offsets decide only the number of rows.
    const DeclaredShape& dy = shapes_[node.inputs[0]];
    DeclaredShape& dx = shapes_[node.output()];
    for (size_t axis = 1; dy && dx && axis < std::min(dy->size(), dx->size()); ++axis)
      (*dx)[axis] = (*dy)[axis];
  }
  compute_elements(node);
}

// Fills in the sizes that the probe has left open, from the list in the node's last input.
void ShapeInference::apply_listed_shape(const Node& node) {
  const ValueId list = node.inputs.back();
  const DeclaredShape& list_shape = shapes_[list];
  if (!list_shape || list_shape->size() != 1) return;
  const int64_t length = (*list_shape)[0].size.value_or(-1);
  // Expand broadcasts its input with the list. For the others, that is as if from a scalar.
  const DeclaredShape from =
      node.is("Expand") ? shapes_[node.inputs[0]] : DeclaredShape(std::in_place);
  if (length < 0 || length > int64_t{max_rank} || !from) return;

  const auto count = static_cast<size_t>(length);
  const size_t rank = std::max(count, from->size());
  DeclaredShape& result = shapes_[node.output()];
  if (!result || result->size() != rank) result.emplace(rank);
  graph_.values[node.output()].rank = static_cast<int>(rank);
  for (size_t from_end = 1; from_end <= rank; ++from_end) {
    Dimension& size = (*result)[rank - from_end];
    if (size.size || !size.name.empty()) continue;
    size = broadcast(from_end <= from->size() ? (*from)[from->size() - from_end] : 1,
                     from_end <= count ? listed_size(elements_[list], count - from_end) : 1);
  }
}

// A Pad, Resize or Slice that lists its axes changes no other, even if only a run knows its sizes.
void ShapeInference::keep_unlisted_axes(const Node& node) {
  std::span<const int64_t> listed = node.attributes.integers("axes");
  if (const ValueId list = node.input(3);
      !node.is("Resize") && list != no_value && elements_[list].type() == DataType::int64)
    listed = elements_[list].elements<int64_t>();
  const DeclaredShape& from = shapes_[node.inputs[0]];
  DeclaredShape& result = shapes_[node.output()];
  if (listed.empty() || !from || !result) return;
  const int64_t rank = std::ssize(*from);
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (std::ranges::none_of(listed, [&](int64_t at) { return at == axis || at == axis - rank; }))
      (*result)[axis] = (*from)[axis];
  }
}

// Runs the node, in a graph of its own, if its inputs are small and known.
void ShapeInference::compute_elements(Node node) {
  std::vector<Tensor> inputs;
  if (node.is("Shape") || node.is("Size")) {
    // These are a slice and the product of the list of all sizes.
    const DeclaredShape& shape = shapes_[node.inputs[0]];
    if (!shape) return;
    inputs.push_back(list_of(*shape));
    const bool is_shape = node.is("Shape");
    node.op = graph_.use_operator(is_shape ? "Slice" : "ReduceProd");
    node.attributes.set_integer("keepdims", 0);
    if (is_shape) {
      inputs.push_back(list_with(node.attributes.integer("start", 0)));
      inputs.push_back(list_with(node.attributes.integer("end", max_rank)));
    }
  } else {
    for (const ValueId id : node.inputs) {
      if (id != no_value && (!is_small(elements_[id]) || may_train(id))) return;
      inputs.push_back(id != no_value ? elements_[id] : Tensor());
    }
  }
  if (!can_run_ahead(node) || node.op->has(Trait::only_for_training)) return;

  Graph alone;
  alone.registry = graph_.registry;
  node.inputs.clear();
  for (const Tensor& input : inputs) {
    if (has_placeholder(input) && !only_copies(node, node.inputs.size())) return;
    node.inputs.push_back(input ? alone.add_constant(input) : no_value);
  }
  const ValueIds outputs = node.outputs;
  for (ValueId& id : node.outputs) {
    if (id == no_value || graph_.values[id].container != Container::none) return;
    id = alone.add_value(graph_.values[id].type);
  }
  alone.body.outputs = node.outputs;
  alone.body.nodes.push_back(std::move(node));
  try {
    fold_constants(alone, any_kernels(), QuantizedWeights::expand);
  } catch (const Error&) {
    return;  // A run reports it, if an output needs this node.
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& result = alone.constant(alone.body.outputs[i]);
    if (is_small(result)) elements_[outputs[i]] = result;
  }
}

bool ShapeInference::may_train(ValueId id) const {
  return graph_.constant(id).type() == DataType::float32 &&
         std::ranges::any_of(names_, [&](const NamedValue& named) { return named.value == id; });
}

Tensor ShapeInference::list_of(const std::vector<Dimension>& shape) {
  Integers sizes;
  for (const Dimension& dimension : shape) {
    sizes.push_back(dimension.size.value_or(first_placeholder + std::ssize(free_names_)));
    if (!dimension.size) free_names_.push_back(dimension.name);
  }
  return Tensor({DataType::int64, {sizes.size()}, sizes.data()});
}

// Entries of 0 and -1 are left open, since Reshape gives them other meanings. A named size is taken
// not to be 0.
Dimension ShapeInference::listed_size(const Tensor& list, size_t i) const {
  Dimension found;
  if (list.type() != DataType::int64 || i >= list.shape().elements()) return found;
  const int64_t entry = list.elements<int64_t>()[i];
  if (entry > 0 && entry <= int64_t{max_elements}) {
    found.size = entry;
  } else if (is_placeholder(entry) && entry - first_placeholder < std::ssize(free_names_)) {
    found.name = free_names_[static_cast<size_t>(entry - first_placeholder)];
  }
  return found;
}

}  // namespace fourlane
