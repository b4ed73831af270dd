#include "ops/elementwise/chain.h"

#include <algorithm>

namespace fourlane {
namespace {

using descriptor::Stage;

constexpr size_t strip_floats = 2048;

// Part of a tensor [rows, columns]: whole rows, or a piece of one.
struct Strip {
  size_t rows, columns;
  size_t first_column, first;
};

// How the other operand of a stage lies beside the tensor.
enum class Other : uint8_t { scalar, row, whole };

void apply_stage(const StepContext& context, const Stage& stage, Other kind, const Strip& strip,
                 const float* x, float* y) {
  const size_t count = strip.rows * strip.columns;
  if (!stage.other) {
    const auto& [function, alpha, beta] = stage.unary;
    return context.kernels.unary(function, alpha, beta, x, y, count);
  }
  const float* other = context.at(stage.other.address);
  kernels::BinaryRows shape{1, count, 0, 0, 0, false, kind == Other::scalar};
  if (kind == Other::whole) other += strip.first;
  if (kind == Other::row) {
    other += strip.first_column;
    shape = {strip.rows, strip.columns, strip.columns, 0, strip.columns};
  }
  if (stage.other_is_first) {
    std::swap(x, other);
    std::swap(shape.a_row_stride, shape.b_row_stride);
    std::swap(shape.a_repeats, shape.b_repeats);
  }
  context.kernels.binary(stage.binary, shape, x, other, y);
}

// The step of an expression over [rows, columns].
struct Chain {
  std::span<const Stage> stages;
  const Other* others;  // One for each stage.
  size_t rows, columns;
  Address x, y;

  void apply_stages(const StepContext& context, const Strip& strip) const {
    // The result may overwrite any operand, so only the last stage writes it.
    alignas(64) float between[strip_floats];
    for (size_t i = 0; i < stages.size(); ++i) {
      apply_stage(context, stages[i], others[i], strip,
                  i == 0 ? context.at(x) + strip.first : between,
                  i + 1 == stages.size() ? context.at(y) + strip.first : between);
    }
  }

