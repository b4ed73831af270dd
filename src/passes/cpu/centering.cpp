// Unsigned weights that all lie within a signed byte of their one zero point become those
// differences, as weights of 7 bits do. The kernel then needs no sums of rows, and fewer of its
// pairs of products could saturate.
#include <utility>

#include "graph/product_inputs.h"
#include "passes/cpu/passes.h"
#include "passes/queries.h"
#include "passes/rewriter.h"

namespace fourlane {
namespace {

bool center(Rewriter& r, const Node& node) {
  if (!node.op->has(Trait::integer_product) || node.on_device) return false;
  const ValueId id = node.inputs[weights];
  const ValueId zero_id = node.input(weight_zero_points);
  // Weights that are shared would have to be copied.
  if (!r.constant(id) || r.type(id) != DataType::uint8 || r.graph().values[id].packed ||
      r.reads(id) > 1 || !is_single_constant(r.graph(), zero_id) || r.rank(zero_id) > 1)
    return false;
  const int zero = r.constant(zero_id).elements<uint8_t>()[0];
  for (const int weight : r.constant(id).elements<uint8_t>()) {
    if (!std::in_range<int8_t>(weight - zero)) return false;
  }
  Builder& g = r.builder();
  Node product = node;
  // Both the difference and the cast wrap around.
  product.inputs[weights] = g.cast(g.op("Sub", {id, zero_id}), DataType::int8);
  product.inputs[weight_zero_points] = no_value;
  r.add(std::move(product));
  return true;
}

}  // namespace

void center_weights(Graph& graph) { Rewriter::run(graph, center); }

}  // namespace fourlane
