// Files hold a quantized product in several forms, and each becomes one of the engine's own:
//
//   MatMulInteger, ConvInteger    an integer product, which absorbs a bias, a Cast and a Mul
//   QLinearMatMul, QLinearConv    an integer product with an 8-bit result
//   MatMul, Conv                  an integer product if both factors come from DequantizeLinear,
//                                 and fourlane.BlockMatMul if only a MatMul's weights do
//
// In a backward pass, the product by those weights' transpose becomes fourlane.BlockMatMulGrad.
#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/product_inputs.h"
#include "passes/passes.h"
#include "passes/quantization.h"
#include "passes/queries.h"
#include "passes/rewriter.h"

namespace fourlane {
namespace {

bool is_convolution(const Node& node) { return node.op->layout == Layout::spatial; }

// How many columns a product with these weights has, or 0 if that is not known.
size_t column_count(const Graph& graph, const Node& product, ValueId weights_id) {
  const Shape& shape = graph.constant(weights_id).shape();
  if (is_convolution(product)) return shape.rank() > 2 ? shape[0] : 0;
  return shape.rank() == 2 ? shape[1] : 0;
}

// Whether a scale or a zero point is left out, is one value, or is a list for the columns.
bool is_per_column(const Graph& graph, ValueId id, size_t columns) {
  return id == no_value || graph.values[id].rank == 0 || is_single_constant(graph, id) ||
         (columns > 0 && graph.constant(id).shape() == Shape{columns});
}

// As is_per_column(), for the weights of `product`. A matrix product can take any list, since it
// checks the length when it is planned.
bool fits_columns(const Rewriter& r, const Node& product, ValueId weights_id, ValueId id) {
  return is_per_column(r.graph(), id, column_count(r.graph(), product, weights_id)) ||
         (!is_convolution(product) && r.rank(weights_id) > 1 && r.rank(id) == 1);
}

// With more, a float32 sum of products of 8-bit values would not be exact.
constexpr size_t most_depthwise_taps = 64;

bool is_small_depthwise(const Node& product, const Shape& filters) {
  return is_convolution(product) && (filters.rank() == 3 || filters.rank() == 4) &&
         filters[0] > 1 && filters[1] == 1 &&
         std::cmp_equal(filters[0], product.attributes.integer("group", 1)) &&
         filters.elements(2, filters.rank()) <= most_depthwise_taps;
}

// Adds the quantized form of `product`, whose inputs are already in the order of ProductInput.
void add_integer_product(Rewriter& r, Node product) {
  Builder& g = r.builder();
  const Shape& filters = r.constant(product.inputs[weights]).shape();
  // The depthwise kernel sums floats, and takes weights from which the zero points are subtracted.
  if (is_small_depthwise(product, filters)) {
    ValueId& floats = product.inputs[weights];
    floats = g.cast(floats, DataType::float32);
    if (const ValueId zeros = product.input(weight_zero_points); zeros != no_value) {
      Integers shape(filters.rank(), 1);
      shape[0] = -1;
      floats = g.op(
          "Sub", {floats, g.op("Reshape", {g.cast(zeros, DataType::float32), g.integers(shape)})});
      product.inputs[weight_zero_points] = no_value;
    }
  }
  const char* const quantized_form = product.op->quantized_form;
  r.add(std::move(product), quantized_form);
}

bool from_integer_form(Rewriter& r, const Node& node) {
  enum : uint8_t { x, w, x_zero, w_zero };
  if (!is_per_column(r.graph(), node.input(x_zero), 0) ||
      !fits_columns(r, node, node.inputs[w], node.input(w_zero)))
    return false;
  Node product = node;
  product.inputs = {node.inputs[x], node.inputs[w],     no_value,
                    no_value,       node.input(x_zero), node.input(w_zero)};
  add_integer_product(r, std::move(product));
  return true;
}

bool from_qlinear_form(Rewriter& r, const Node& node) {
  enum : uint8_t { x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, integer_bias };
  const Graph& graph = r.graph();
  const ValueIds& in = node.inputs;
  const std::optional<Quantization> from =
      constant_quantization(graph, r.type(in[x]), in[x_scale], in[x_zero]);
  const std::optional<Quantization> to =
      constant_quantization(graph, r.type(in[y_zero]), in[y_scale], in[y_zero]);
  if (!from || !to || r.type(in[w_scale]) != DataType::float32 ||
      !fits_columns(r, node, in[w], in[w_scale]) || !fits_columns(r, node, in[w], in[w_zero]))
    return false;
  Builder& g = r.builder();
  const ValueId scale =
      g.op("Div", {g.op("Mul", {from->scale_value(g), in[w_scale]}), to->scale_value(g)});
  Node product = node;
  product.inputs = {in[x],      in[w],      no_value, no_value,
                    in[x_zero], in[w_zero], scale,    node.input(integer_bias)};
  product.attributes.set_integer("zero_point", to->zero_point);
  add_integer_product(r, std::move(product));
  return true;
}

// Whether multiplying the result of `product` by `id` scales its columns, and keeps its shape.
// With dynamic quantization, `id` is itself the Mul of the input's scale and the weights'.
bool scales_columns(const Rewriter& r, const Node& product, ValueId id, bool may_be_mul = true) {
  const Graph& graph = r.graph();
  if (const Node* const both = may_be_mul ? r.producer(id, "Mul") : nullptr)
    return scales_columns(r, product, both->inputs[0], false) &&
           scales_columns(r, product, both->inputs[1], false);
  const size_t columns = column_count(graph, product, product.inputs[weights]);
  return (r.rank(id) == 0 || (r.rank(id) == 1 && columns > 0)) &&
         is_per_column(graph, id, is_convolution(product) ? 0 : columns);
}

// Dynamic quantization adds a convolution's bias to its sums, as a list that is reshaped to lie
// along the channels. That list becomes the product's offsets.
bool absorb_offsets(Rewriter& r, const Node& add) {
  const Node* const sums = r.single_use_producer(add.inputs[0], "fourlane.IntegerConv");
  const Node* const reshape = r.producer(add.inputs[1], "Reshape");
  if (sums == nullptr || reshape == nullptr || r.type(sums->output()) != DataType::int32 ||
      sums->input(offsets) != no_value || r.rank(reshape->inputs[0]) != 1)
    return false;
  const Shape& filters = r.constant(sums->inputs[weights]).shape();
  const auto rank = static_cast<size_t>(r.rank(sums->inputs[weights]));
  const Tensor& target = r.constant(reshape->inputs[1]);
  // A single channel would broadcast against a longer list.
  const bool has_several_channels =
      sums->attributes.integer("group", 1) > 1 || (filters.rank() > 0 && filters[0] > 1);
  if (!has_several_channels || target.shape() != Shape{rank}) return false;
  for (size_t axis = 0; axis < rank; ++axis) {
    if (target.elements<int64_t>()[axis] != (axis == 1 ? -1 : 1)) return false;
  }
  Node product = *sums;
  product.set_input(offsets, reshape->inputs[0]);
  product.outputs = add.outputs;
  r.add(std::move(product));
  return true;
}

// Mul(Cast(integer product), scale) becomes a product with a float result.
bool absorb_scale(Rewriter& r, const Node& mul) {
  for (size_t side = 0; side < 2 && r.type(mul.output()) == DataType::float32; ++side) {
    const Node* const cast = r.single_use_producer(mul.inputs[side], "Cast");
    const Node* const sums = cast != nullptr ? r.single_use_producer(cast->inputs[0]) : nullptr;
    if (sums == nullptr || !sums->op->has(Trait::integer_product) ||
        r.type(sums->output()) != DataType::int32 ||
        !scales_columns(r, *sums, mul.inputs[1 - side]))
      continue;
    Node product = *sums;
    product.set_input(scales, mul.inputs[1 - side]);
    product.outputs = mul.outputs;
    r.add(std::move(product));
    return true;
  }
  return false;
}

// The weights of a float product, where they come from a DequantizeLinear.
struct DequantizedWeights {
  // Null where they do not.
  const Node* dequantize = nullptr;
  // The axes of the quantized weights along which the product's columns and its depth run.
  size_t column_axis = 0, depth_axis = 0;
  // The axis of the scales, or -1 if there is only one.
  int64_t axis = -1;

