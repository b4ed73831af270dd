// Finds the products of a quantized model in each of the forms that files have them.
#include <algorithm>
#include <cmath>

#include "passes/coding.h"
#include "passes/passes.h"
#include "passes/pattern.h"

namespace fourlane {
namespace {

// The inputs of the integer products, and of the block product as far as `residual`.
enum Input : uint8_t {
  data,
  weights,
  bias,
  residual,
  zero_point,
  weight_zero_points,
  scales,
  offsets
};

bool is_convolution(const Node& node) { return node.op->layout == Layout::spatial; }

// How many columns a product with these weights has, or 0 if that is not known.
size_t column_count(const Graph& graph, const Node& product, ValueId codes) {
  const Shape& shape = graph.constant(codes).shape();
  if (is_convolution(product)) return shape.rank() > 2 ? shape[0] : 0;
  return shape.rank() == 2 ? shape[1] : 0;
}

// Whether a scale or a zero point is left out, is one value, or is a list for the columns.
bool is_per_column(const Graph& graph, ValueId id, size_t columns) {
  return id == no_value || graph.values[id].rank == 0 || is_single(graph, id) ||
         (columns > 0 && graph.constant(id).shape() == Shape{columns});
}

// With more, a float32 sum of products of codes would not be exact.
constexpr size_t most_depthwise_taps = 64;

// Adds `product`, whose inputs are in the order above, with the operator that suits it.
void add_product(Rewriter& r, Node product) {
  Builder& g = r.builder();
  const Shape& filters = r.graph().constant(product.inputs[weights]).shape();
  const bool convolves = is_convolution(product);
  if (convolves && (filters.rank() == 3 || filters.rank() == 4) && filters[0] > 1 &&
      filters[1] == 1 && std::cmp_equal(filters[0], product.attributes.integer("group", 1)) &&
      filters.elements(2, filters.rank()) <= most_depthwise_taps) {
    ValueId& reals = product.inputs[weights];
    reals = g.cast(reals, DataType::float32);
    if (const ValueId zeros = product.input(weight_zero_points); zeros != no_value) {
      Integers shape(filters.rank(), 1);
      shape[0] = -1;
      reals = g.op("Sub",
                   {reals, g.op("Reshape", {g.cast(zeros, DataType::float32), g.integers(shape)})});
      product.inputs[weight_zero_points] = no_value;
    }
  }
  r.add(std::move(product), convolves ? "fourlane.IntegerConv" : "fourlane.IntegerMatMul");
}

bool from_integer_form(Rewriter& r, const Node& node) {
  if (!is_per_column(r.graph(), node.input(2), 0) ||
      !is_per_column(r.graph(), node.input(3), column_count(r.graph(), node, node.inputs[1])))
    return false;
  Node product = node;
  product.inputs = {node.inputs[0], node.inputs[1], no_value,
                    no_value,       node.input(2),  node.input(3)};
  add_product(r, product);
  return true;
}

bool from_qlinear_form(Rewriter& r, const Node& node) {
  const Graph& graph = r.graph();
  const ValueIds& in = node.inputs;
  const size_t columns = column_count(graph, node, in[3]);
  const std::optional<Quantization> x = constant_quantization(graph, r.type(in[0]), in[1], in[2]);
  const std::optional<Quantization> y = constant_quantization(graph, r.type(in[7]), in[6], in[7]);
  if (!x || !y || r.type(in[4]) != DataType::float32 || !is_per_column(graph, in[4], columns) ||
      !is_per_column(graph, in[5], columns))
    return false;
  Builder& g = r.builder();
  Node product = node;
  product.inputs = {in[0],
                    in[3],
                    no_value,
                    no_value,
                    in[2],
                    in[5],
                    g.op("Div", {g.op("Mul", {x->scale_value(g), in[4]}), y->scale_value(g)}),
                    node.input(8)};
  product.attributes.set_integer("zero_point", y->zero_point);
  add_product(r, product);
  return true;
}

// Whether multiplying the result of `product` by `id` scales its columns, and keeps its shape.
bool scales_columns(Rewriter& r, const Node& product, ValueId id, bool may_be_product = true) {
  const Graph& graph = r.graph();
  if (const Node* const both = may_be_product ? r.producer(id, "Mul") : nullptr)
    return scales_columns(r, product, both->inputs[0], false) &&
           scales_columns(r, product, both->inputs[1], false);
  const size_t columns = column_count(graph, product, product.inputs[weights]);
  return (graph.values[id].rank == 0 || (graph.values[id].rank == 1 && columns > 0)) &&
         is_per_column(graph, id, is_convolution(product) ? 0 : columns);
}

bool take_scale(Rewriter& r, const Node& mul) {
  for (size_t side = 0; side < 2 && r.type(mul.output()) == DataType::float32; ++side) {
    const Node* const cast = r.private_producer(mul.inputs[side], "Cast");
    const Node* const sums = cast != nullptr ? r.private_producer(cast->inputs[0]) : nullptr;
    if (sums == nullptr || !is_integer_product(*sums) ||
        r.type(sums->output()) != DataType::int32 ||
        !scales_columns(r, *sums, mul.inputs[1 - side]))
      continue;
    Node product = *sums;
    product.set_input(scales, mul.inputs[1 - side]);
    product.outputs = mul.outputs;
    r.add(product);
    return true;
  }
  return false;
}

// The weights of a float product, where they come from a DequantizeLinear.
struct QuantizedWeightsOf {
  const Node* dequantize = nullptr;
  // The axes of the codes along which the product's columns and its depth run.
  size_t column_axis = 0, depth_axis = 0;
  // That of the scales, or -1 if there is only one.
  int64_t axis = -1;

