// NonZero, whose output size depends on the data. A step counts the results, and the rest is
// planned for that count.
#include "kernels/portable/indexing.h"
#include "ops/common/wide.h"

namespace fourlane {
namespace {

void plan_non_zero(Planning& p) {
  Operand x = p.input(0);
  // The empty string, and no other, is all zero bits.
  if (is_full_engine() && x.type == DataType::string)
    x.type = sizeof(StringRef) == sizeof(int32_t) ? DataType::int32 : DataType::int64;
  const Operand flags = converted(p, x, DataType::boolean);
  const Operand counted = p.scratch(DataType::uint32, {});
  const Address in = flags.address;
  const size_t size = flags.elements();
  const Address total = counted.address;
  p.step([=](const StepContext& context) {
    *context.at<uint32_t>(total) =
        static_cast<uint32_t>(kernels::portable::count_nonzero(context.at<uint8_t>(in), size));
  });
  const size_t count = *reinterpret_cast<const uint32_t*>(p.observe(counted));
  const Shape shape = flags.shape;
  const Address out = p.output(0, {shape.rank(), count}).address;
  if (shape.rank() == 0) return;
  p.step([=](const StepContext& context) {
    kernels::portable::locate_nonzero(context.at<uint8_t>(in), {shape.begin(), shape.rank()}, count,
                                      context.at<uint64_t>(out));
  });
}

constexpr Operator operators[] = {
    {.name = "NonZero",
     .engine = Engine::lite,
     .inputs = "x:T",
     .outputs = "indices:int64",
     .types = types::all,
     .infer = fixed_rank<2>,
     .plan = plan_non_zero},
};

}  // namespace

FOURLANE_FAMILY(selection_operators, operators)

}  // namespace fourlane
