#include "ops/elementwise/chain.h"

#include <algorithm>

namespace fourlane {
namespace {

using Other = ChainStage::Other;

constexpr size_t strip_floats = 2048;

// Part of a tensor [rows, columns]: whole rows, or a piece of one.
struct Strip {
  size_t rows, columns;
  size_t first_column, first;
};

void apply_link(const StepContext& context, const ChainStage& link, const Strip& strip,
                const float* x, float* y) {
  const size_t count = strip.rows * strip.columns;
  if (link.other == Other::none)
    return context.kernels.unary(link.unary.function, link.unary.alpha, link.unary.beta, x, y,
                                 count);
  const float* other = context.at(link.address);
  kernels::BinaryRows shape{1, count, 0, 0, 0, false, link.other == Other::scalar};
  if (link.other == Other::whole) other += strip.first;
  if (link.other == Other::row) {
    other += strip.first_column;
    shape = {strip.rows, strip.columns, strip.columns, 0, strip.columns};
  }
  if (link.other_is_first) {
    std::swap(x, other);
    std::swap(shape.a_row_stride, shape.b_row_stride);
    std::swap(shape.a_repeats, shape.b_repeats);
  }
  context.kernels.binary(link.binary, shape, x, other, y);
}

// The link of a node that `flowing` enters, with a scalar as any other operand.
ChainStage link_of(const Graph& graph, const Node& node, ValueId flowing) {
  if (node.op->has(Trait::unary)) return {.unary = unary_call_of(graph, node)};
  return {.binary = static_cast<kernels::Binary>(node.op->variant),
          .other = Other::scalar,
          .other_is_first = node.inputs[0] != flowing};
}

ValueId other_of(const Node& node, const ChainStage& link) {
  return node.inputs[link.other_is_first ? 0 : 1];
}

// The node's block holds the operators, and its inputs are all that they read. Where the shapes
// do not suit one pass, or are wrong, the block is planned as it stands.
void plan_chain(Planning& p) {
  const std::vector<Node>& nodes = p.node().subgraphs[0].nodes;
  const auto operand_of = [&](ValueId id) -> const Operand& {
    const ValueIds& inputs = p.node().inputs;
    return p.input(std::find(inputs.begin(), inputs.end(), id) - inputs.begin());
  };
  ValueId flowing = nodes[0].inputs[0];
  if (nodes[0].op->has(Trait::binary) &&
      operand_of(nodes[0].inputs[1]).elements() > operand_of(flowing).elements()) {
    flowing = nodes[0].inputs[1];
  }
  const Operand& x = operand_of(flowing);
  const size_t count = x.elements();
  if (count <= strip_floats || x.is_known()) return p.inline_subgraph(0);

  const std::span links(p.table<ChainStage>(nodes.size()), nodes.size());
  size_t columns = count;
  for (size_t i = 0; i < nodes.size(); flowing = nodes[i++].output()) {
    ChainStage& link = links[i] = link_of(p.graph(), nodes[i], flowing);
    if (link.other == Other::none) continue;
    const Operand& other = operand_of(other_of(nodes[i], link));
    size_t leading = 0;
    while (leading < other.rank() && other.shape[leading] == 1) ++leading;
    const size_t size = other.elements();
    if (other.rank() > x.rank() ||
        other.shape.part(leading, other.rank()) !=
            x.shape.part(x.rank() - other.rank() + leading, x.rank()) ||
        (size != 1 && size != count && columns != count && size != columns)) {
      return p.inline_subgraph(0);
    }
    link.address = other.address;
    link.other = size == 1 ? Other::scalar : size == count ? Other::whole : Other::row;
    if (link.other == Other::row) columns = size;
  }

  p.step([=, in = x.address, out = p.output_in_place(0, x.shape, p.input_count()).address](
             const StepContext& context) {
    const size_t rows = count / columns;
    const size_t rows_each = std::max<size_t>(1, strip_floats / columns);
    const size_t pieces = (columns + strip_floats - 1) / strip_floats;
    context.split((rows + rows_each - 1) / rows_each * pieces, strip_floats * links.size(),
                  [&](size_t first, size_t last, size_t /*thread*/) {
                    // The result may overwrite any operand, so only the last link writes it.
                    alignas(64) float between[strip_floats];
                    for (size_t i = first; i < last; ++i) {
                      const size_t row = i / pieces * rows_each;
                      const size_t column = i % pieces * strip_floats;
                      const Strip strip{std::min(rows_each, rows - row),
                                        std::min(strip_floats, columns - column), column,
                                        row * columns + column};
                      for (const ChainStage& link : links) {
                        apply_link(
                            context, link, strip,
                            &link == &links.front() ? context.at(in) + strip.first : between,
                            &link == &links.back() ? context.at(out) + strip.first : between);
                      }
                    }
                  });
  });
}

constexpr Operator operators[] = {
    {.name = "fourlane.Chain",
     .inputs = "x:T...",
     .outputs = "y:T",
     .types = types::float32,
     .plan = plan_chain},
};

}  // namespace

Activations::Activations(Planning& p) {
  if (p.node().subgraphs.empty()) return;
  const Subgraph& block = p.node().subgraphs[0];
  auto* const links = p.table<ChainStage>(block.nodes.size());
  links_ = {links, block.nodes.size()};
  ValueId flowing = block.inputs[0];
  for (size_t i = 0; i < block.nodes.size(); flowing = block.nodes[i++].output()) {
    ChainStage& link = links[i] = link_of(p.graph(), block.nodes[i], flowing);
    if (link.other != Other::none)
      link.address = Address::of(p.graph().constant(other_of(block.nodes[i], link)).data());
  }
}

void Activations::apply(const StepContext& context, float* y, size_t count) const {
  for (size_t first = 0; first < count && !empty(); first += strip_floats) {
    for (const ChainStage& link : links_)
      apply_link(context, link, {1, std::min(strip_floats, count - first)}, y + first, y + first);
  }
}

void Activations::apply(const StepContext& context, float* y, size_t rows, size_t columns,
                        size_t stride) const {
  if (columns == stride) return apply(context, y, rows * columns);
  for (size_t i = 0; i < rows && !empty(); ++i) apply(context, y + i * stride, columns);
}

std::span<const Operator> chain_operators() { return operators; }

}  // namespace fourlane