  QuantizedWeightsOf(Rewriter& r, const Node& product) {
    ValueId id = product.inputs[weights];
    // A model in half floats computes in float32.
    if (const Node* const cast = r.producer(id, "Cast");
        cast != nullptr && is_half(r.type(cast->inputs[0])))
      id = cast->inputs[0];
    const Node* const transpose = is_convolution(product) ? nullptr : r.producer(id, "Transpose");
    const bool is_transposed = transpose != nullptr && r.graph().values[id].rank == 2 &&
                               transpose->attributes.integers("perm") != Integers{0, 1};
    dequantize = r.producer(is_transposed ? transpose->inputs[0] : id, "DequantizeLinear");
    if (dequantize == nullptr) return;
    column_axis = is_convolution(product) || is_transposed ? 0 : 1;
    depth_axis = 1 - column_axis;
    if (is_per_tensor(r.graph(), *dequantize)) return;
    const int rank = r.graph().values[dequantize->inputs[0]].rank;
    const int64_t given = dequantize->attributes.integer("axis", 1);
    axis = given < 0 ? given + rank : given;
    if (axis < 0 || !r.graph().constant(dequantize->inputs[0]) ||
        (rank != 2 && !is_convolution(product)))
      dequantize = nullptr;
  }

  int64_t block_size() const { return axis < 0 ? 0 : dequantize->attributes.integer("block_size"); }
  bool has_column_scales() const {
    return axis < 0 || (std::cmp_equal(axis, column_axis) && block_size() == 0);
  }
};

bool has_finite_scales(const Graph& graph, const Node& dequantize) {
  const Tensor& given = graph.constant(dequantize.inputs[1]);
  if (given.type() != DataType::float32) return false;
  const auto values = given.elements<float>();
  return std::all_of(values.begin(), values.end(),
                     [](float scale) { return std::fabs(scale) < 1e8f; });
}

// A sum of floats does not wrap, so neither may the one that stands for it.
bool sums_could_wrap(const Graph& graph, const Node& product, const QuantizedWeightsOf& coded) {
  constexpr size_t most_terms = INT32_MAX / (255 * 255);
  const Shape& shape = graph.constant(coded.dequantize->inputs[0]).shape();
  if (shape.rank() < 2) return shape.elements() > most_terms;
  if (is_convolution(product)) return shape.elements(1, shape.rank()) > most_terms;
  return shape[shape.rank() - 2 + coded.depth_axis] > most_terms;
}

bool from_two_dequantized(Rewriter& r, const Node& node, const QuantizedWeightsOf& coded) {
  const Graph& graph = r.graph();
  const Node& w = *coded.dequantize;
  const Node* const x = r.producer(node.inputs[data], "DequantizeLinear");
  const std::optional<Quantization> quantization = constant_quantization(graph, x);
  if (!quantization || (only(r.type(w.inputs[0])) & types::bytes) == 0 ||
      r.type(w.output()) != DataType::float32 || !coded.has_column_scales() ||
      !has_finite_scales(graph, w) || sums_could_wrap(graph, node, coded))
    return false;
  Builder& g = r.builder();
  Node product = node;
  const ValueId codes = is_convolution(node) || coded.column_axis == 1
                            ? w.inputs[0]
                            : g.transpose(w.inputs[0], {1, 0});
  product.inputs = {x->inputs[0],
                    codes,
                    node.input(bias),
                    no_value,
                    x->input(2),
                    w.input(2),
                    g.op("Mul", {quantization->scale_value(g), w.inputs[1]})};
  add_product(r, product);
  return true;
}

// Only the weights are quantized. They stay so, in the blocks that the kernel takes.
bool from_dequantized_weights(Rewriter& r, const Node& node, const QuantizedWeightsOf& coded) {
  const Node& w = *coded.dequantize;
  const Tensor& codes = r.graph().constant(w.inputs[0]);
  const auto is_fixed = [&](ValueId id) { return id == no_value || r.graph().constant(id); };
  if (!node.is("MatMul") || codes.shape().rank() != 2 || codes.shape().elements() == 0 ||
      (only(codes.type()) & (types::bytes | types::nibbles)) == 0 || !is_fixed(w.inputs[1]) ||
      !is_fixed(w.input(2)))
    return false;
  const auto depth = static_cast<int64_t>(codes.shape()[coded.depth_axis]);
  constexpr int64_t largest_block = 128;
  const int64_t span = coded.has_column_scales()                      ? depth
                       : std::cmp_equal(coded.axis, coded.depth_axis) ? coded.block_size()
                                                                      : 0;
  const int64_t block = span >= depth ? largest_block : std::min(largest_block, span & -span);
  if (block < 16) return false;
  Node repack = w;
  repack.op = r.graph().registry->find("fourlane.RepackBlocks");
  Attributes layout;
  layout.set_integer("K", depth)
      .set_integer("N", static_cast<int64_t>(codes.shape()[coded.column_axis]))
      .set_integer("bits", is_nibble(codes.type()) ? 4 : 8)
      .set_integer("block_size", block);
  repack.attributes = layout;
  repack.attributes.set_integer("depth_axis", static_cast<int64_t>(coded.depth_axis))
      .set_integer("span", std::min(span, depth));
  repack.outputs = {r.graph().add_value(), r.graph().add_value(), r.graph().add_value()};
  r.builder().add(repack);
  r.builder().op("fourlane.BlockMatMul",
                 {node.inputs[data], repack.outputs[0], no_value, no_value, repack.outputs[1],
                  repack.outputs[2]},
                 layout, node.output());
  return true;
}

bool find_product(Rewriter& r, const Node& node) {
  if (node.is("MatMulInteger") || node.is("ConvInteger")) return from_integer_form(r, node);
  if (node.is("QLinearMatMul") || node.is("QLinearConv")) return from_qlinear_form(r, node);
  if (node.is("Mul")) return take_scale(r, node);
  if (!(node.is("MatMul") || node.is("Conv")) || r.type(node.output()) != DataType::float32)
    return false;
  const QuantizedWeightsOf coded(r, node);
  return coded.dequantize != nullptr &&
         (from_two_dequantized(r, node, coded) || from_dequantized_weights(r, node, coded));
}

bool take_quantization(Rewriter& r, const Node& node) {
  const std::optional<Quantization> quantization =
      node.is("QuantizeLinear") ? constant_quantization(r.graph(), &node) : std::nullopt;
  if (!quantization) return false;
  const Node* const reals = r.private_producer(node.inputs[0]);
  if (reals == nullptr || !is_integer_product(*reals) || reals->input(residual) != no_value)
    return false;
  // NaN has no code, and the kernel does not look for it.
  for (const Input i : {scales, bias}) {
    const Tensor& given = r.graph().constant(reals->input(i));
    if (reals->input(i) == no_value) continue;
    const auto is_ordinary = [&](float value) {
      return std::isfinite(value / quantization->scale);
    };
    if (!given || !std::ranges::all_of(given.elements<float>(), is_ordinary)) return false;
  }
  Node product = *reals;
  for (const Input i : {scales, bias}) {
    if (product.input(i) != no_value)
      product.inputs[i] =
          r.builder().op("Div", {product.inputs[i], quantization->scale_value(r.builder())});
  }
  for (const char* bound : {"low", "high"}) {
    if (product.attributes.find(bound) != nullptr)
      product.attributes.set_real(bound, product.attributes.real(bound, 0) / quantization->scale);
  }
  product.attributes.set_integer("zero_point", quantization->zero_point);
  product.outputs = node.outputs;
  r.add(product);
  return true;
}

}  // namespace

void fuse_quantized_products(Graph& graph) { Rewriter::run(graph, find_product); }

void fuse_requantization(Graph& graph) { Rewriter::run(graph, take_quantization); }

}  // namespace fourlane
