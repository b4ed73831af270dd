// A product becomes y = clamp(x W + bias + residual), by absorbing the only reader of its output,
// one node at a time and in that order. A factor for each column goes into W and the bias.
#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/product_inputs.h"
#include "passes/passes.h"
#include "passes/queries.h"
#include "passes/rewriter.h"

namespace fourlane {
namespace {

// The columns of a product's result, which for a convolution are its channels.
struct Columns {
  // It is 0 unless the weights and the bias are constant, or will be once folded.
  size_t count = 0;
  // How many axes of the weights follow the one that runs along the columns.
  size_t later_axes = 0;
};

// A convolution's columns must be its last axis.
bool takes_epilogue(const Rewriter& r, const Node& node) {
  return node.op->has(Trait::takes_epilogue) && r.type(node.output()) == DataType::float32 &&
         (node.op->layout != Layout::spatial || node.channels_last);
}

Columns columns_of(const Rewriter& r, const Node& product) {
  const Shape& shape = r.constant(product.inputs[weights]).shape();
  const bool is_transposed = product.op->has(Trait::transposed_weights);
  if (shape.rank() < 2 || (is_transposed && product.attributes.integer("group", 1) != 1)) return {};
  const size_t axis = product.op->layout != Layout::spatial ? shape.rank() - 1
                      : is_transposed                       ? 1
                                                            : 0;
  // Weights that are quantized in blocks have a shape of their own, and "N" counts their columns.
  const size_t count =
      checked_size(product.attributes.integer("N", static_cast<int64_t>(shape[axis])));
  if (product.input(bias) != no_value && r.constant(product.inputs[bias]).shape() != Shape{count})
    return {};
  return {count, shape.rank() - 1 - axis};
}

// Whether `id` is a constant with one value, or one for each column, that leaves the product's
// shape as it is.
bool is_per_column(const Rewriter& r, ValueId id, const Node& product, Columns columns) {
  const Shape& shape = r.constant(id).shape();
  if (!r.constant(id) || columns.count == 0 ||
      static_cast<int>(shape.rank()) > std::max(1, r.rank(product.output())))
    return false;
  return shape.elements() == 1 ||
         (shape.elements() == columns.count && shape.back() == columns.count);
}

// Such a constant as a list with a value for each column.
ValueId as_list(Builder& g, ValueId id, Columns columns) {
  const ValueId flat = g.op("Reshape", {id, g.integers({-1})});
  return g.op("Expand", {flat, g.integers({static_cast<int64_t>(columns.count)})});
}

bool absorb_clamp(const Rewriter& r, Node& product, const Node& clamp) {
  const std::optional<Bounds> bounds = clamp_bounds(r.graph(), clamp);
  if (bounds) product.attributes.set_real("low", bounds->low).set_real("high", bounds->high);
  return bounds.has_value();
}

void absorb_term(Rewriter& r, Node& product, Columns columns, ValueId term) {
  if (!is_per_column(r, term, product, columns)) return product.set_input(residual, term);
  ValueId sum = as_list(r.builder(), term, columns);
  if (product.input(bias) != no_value) sum = r.builder().op("Add", {product.inputs[bias], sum});
  product.set_input(bias, sum);
}

bool absorb_factor(Rewriter& r, Node& product, Columns columns, ValueId factor) {
  // Weights that are shared would have to be copied, and half floats to be widened.
  if (!is_per_column(r, factor, product, columns) || product.op->has(Trait::quantized_weights) ||
      r.reads(product.inputs[weights]) > 1 || is_half(r.type(product.inputs[weights])))
    return false;
  // The factor goes inside the sums, where 0 or infinity would change which of them are NaN.
  for (const float value : r.constant(factor).elements<float>()) {
    if (!std::isfinite(value) || value == 0) return false;
  }
  Builder& g = r.builder();
  Integers along_columns(1 + columns.later_axes, 1);
  along_columns[0] = -1;
  product.inputs[weights] =
      g.op("Mul", {product.inputs[weights], g.op("Reshape", {factor, g.integers(along_columns)})});
  if (product.input(bias) != no_value)
    product.inputs[bias] = g.op("Mul", {product.inputs[bias], as_list(g, factor, columns)});
  return true;
}

// Tries to make `reader`, which reads the product as its input `side`, part of it.
bool absorb(Rewriter& r, Node& product, Columns columns, const Node& reader, size_t side) {
  // The weights may already prove this check.
  if (reader.is("fourlane.NoLarger"))
    return side == 0 && is_per_column(r, reader.inputs[1], product, columns);
  if (product.attributes.find("low") != nullptr) return false;
  if (reader.op->has(Trait::clamps)) return side == 0 && absorb_clamp(r, product, reader);
  // A bias may still go before the residual. An adapter of zeros then leaves every bit as it was.
  const bool is_bias =
      reader.is("Add") && is_per_column(r, reader.inputs[1 - side], product, columns);
  if (product.input(residual) != no_value && !is_bias) return false;
  if (reader.is("Mul")) return absorb_factor(r, product, columns, reader.inputs[1 - side]);
  if (!reader.is("Add")) return false;
  absorb_term(r, product, columns, reader.inputs[1 - side]);
  return true;
}

}  // namespace

void fuse_epilogues(Graph& graph) {
  // For each product's result. They are noted when the product is first met, since weights that
  // have absorbed a factor are no constant until they are folded.
  std::vector<Columns> columns(graph.values.size());
  Rewriter::run(graph, [&](Rewriter& r, const Node& node) {
    if (takes_epilogue(r, node)) columns[node.output()] = columns_of(r, node);
    for (size_t side = 0; side < 2; ++side) {
      const ValueId y = node.input(side);
      const Node* const producer = r.single_use_producer(y);
      if (producer == nullptr || !takes_epilogue(r, *producer)) continue;
      Node product = *producer;
      r.builder().set_origin(product.origin);
      if (!absorb(r, product, columns[y], node, side)) continue;
      product.outputs = node.outputs;
      columns[node.output()] = columns[y];
      r.add(std::move(product), producer->op->fused_form);
      return true;
    }
    return false;
  });
}

}  // namespace fourlane
