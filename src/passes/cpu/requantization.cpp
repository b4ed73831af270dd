// QuantizeLinear(integer product) becomes a product that rounds its own sums to 8 bits, so that
// the floats between are never stored.
#include <algorithm>
#include <cmath>

#include "graph/product_inputs.h"
#include "passes/cpu/passes.h"
#include "passes/quantization.h"
#include "passes/rewriter.h"

namespace fourlane {
namespace {

// The kernel adds a residual, and applies the activations in a subgraph, only to a float result.
bool can_requantize(const Node& product) {
  return product.op->has(Trait::integer_product) && !product.on_device &&
         product.input(residual) == no_value && product.subgraphs.empty();
}

// NaN has no quantized value, and the kernel does not look for it.
bool stays_finite(const Rewriter& r, ValueId id, float scale) {
  const auto is_finite = [&](float value) { return std::isfinite(value / scale); };
  return id == no_value ||
         (r.constant(id) && std::ranges::all_of(r.constant(id).elements<float>(), is_finite));
}

bool fuse(Rewriter& r, const Node& node) {
  const std::optional<Quantization> to = quantizes_to(r.graph(), node);
  if (!to || node.on_device) return false;
  const Node* const producer = r.single_use_producer(node.inputs[0]);
  if (producer == nullptr || !can_requantize(*producer) ||
      !stays_finite(r, producer->input(scales), to->scale) ||
      !stays_finite(r, producer->input(bias), to->scale))
    return false;

  // The whole epilogue then counts in steps of the result's scale.
  Builder& g = r.builder();
  Node product = *producer;
  for (const ProductInput i : {scales, bias}) {
    if (product.input(i) != no_value)
      product.inputs[i] = g.op("Div", {product.inputs[i], to->scale_value(g)});
  }
  for (const char* bound : {"low", "high"}) {
    if (product.attributes.find(bound) != nullptr)
      product.attributes.set_real(bound, product.attributes.real(bound, 0) / to->scale);
  }
  product.attributes.set_integer("zero_point", to->zero_point);
  product.outputs = node.outputs;
  r.add(std::move(product));
  return true;
}

}  // namespace

void fuse_requantization(Graph& graph) { Rewriter::run(graph, fuse); }

}  // namespace fourlane
