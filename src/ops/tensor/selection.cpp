// NonZero, whose output size depends on the data. A step counts the results, and the rest is
// planned for that count.
#include <algorithm>

#include "ops/common/copy.h"
#include "ops/common/wide.h"

namespace fourlane {
namespace {

size_t observed_count(Planning& p, const Operand& count) {
  return *reinterpret_cast<const uint32_t*>(p.observe(count));
}

void plan_non_zero(Planning& p) {
  const Operand flags = converted(p, p.input(0), DataType::boolean);
  const Operand counted = p.scratch(DataType::uint32, {});
  const Address in = flags.address;
  const size_t size = flags.elements();
  const Address total = counted.address;
  p.step([=](const StepContext& context) {
    *context.at<uint32_t>(total) = static_cast<uint32_t>(
        std::count(context.at<uint8_t>(in), context.at<uint8_t>(in) + size, 1));
  });
  const size_t count = observed_count(p, counted);
  const Shape shape = flags.shape;
  const Address out = p.output(0, {shape.rank(), count}).address;
  p.step([=](const StepContext& context) {
    for (size_t i = 0, found = 0; found < count; ++i) {
      if (context.at<uint8_t>(in)[i] == 0) continue;
      for (size_t axis = shape.rank(), rest = i; axis-- > 0; rest /= shape[axis]) {
        context.at<uint64_t>(out)[axis * count + found] = rest % shape[axis];
      }
      ++found;
    }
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
