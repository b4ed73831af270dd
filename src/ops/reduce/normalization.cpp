#include "ops/common/normalize.h"
#include "ops/elementwise/elementwise.h"

namespace fourlane {
namespace {

enum class Center : uint8_t { mean, zero };

void plan_layer_norm(Planning& p) {
  const bool is_centered = p.variant<Center>() == Center::mean;
  const Operand& x = p.input(0);
  const Operand& scale = p.input(1);
  const Operand& bias = p.input(2);
  const size_t axis = p.axis(p.attributes().integer("axis", -1), x.rank());
  // Where a multiplication has been fused, it broadcasts both ways.
  if (p.attributes().integer("fused") == 0) {
    check_broadcasts_to(scale.shape, x.shape, "the scale");
    check_broadcasts_to(bias.shape, x.shape, "the bias");
  }

  // The kernel applies a scale and a bias that are the same for every row. Others broadcast.
  const Shape row = x.shape.part(axis, x.rank());
  const auto is_one_row = [&](const Operand& operand) {
    return !operand || (operand.rank() <= x.rank() && operand.elements() == row.elements() &&
                        broadcast(operand.shape, row).elements() == row.elements());
  };
  const bool in_kernel = is_one_row(scale) && is_one_row(bias);

  Shape per_row = x.shape;
  for (size_t k = axis; k < x.rank(); ++k) per_row[k] = 1;
  const Operand y = p.output_in_place(0, x.shape);
  const auto statistic = [&](size_t i) {
    return p.wants_output(i) ? p.output(i, per_row) : Operand();
  };
  const Operand means = is_centered ? statistic(1) : Operand();
  const Operand inverse_deviations = statistic(is_centered ? 2 : 1);
  emit_normalization(p, {.rows = per_row.elements(),
                         .length = row.elements(),
                         .epsilon = p.attributes().real("epsilon", 1e-5f),
                         .is_centered = is_centered,
                         .x = x,
                         .scale = in_kernel ? scale : Operand(),
                         .bias = in_kernel ? bias : Operand(),
                         .y = y,
                         .means = means,
                         .inverse_deviations = inverse_deviations});
  if (in_kernel) return;
  const Operand scaled = scale ? combined(p, kernels::Binary::multiply, y, scale) : y;
  p.set_output(0, bias ? combined(p, kernels::Binary::add, scaled, bias) : scaled);
}

void infer_layer_norm(Inference& inference) {
  const int64_t stash_type = inference.attributes().integer("stash_type", 1);
  if (stash_type != 1 && inference.node().outputs.size() > 1) {
    fail(ErrorCode::unsupported, "statistics of stash_type {}", stash_type);
  }
  same_rank(inference);
}

constexpr Operator operators[] = {
    {.name = "LayerNormalization",
     .engine = Engine::lite,
     .inputs = "x:T scale:T? bias:T?",
     .outputs = "y:T mean:float32? inverse_deviation:float32?",
     .types = types::float32,
     .attributes = "axis:int epsilon:float stash_type:int",
     .infer = infer_layer_norm,
     .plan = plan_layer_norm,
     .primitive = Primitive::normalization},
    {.name = "fourlane.LayerNormalization",
     .engine = Engine::lite,
     .inputs = "x:T scale:T? bias:T?",
     .outputs = "y:T",
     .types = types::float32,
     .attributes = "axis:int epsilon:float fused:int",
     .infer = same_rank,
     .plan = plan_layer_norm,
     .primitive = Primitive::normalization,
     .traits = Trait::takes_scale_and_bias},
    {.name = "fourlane.RmsNormalization",
     .engine = Engine::lite,
     .inputs = "x:T scale:T? bias:T?",
     .outputs = "y:T inverse_deviation:float32?",
     .types = types::float32,
     .attributes = "axis:int epsilon:float fused:int",
     .infer = same_rank,
     .plan = plan_layer_norm,
     .variant = variant_of(Center::zero),
     .primitive = Primitive::normalization,
     .traits = Trait::takes_scale_and_bias},
};

}  // namespace

FOURLANE_FAMILY(normalization_operators, operators)

}  // namespace fourlane
