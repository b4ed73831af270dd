// Transpose(operator(Transpose(x))), as move_channels_last leaves a lone convolution or pooling,
// becomes the operator itself. Once it knows the sizes, it either stays planar or makes the same
// two transposes. A lone ConvInteger with few outputs becomes such a Conv.
#include "graph/product_inputs.h"
#include "passes/cpu/passes.h"
#include "passes/passes.h"
#include "passes/rewriter.h"

namespace fourlane {
namespace {

bool may_be_planar(const Node& node) {
  const Primitive primitive = node.op->primitive;
  return !node.on_device && (primitive == Primitive::convolution ||
                             primitive == Primitive::pooling || node.is("fourlane.SumPool"));
}

// An 8-bit convolution that gives only its sums, and has too few outputs to fill a panel. float32
// holds those sums exactly.
bool is_thin_integer_convolution(const Rewriter& r, const Node& node) {
  constexpr int64_t most_outputs = 4;
  constexpr size_t most_terms = (1 << 24) / (255 * 255);
  if (!node.is("fourlane.IntegerConv") || node.on_device ||
      r.type(node.output()) != DataType::int32 || node.input(offsets) != no_value)
    return false;
  const Shape& filters = r.constant(node.inputs[weights]).shape();
  return filters.rank() > 2 && filters.elements(1, filters.rank()) <= most_terms &&
         (static_cast<int64_t>(filters[0]) - 1) / most_outputs <
             node.attributes.integer("group", 1);
}

// `values` in float32, less their zero points. Those run along the first of `rank` axes.
ValueId centered(Builder& g, ValueId values, ValueId zero_points, size_t rank) {
  values = g.cast(values, DataType::float32);
  if (zero_points == no_value) return values;
  Integers shape(rank, 1);
  shape[0] = -1;
  const ValueId zeros = g.cast(zero_points, DataType::float32);
  return g.op("Sub", {values, g.op("Reshape", {zeros, g.integers(shape)})});
}

bool drop_transposes(Rewriter& r, const Node& node) {
  if (!node.is("Transpose") || node.on_device) return false;
  const Node* const window = r.single_use_producer(node.inputs[0]);
  if (window == nullptr || !window->channels_last || window->input(residual) != no_value)
    return false;
  const Node* const transpose = r.single_use_producer(window->inputs[0], "Transpose");
  if (transpose == nullptr || transpose->on_device) return false;
  const ValueId x = transpose->inputs[0];
  if (is_thin_integer_convolution(r, *window)) {
    Builder& g = r.builder();
    const ValueId filters = window->inputs[weights];
    const ValueId sums =
        g.op("Conv",
             {centered(g, x, window->input(zero_point), 1),
              centered(g, filters, window->input(weight_zero_points), r.rank(filters))},
             window->attributes);
    g.cast(sums, DataType::int32, node.output());
    return true;
  }
  if (!may_be_planar(*window)) return false;
  Node planar = *window;
  planar.inputs[0] = x;
  planar.outputs = node.outputs;
  planar.channels_last = false;
  r.add(std::move(planar));
  return true;
}

}  // namespace

void allow_planar(Graph& graph) { Rewriter::run(graph, drop_transposes); }

}  // namespace fourlane
