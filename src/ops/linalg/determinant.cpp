#include "kernels/portable/determinant.h"
#include "ops/common/copy.h"
#include "ops/common/wide.h"

namespace fourlane {
namespace {

void infer_determinant(Inference& inference) { inference.set_rank(inference.input(0).rank - 2); }

void plan_determinant(Planning& p) {
  const Operand& x = p.input(0);
  const size_t rows_axis = p.axis(-2, x.rank());
  const size_t size = x.shape.back();
  if (x.shape[rows_axis] != size) fail(ErrorCode::bad_shape, "the matrices must be square");
  const Operand y = p.scratch(DataType::float64, x.shape.part(0, rows_axis));
  // A copy, since the elimination overwrites it.
  const Address matrices = expanded(p, converted(p, x, y.type), x.shape).address;
  const size_t count = y.elements();
  const Address out = y.address;
  p.step([=](const StepContext& context) {
    const uint64_t cost = uint64_t{size} * size * (size / 4 + 4);
    context.split(count, cost, [&](size_t first, size_t last, size_t /*thread*/) {
      for (size_t i = first; i < last; ++i)
        context.at<double>(out)[i] =
            kernels::portable::determinant(context.at<double>(matrices) + i * size * size, size);
    });
  });
  p.set_output(0, converted(p, y, x.type));
}

constexpr Operator operators[] = {
    {.name = "Det",
     .inputs = "x:T",
     .outputs = "y:T",
     .types = types::reals,
     .infer = infer_determinant,
     .plan = plan_determinant},
};

}  // namespace

FOURLANE_FAMILY(determinant_operators, operators)

}  // namespace fourlane
