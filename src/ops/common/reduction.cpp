#include "ops/common/reduction.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace fourlane {
namespace {

using kernels::AxisView;
using kernels::Reduction;

Wide divide(Domain domain, Wide sum, size_t count) {
  if (domain == Domain::real) return {.real = sum.real / static_cast<double>(count)};
  if (count == 0) return {};
  if (domain == Domain::unsigned_integer) return {sum.bits / count};
  return {static_cast<uint64_t>(sum.integer() / static_cast<int64_t>(count))};
}

void reduce_wide(Reduction reduction, DataType type, const AxisView& view, const std::byte* x,
                 std::byte* y) {
  const Domain domain = domain_of(type);
  const size_t width = size_of(type);
  for (size_t at = 0; at < view.outer * view.inner; ++at) {
    const size_t start = at / view.inner * view.length * view.inner + at % view.inner;
    Wide result = identity(reduction, type);
    for (size_t first = 0; first < view.length; first += wide_run) {
      Wide terms[wide_run];
      const size_t run = std::min(wide_run, view.length - first);
      load_wide(type, x + (start + first * view.inner) * width, static_cast<ptrdiff_t>(view.inner),
                run, terms);
      for (size_t i = 0; i < run; ++i) result = combine(reduction, domain, result, terms[i]);
    }
    if (reduction == Reduction::mean) result = divide(domain, result, view.length);
    store_wide(domain, &result, 1, type, y + at * width);
  }
}

void emit(Planning& p, const descriptor::Reduce& reduce) {
  if (p.offload(reduce)) return;
  const Reduction reduction = reduce.reduction;
  const AxisView view = reduce.axis;
  const DataType type = reduce.x.type;
  const Address x = reduce.x.address;
  const Address y = reduce.y.address;
  p.step([=](const StepContext& context) {
    if (type != DataType::float32)
      return reduce_wide(reduction, type, view, context.at<std::byte>(x), context.at<std::byte>(y));
    const size_t size = view.length * view.inner;
    context.split(view.outer, size, [&](size_t first, size_t last, size_t /*thread*/) {
      context.kernels.reduce(reduction, {last - first, view.length, view.inner},
                             context.at(x) + first * size, context.at(y) + first * view.inner);
    });
  });
}

}  // namespace

Wide identity(Reduction reduction, DataType type) {
  const bool is_extreme = reduction == Reduction::max || reduction == Reduction::min;
  const bool lowest = reduction == Reduction::max;
  const uint64_t neutral = reduction == Reduction::product ? 1 : 0;
  if (is_floating(type)) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    return {.real = !is_extreme ? static_cast<double>(neutral) : lowest ? -infinity : infinity};
  }
  if (!is_extreme) return {neutral};
  const uint64_t highest = UINT64_MAX >> (64 - 8 * size_of(type) + is_signed_integer(type));
  return {!lowest ? highest : is_signed_integer(type) ? ~highest : 0};
}

Wide combine(Reduction reduction, Domain domain, Wide a, Wide b) {
  const bool is_real = domain == Domain::real;
  if (is_real && std::isnan(b.real)) return b;
  switch (reduction) {
    case Reduction::max: return is_less(domain, a, b) ? b : a;
    case Reduction::min: return is_less(domain, b, a) ? b : a;
    case Reduction::product: return is_real ? Wide{.real = a.real * b.real} : Wide{a.bits * b.bits};
    default: return is_real ? Wide{.real = a.real + b.real} : Wide{a.bits + b.bits};
  }
}

Operand reduced(Planning& p, Reduction reduction, const Operand& x, const AxisView& view) {
  const Operand y = p.scratch(x.type, {view.outer, view.inner});
  emit(p, descriptor::Reduce{.reduction = reduction, .axis = view, .x = x, .y = y});
  return y;
}

}  // namespace fourlane
