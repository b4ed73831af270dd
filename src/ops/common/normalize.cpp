#include "ops/common/normalize.h"

#include "kernels/kernels.h"

namespace fourlane {
namespace {

struct Normalize {
  size_t rows, length;
  float epsilon;
  bool is_centered;
  Address x, scale, bias, y, means, inverse_deviations;

  void operator()(const StepContext& context) const {
    context.split(rows, uint64_t{4} * length, [&](size_t first, size_t last, size_t /*thread*/) {
      context.kernels.layer_norm({last - first, length, epsilon, context.at(scale),
                                  context.at(bias), context.optional(means, first),
                                  context.optional(inverse_deviations, first), is_centered},
                                 context.at(x) + first * length, context.at(y) + first * length);
    });
  }
};

}  // namespace

void emit_normalization(Planning& p, const descriptor::Normalization& norm) {
  if (p.offload(norm)) return;
  p.step(Normalize{.rows = norm.rows,
                   .length = norm.length,
                   .epsilon = norm.epsilon,
                   .is_centered = norm.is_centered,
                   .x = norm.x.address,
                   .scale = norm.scale.address,
                   .bias = norm.bias.address,
                   .y = norm.y.address,
                   .means = norm.means.address,
                   .inverse_deviations = norm.inverse_deviations.address});
}

Operand rms_normalized(Planning& p, const Operand& x, const Operand& scale, float epsilon) {
  const Operand y = p.scratch(x.type, x.shape);
  emit_normalization(p, {.rows = x.shape.elements(0, x.rank() - 1),
                         .length = x.shape.back(),
                         .epsilon = epsilon,
                         .is_centered = false,
                         .x = x,
                         .scale = scale,
                         .y = y});
  return y;
}

}  // namespace fourlane
