#include "kernels/portable/elimination.h"
#include "ops/common/copy.h"
#include "ops/common/wide.h"

namespace fourlane {
namespace {

void infer_determinant(Inference& inference) { inference.set_rank(inference.input(0).rank - 2); }

// The input in float64. It is a copy, since the elimination overwrites it.
Operand square_matrices(Planning& p) {
  const Operand& x = p.input(0);
  const size_t rows = x.shape[p.axis(-2, x.rank())];
  if (rows != x.shape.back()) fail(ErrorCode::bad_shape, "the matrices must be square");
  return expanded(p, converted(p, x, DataType::float64), x.shape);
}

void plan_determinant(Planning& p) {
  const Address matrices = square_matrices(p).address;
  const Operand& x = p.input(0);
  const size_t size = x.shape.back();
  const Operand y = p.scratch(DataType::float64, x.shape.part(0, x.rank() - 2));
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

void plan_inverse(Planning& p) {
  const Operand y = square_matrices(p);
  const size_t size = y.shape.back();
  const size_t count = y.shape.elements(0, y.rank() - 2);
  constexpr size_t block = kernels::portable::elimination_block;
  const Address pivot_rows = p.scratch(DataType::uint32, {p.threads(), size}).address;
  const Address scratch = p.scratch(DataType::float64, {p.threads(), block, size}).address;
  const Address matrices = y.address;
  p.step([=](const StepContext& context) {
    const uint64_t cost = uint64_t{size} * size * (size + 4);
    context.split(count, cost, [&](size_t first, size_t last, size_t thread) {
      for (size_t i = first; i < last; ++i) {
        kernels::portable::invert(context.at<double>(matrices) + i * size * size, size,
                                  context.at<uint32_t>(pivot_rows) + thread * size,
                                  context.at<double>(scratch) + thread * block * size);
      }
    });
  });
  p.set_output(0, converted(p, y, p.input(0).type));
}

constexpr Operator operators[] = {
    {.name = "Det",
     .inputs = "x:T",
     .outputs = "y:T",
     .types = types::reals,
     .infer = infer_determinant,
     .plan = plan_determinant},
    {.name = "com.microsoft.Inverse",
     .inputs = "x:T",
     .outputs = "y:T",
     .types = types::reals,
     .infer = same_rank,
     .plan = plan_inverse},
};

}  // namespace

FOURLANE_FAMILY(elimination_operators, operators)

}  // namespace fourlane