  DequantizedWeights(const Rewriter& r, const Node& product) {
    const ValueId id = product.inputs[weights];
    const Node* const transpose = is_convolution(product) ? nullptr : r.producer(id, "Transpose");
    const bool is_transposed = transpose != nullptr && r.rank(id) == 2 &&
                               transpose->attributes.integers("perm") != Integers{0, 1};
    dequantize = r.producer(is_transposed ? transpose->inputs[0] : id, "DequantizeLinear");
    if (dequantize == nullptr) return;
    column_axis = is_convolution(product) || is_transposed ? 0 : 1;
    depth_axis = 1 - column_axis;
    if (is_per_tensor(r.graph(), *dequantize)) return;
    const int rank = r.rank(dequantize->inputs[0]);
    const int64_t given = dequantize->attributes.integer("axis", 1);
    axis = given < 0 ? given + rank : given;
    if (axis < 0 || !r.constant(dequantize->inputs[0]) || (rank != 2 && !is_convolution(product)))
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
bool sums_could_wrap(const Graph& graph, const Node& product, const DequantizedWeights& source) {
  constexpr size_t most_terms = INT32_MAX / (255 * 255);
  const Shape& shape = graph.constant(source.dequantize->inputs[0]).shape();
  if (shape.rank() < 2) return shape.elements() > most_terms;
  if (is_convolution(product)) return shape.elements(1, shape.rank()) > most_terms;
  return shape[shape.rank() - 2 + source.depth_axis] > most_terms;
}

bool from_dequantized_factors(Rewriter& r, const Node& node, const DequantizedWeights& source) {
  const Graph& graph = r.graph();
  const Node& w = *source.dequantize;
  const Node* const x = r.producer(node.inputs[data]);
  const std::optional<Quantization> quantization = dequantizes_from(graph, x);
  if (!quantization || (only(r.type(w.inputs[0])) & types::bytes) == 0 ||
      r.type(w.output()) != DataType::float32 || !source.has_column_scales() ||
      !has_finite_scales(graph, w) || sums_could_wrap(graph, node, source))
    return false;
  Builder& g = r.builder();
  Node product = node;
  const ValueId quantized = is_convolution(node) || source.column_axis == 1
                                ? w.inputs[0]
                                : g.transpose(w.inputs[0], {1, 0});
  product.inputs = {x->inputs[0],
                    quantized,
                    node.input(bias),
                    no_value,
                    x->input(2),
                    w.input(2),
                    g.op("Mul", {quantization->scale_value(g), w.inputs[1]})};
  add_integer_product(r, std::move(product));
  return true;
}

// Only the weights are quantized. They stay so, in the blocks that the kernel takes.
bool from_dequantized_weights(Rewriter& r, const Node& node, DequantizedWeights& source) {
  const Node& w = *source.dequantize;
  // A gradient gets the same blocks as its product.
  const bool is_gradient = is_of_backward_pass(node);
  if (is_gradient) std::swap(source.column_axis, source.depth_axis);
  const Tensor& quantized = r.constant(w.inputs[0]);
  if (!node.is("MatMul") || quantized.shape().rank() != 2 || quantized.shape().elements() == 0 ||
      (only(quantized.type()) & (types::bytes | types::nibbles)) == 0 ||
      !is_constant_or_absent(r.graph(), w.inputs[1]) ||
      !is_constant_or_absent(r.graph(), w.input(2)))
    return false;
  const auto depth = static_cast<int64_t>(quantized.shape()[source.depth_axis]);
  constexpr int64_t largest_block = 128;
  // How many weights along the depth share a scale. A block is a power of two that divides this.
  const int64_t span = source.has_column_scales()                       ? depth
                       : std::cmp_equal(source.axis, source.depth_axis) ? source.block_size()
                                                                        : 0;
  const int64_t block = span >= depth ? largest_block : std::min(largest_block, span & -span);
  if (block < 16) return false;
  Node repack = w;
  repack.op = r.graph().use_operator("fourlane.RepackBlocks");
  Attributes layout;
  layout.set_integer("K", depth)
      .set_integer("N", static_cast<int64_t>(quantized.shape()[source.column_axis]))
      .set_integer("bits", is_nibble(quantized.type()) ? 4 : 8)
      .set_integer("block_size", block);
  repack.attributes = layout;
  repack.attributes.set_integer("depth_axis", static_cast<int64_t>(source.depth_axis))
      .set_integer("span", std::min(span, depth));
  repack.outputs = {r.graph().add_value(), r.graph().add_value(), r.graph().add_value()};
  r.builder().add(repack);
  r.builder().op(is_gradient ? "fourlane.BlockMatMulGrad" : "fourlane.BlockMatMul",
                 {node.inputs[data], repack.outputs[0], no_value, no_value, repack.outputs[1],
                  repack.outputs[2]},
                 layout, node.output());
  return true;
}

bool fuse_integer(Rewriter& r, const Node& node) {
  if (node.is("Mul")) return absorb_scale(r, node);
  if (node.is("Add")) return absorb_offsets(r, node);
  if (node.op->quantized_form == nullptr || node.op->types != types::bytes) return false;
  return r.type(node.output()) == DataType::int32 ? from_integer_form(r, node)
                                                  : from_qlinear_form(r, node);
}

bool fuse_dequantized(Rewriter& r, const Node& node) {
  if (node.op->quantized_form == nullptr || !node.op->has(Trait::takes_epilogue) ||
      r.type(node.output()) != DataType::float32)
    return false;
  DequantizedWeights source(r, node);
  return source.dequantize != nullptr &&
         (from_dequantized_factors(r, node, source) || from_dequantized_weights(r, node, source));
}

// Lets a gradient read the blocks that were made for its product.
void share_blocks(Graph& graph) {
  // For each tensor of quantized values, its latest blocks.
  ValueIds latest(graph.values.size(), no_value);
  Rewriter::run(graph, [&](Rewriter& r, const Node& node) {
    if (!node.is("fourlane.RepackBlocks")) return false;
    const Node* const earlier = r.producer(latest[node.inputs[0]]);
    const auto agrees = [&](const char* name) {
      return earlier->attributes.integer(name) == node.attributes.integer(name);
    };
    if (earlier == nullptr || earlier->inputs != node.inputs || !agrees("depth_axis") ||
        !agrees("span")) {
      latest[node.inputs[0]] = node.output();
      return false;
    }
    for (size_t i = 0; i < node.outputs.size(); ++i)
      r.redirect(node.outputs[i], earlier->outputs[i]);
    return true;
  });
}

}  // namespace

void fuse_integer_products(Graph& graph) { Rewriter::run(graph, fuse_integer); }

void fuse_dequantized_products(Graph& graph) {
  Rewriter::run(graph, fuse_dequantized);
  if (is_full_engine()) share_blocks(graph);
}

}  // namespace fourlane
