#include "kernels/portable/reduce.h"
#include "ops/common/reduction.h"

namespace fourlane {
namespace {

using kernels::Reduction;
using kernels::portable::scan;

struct Accumulate {
  void (*kernel)(const kernels::portable::Scan&, const void* x, void* y);
  kernels::portable::Scan op;
  size_t width;
  Address in, out;

  void operator()(const StepContext& context) const {
    const size_t size = op.view.length * op.view.inner;
    context.split(op.view.outer, size, [&](size_t first, size_t last, size_t /*thread*/) {
      kernels::portable::Scan part = op;
      part.view.outer = last - first;
      const size_t start = first * size * width;
      kernel(part, context.at<void>(in + start), context.at<void>(out + start));
    });
  }
};

template <Reduction Kind>
void plan_cumulative(Planning& p) {
  const int64_t given_axis = scalar_integer(p, 1, "the axis");
  const DataType type = p.input(0).type;
  const size_t axis = p.axis(given_axis, p.input(0).rank());
  const Operand x = widened_to_32_bits(p, p.input(0));
  const Operand y = x.type == type ? p.output_in_place(0, x.shape) : x;
  const size_t width = size_of(x.type);
  const auto of_reals = width == 4 ? scan<float, Kind> : scan<double, Kind>;
  const auto of_integers = width == 4 ? scan<uint32_t, Kind> : scan<uint64_t, Kind>;
  p.step(Accumulate{.kernel = is_floating(type) ? of_reals : of_integers,
                    .op = {.view = view_around(x.shape, axis),
                           .is_exclusive = p.attributes().integer("exclusive") != 0,
                           .is_reversed = p.attributes().integer("reverse") != 0},
                    .width = width,
                    .in = x.address,
                    .out = y.address});
  if (x.type != type) p.set_output(0, converted(p, y, type));
}

constexpr Operator operators[] = {
    {.name = "CumSum",
     .engine = Engine::lite,
     .inputs = "x:T axis:index",
     .outputs = "y:T",
     .types = types::numbers,
     .attributes = "exclusive:int reverse:int",
     .infer = same_rank,
     .plan = plan_cumulative<Reduction::sum>},
    {.name = "CumProd",
     .inputs = "x:T axis:index",
     .outputs = "y:T",
     .types = types::numbers,
     .attributes = "exclusive:int reverse:int",
     .infer = same_rank,
     .plan = plan_cumulative<Reduction::product>},
};

}  // namespace

FOURLANE_FAMILY(cumulative_operators, operators)

}  // namespace fourlane
