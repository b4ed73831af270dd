#include <algorithm>
#include <utility>

#include "ops/common/reduction.h"

namespace fourlane {
namespace {

using kernels::Reduction;

// The running result stays in 64 bits, so a long float32 sum does not drift.
struct Accumulate {
  kernels::AxisView view;
  Reduction reduction;
  DataType type;
  bool is_exclusive, is_reversed;
  Address in, out;

  void operator()(const StepContext& context) const {
    const Domain domain = domain_of(type);
    Wide totals[wide_run];
    Wide terms[wide_run];
    for (size_t outer = 0; outer < view.outer; ++outer) {
      for (size_t first = 0; first < view.inner; first += wide_run) {
        const size_t run = std::min(wide_run, view.inner - first);
        std::fill_n(totals, run, identity(reduction, type));
        for (size_t i = 0; i < view.length; ++i) {
          const size_t row = outer * view.length + (is_reversed ? view.length - 1 - i : i);
          const size_t at = (row * view.inner + first) * size_of(type);
          load_wide(type, context.at<std::byte>(in) + at, 1, run, terms);
          // This leaves the totals before the row in `terms`, which are the exclusive result.
          for (size_t k = 0; k < run; ++k) {
            terms[k] = std::exchange(totals[k], combine(reduction, domain, totals[k], terms[k]));
          }
          store_wide(domain, is_exclusive ? terms : totals, run, type,
                     context.at<std::byte>(out) + at);
        }
      }
    }
  }
};

void plan_cumulative(Planning& p) {
  const int64_t given_axis = scalar_integer(p, 1, "the axis");
  const Operand& x = p.input(0);
  const size_t axis = p.axis(given_axis, x.rank());
  const Address out = p.output_in_place(0, x.shape).address;
  p.step(Accumulate{.view = view_around(x.shape, axis),
                    .reduction = p.variant<Reduction>(),
                    .type = x.type,
                    .is_exclusive = p.attributes().integer("exclusive") != 0,
                    .is_reversed = p.attributes().integer("reverse") != 0,
                    .in = x.address,
                    .out = out});
}

constexpr Operator operators[] = {
    {.name = "CumSum",
     .engine = Engine::lite,
     .inputs = "x:T axis:index",
     .outputs = "y:T",
     .types = types::numbers,
     .attributes = "exclusive:int reverse:int",
     .infer = same_rank,
     .plan = plan_cumulative,
     .variant = variant_of(Reduction::sum)},
    {.name = "CumProd",
     .inputs = "x:T axis:index",
     .outputs = "y:T",
     .types = types::numbers,
     .attributes = "exclusive:int reverse:int",
     .infer = same_rank,
     .plan = plan_cumulative,
     .variant = variant_of(Reduction::product)},
};

}  // namespace

FOURLANE_FAMILY(cumulative_operators, operators)

}  // namespace fourlane
