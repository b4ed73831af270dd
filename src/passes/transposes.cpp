// MatMul(Transpose(a), Transpose(b)) becomes one product, which reads a and b through strides.
#include "passes/passes.h"
#include "passes/queries.h"
#include "passes/rewriter.h"

namespace fourlane {
namespace {

// The Transpose before factor `i`, if the product gains by reading through it.
const Node* foldable_transpose(const Rewriter& r, const Node& product, size_t i) {
  const Node* const transpose = r.single_use_producer(product.inputs[i], "Transpose");
  if (transpose == nullptr || r.constant(transpose->inputs[0]) ||
      transpose->attributes.integers("perm").empty())
    return nullptr;
  // The second factor is packed anyway, from any strides. The first needs each row in one piece.
  // Against constant weights, it is better dense: that makes one large product of many small ones.
  if (i == 0 && (!keeps_last_axis(*transpose) || r.constant(product.inputs[1]))) return nullptr;
  return transpose;
}

bool fold(Rewriter& r, const Node& node) {
  if (!node.op->has(Trait::takes_transposes) || r.type(node.output()) != DataType::float32)
    return false;
  Node product = node;
  for (size_t i = 0; i < 2; ++i) {
    const Node* const transpose = foldable_transpose(r, node, i);
    if (transpose == nullptr) continue;
    product.inputs[i] = transpose->inputs[0];
    product.attributes.set_integers(i == 0 ? "a_order" : "b_order",
                                    transpose->attributes.integers("perm"));
  }
  if (product.inputs == node.inputs) return false;
  r.add(std::move(product), node.op->fused_form);
  return true;
}

}  // namespace

void fold_transposes(Graph& graph) { Rewriter::run(graph, fold); }

}  // namespace fourlane
