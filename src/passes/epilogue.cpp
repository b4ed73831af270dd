// A product becomes y = clamp(x W + bias + residual), by absorbing the only reader of its output,
// one node at a time and in that order.
#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/builder.h"
#include "graph/operator.h"
#include "passes/passes.h"
#include "passes/pattern.h"

namespace fourlane {
namespace {

enum Input : uint8_t { data, weights, bias, residual };

// What is known of the node that produces a value.
struct Product {
  size_t position = SIZE_MAX;  // In the block, or SIZE_MAX if it is no product.
  // These are set if the weights and the bias are constant, or will be once folded.
  size_t columns = 0;
  Integers column_shape;  // Makes a list of columns broadcast over the weights.
};

class EpilogueRewrite {
 public:
  EpilogueRewrite(Graph& graph, Subgraph& block, const std::vector<uint32_t>& reads,
                  std::vector<Product>& products)
      : graph_(graph), block_(block), builder_(graph, block), reads_(reads), products_(products) {}

  void run() {
    for (Node& node : std::exchange(block_.nodes, {})) {
      if (absorb(node, 0) || absorb(node, 1)) continue;
      const bool is_product =
          node.op->layout == Layout::spatial
              ? node.channels_last &&
                    (node.is("Conv") || node.is("ConvTranspose") || is_quantized_product(node))
              : node.is("MatMul") || is_quantized_product(node);
      if (is_product && graph_.values[node.output()].type == DataType::float32) {
        products_[node.output()] = describe(node);
      }
      block_.nodes.push_back(std::move(node));
    }
    // A product must not be found from another block.
    for (const Node& node : block_.nodes) {
      if (node.output() < products_.size()) products_[node.output()] = {};
    }
    drop_moved_nodes(block_);
  }

 private:
  Product describe(const Node& node) const {
    Product product;
    product.position = block_.nodes.size();
    const Tensor& tensor = graph_.constant(node.inputs[weights]);
    if (!tensor || tensor.shape().rank() < 2 ||
        (node.is("ConvTranspose") && node.attributes.integer("group", 1) != 1)) {
      return product;
    }
    const size_t rank = tensor.shape().rank();
    const size_t axis = node.op->layout != Layout::spatial ? rank - 1
                        : node.is("ConvTranspose")         ? 1
                                                           : 0;
    // Weights in blocks have a shape of their own.
    const size_t columns =
        checked_size(node.attributes.integer("N", static_cast<int64_t>(tensor.shape()[axis])));
    const Tensor& given_bias = graph_.constant(node.input(bias));
    if (node.input(bias) != no_value && (!given_bias || given_bias.shape() != Shape{columns}))
      return product;
    product.columns = columns;
    product.column_shape.assign(rank - axis, 1);
    product.column_shape[0] = -1;
    return product;
  }

  // Tries to make `reader` part of the product that gives its input `side`.
  bool absorb(const Node& reader, size_t side) {
    const ValueId y = reader.input(side);
    if (y >= products_.size() || products_[y].position == SIZE_MAX || reads_[y] != 1) return false;
    const Product& product = products_[y];
    Node node = block_.nodes[product.position];
    if (node.attributes.find("low") != nullptr) return false;
    builder_.set_origin(node.origin);

    if (reader.is("Relu") || (reader.is("Clip") && side == 0)) {
      const std::optional<std::array<float, 2>> bounds = bounds_of(graph_, reader);
      if (!bounds) return false;
      node.attributes.set_real("low", (*bounds)[0]).set_real("high", (*bounds)[1]);
    } else if ((reader.is("Add") || reader.is("Mul")) && node.input(residual) == no_value) {
      if (!absorb_arithmetic(node, product, reader, reader.inputs[1 - side])) return false;
    } else {
      return false;
    }

    node.op = fused_form(graph_, node.op);
    // It moves to the reader's place, where the residual exists.
    block_.nodes[product.position] = Node();
    node.outputs = reader.outputs;
    products_[node.output()] = std::exchange(products_[y], {});
    products_[node.output()].position = block_.nodes.size();
    block_.nodes.push_back(std::move(node));
    return true;
  }

  bool absorb_arithmetic(Node& node, const Product& product, const Node& reader, ValueId other) {
    const Tensor& constant = graph_.constant(other);
    if (!constant || !is_per_column(constant, node, product)) {
      if (reader.is("Mul")) return false;
      node.set_input(residual, other);
      return true;
    }
    // A factor goes inside the sums, where 0 or infinity would change which of them are NaN. Shared
    // weights would have to be copied, and codes cannot take it.
    const auto is_ordinary = [](float factor) { return std::isfinite(factor) && factor != 0; };
    const auto factors = constant.elements<float>();
    const ValueId old_weights = node.inputs[weights];
    if (reader.is("Mul") &&
        (is_quantized_product(node) || !std::all_of(factors.begin(), factors.end(), is_ordinary) ||
         (old_weights < reads_.size() && reads_[old_weights] > 1))) {
      return false;
    }

    const ValueId flat = builder_.op("Reshape", {other, builder_.integers({-1})});
    const ValueId columns =
        builder_.op("Expand", {flat, builder_.integers({static_cast<int64_t>(product.columns)})});
    if (reader.is("Mul")) {
      const ValueId spread =
          builder_.op("Reshape", {flat, builder_.integers(product.column_shape)});
      node.inputs[weights] = builder_.op("Mul", {old_weights, spread});
    }
    if (node.input(bias) != no_value) {
      node.inputs[bias] = builder_.op(reader.op->name, {node.inputs[bias], columns});
    } else if (reader.is("Add")) {
      node.set_input(bias, columns);
    }
    return true;
  }

  // Whether it has one value, or one for each column, and leaves the product's shape as it is.
  bool is_per_column(const Tensor& constant, const Node& node, const Product& product) const {
    const Shape& shape = constant.shape();
    const int rank = std::max(1, graph_.values[node.output()].rank);
    if (product.columns == 0 || static_cast<int>(shape.rank()) > rank) return false;
    return shape.elements() == 1 ||
           (shape.elements() == product.columns && shape.back() == product.columns);
  }

  Graph& graph_;
  Subgraph& block_;
  Builder builder_;
  const std::vector<uint32_t>& reads_;
  std::vector<Product>& products_;
};

}  // namespace

void fuse_epilogues(Graph& graph) {
  const std::vector<uint32_t> reads = count_reads(graph);
  std::vector<Product> products(graph.values.size());
  for_each_subgraph(graph.body,
                    [&](Subgraph& block) { EpilogueRewrite(graph, block, reads, products).run(); });
}

}  // namespace fourlane