  void operator()(const StepContext& context) const {
    const size_t rows_each = std::max<size_t>(1, strip_floats / columns);
    const size_t pieces = (columns + strip_floats - 1) / strip_floats;
    const auto apply_strips = [&](size_t first, size_t last, size_t /*thread*/) {
      for (size_t i = first; i < last; ++i) {
        const size_t row = i / pieces * rows_each;
        const size_t column = i % pieces * strip_floats;
        apply_stages(context, {.rows = std::min(rows_each, rows - row),
                               .columns = std::min(strip_floats, columns - column),
                               .first_column = column,
                               .first = row * columns + column});
      }
    };
    context.split((rows + rows_each - 1) / rows_each * pieces, strip_floats * stages.size(),
                  apply_strips);
  }
};

// Each other operand must be a scalar, a row of `columns`, or as large as x.
void emit(Planning& p, const descriptor::Elementwise& expression, size_t columns) {
  const size_t count = expression.x.elements();
  auto* const others = p.table<Other>(expression.stages.size());
  for (size_t i = 0; i < expression.stages.size(); ++i) {
    const size_t size = expression.stages[i].other.elements();
    others[i] = size == 1 ? Other::scalar : size == count ? Other::whole : Other::row;
  }
  p.step(Chain{.stages = expression.stages,
               .others = others,
               .rows = count / columns,
               .columns = columns,
               .x = expression.x.address,
               .y = expression.y.address});
}

// A value that a fused node reads: an input of the node being planned, or else a constant.
Operand operand_of(const Planning& p, ValueId id) {
  const ValueIds& inputs = p.node().inputs;
  if (const Tensor& constant = p.graph().constant(id)) return Planning::constant_operand(constant);
  return p.input(std::find(inputs.begin(), inputs.end(), id) - inputs.begin());
}

// A stage for each of the nodes, the first of which takes `flowing`.
std::span<const Stage> stages_of(Planning& p, const std::vector<Node>& nodes, ValueId flowing) {
  const std::span stages(p.table<Stage>(nodes.size()), nodes.size());
  for (size_t i = 0; i < nodes.size(); flowing = nodes[i++].output()) {
    const Node& node = nodes[i];
    Stage& stage = stages[i] = {};
    if (node.op->has(Trait::unary)) {
      stage.unary = unary_call_of(p.graph(), node);
      continue;
    }
    stage.binary = static_cast<kernels::Binary>(node.op->variant);
    stage.other_is_first = node.inputs[0] != flowing;
    stage.other = operand_of(p, node.inputs[stage.other_is_first ? 0 : 1]);
  }
  return stages;
}

// Whether `other`, but for leading axes of size 1, has the last axes of `x`.
bool is_suffix(const Shape& other, const Shape& x) {
  size_t leading = 0;
  while (leading < other.rank() && other[leading] == 1) ++leading;
  return other.rank() <= x.rank() &&
         other.part(leading, other.rank()) == x.part(x.rank() - other.rank() + leading, x.rank());
}

// Whether `other` broadcasts to `x`.
bool fits_within(const Shape& other, const Shape& x) {
  bool fits = other.rank() <= x.rank();
  for (size_t axis = 0; fits && axis < other.rank(); ++axis)
    fits = other[axis] == 1 || other[axis] == x[x.rank() - other.rank() + axis];
  return fits;
}

// A second device takes a chain of any size, whose operands may broadcast in any way.
bool offload_chain(Planning& p, const Operand& x, std::span<const Stage> stages) {
  for (const Stage& stage : stages) {
    if (!fits_within(stage.other.shape, x.shape)) return false;
  }
  return p.offload(descriptor::Elementwise{
      .x = x, .stages = stages, .y = p.output_in_place(0, x.shape, p.input_count())});
}

// The node's subgraph holds the operators, and its inputs are all that they read. Where the shapes
// do not suit one pass, or are wrong, the subgraph is planned as it stands.
void plan_chain(Planning& p) {
  const std::vector<Node>& nodes = p.node().subgraphs[0].nodes;
  ValueId flowing = nodes[0].inputs[0];
  if (nodes[0].op->has(Trait::binary) &&
      operand_of(p, nodes[0].inputs[1]).elements() > operand_of(p, flowing).elements()) {
    flowing = nodes[0].inputs[1];
  }
  const Operand x = operand_of(p, flowing);
  const size_t count = x.elements();
  const bool on_device = p.node().on_device;
  if (on_device && !x.is_known() && offload_chain(p, x, stages_of(p, nodes, flowing))) return;
  if (on_device || count <= strip_floats || x.is_known()) return p.inline_subgraph(0);

  const std::span<const Stage> stages = stages_of(p, nodes, flowing);
  size_t columns = count;
  for (const Stage& stage : stages) {
    if (!stage.other) continue;
    const size_t size = stage.other.elements();
    const bool is_row = size != 1 && size != count;
    if (!is_suffix(stage.other.shape, x.shape) || (is_row && columns != count && size != columns))
      return p.inline_subgraph(0);
    if (is_row) columns = size;
  }
  const Operand y = p.output_in_place(0, x.shape, p.input_count());
  emit(p, {.x = x, .stages = stages, .y = y}, columns);
}

constexpr Operator operators[] = {
    {.name = "fourlane.Chain",
     .engine = Engine::lite,
     .inputs = "x:T...",
     .outputs = "y:T",
     .types = types::float32,
     .plan = plan_chain,
     .primitive = Primitive::elementwise},
};

}  // namespace

std::span<const Stage> fused_activations(Planning& p) {
  if (p.node().subgraphs.empty()) return {};
  const Subgraph& fused = p.node().subgraphs[0];
  return stages_of(p, fused.nodes, fused.inputs[0]);
}

void Activations::apply(const StepContext& context, float* y, size_t count) const {
  for (size_t first = 0; first < count && !empty(); first += strip_floats) {
    const Strip strip{.rows = 1, .columns = std::min(strip_floats, count - first)};
    for (const Stage& stage : stages_)
      apply_stage(context, stage, Other::scalar, strip, y + first, y + first);
  }
}

void Activations::apply(const StepContext& context, float* y, size_t rows, size_t columns,
                        size_t stride) const {
  if (columns == stride) return apply(context, y, rows * columns);
  for (size_t i = 0; i < rows && !empty(); ++i) apply(context, y + i * stride, columns);
}

FOURLANE_FAMILY(chain_operators, operators)

}  // namespace fourlane
