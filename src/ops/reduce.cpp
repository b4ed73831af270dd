#include "ops/reduce.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/copy.h"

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

bool keeps_axes(const Attributes& attributes) { return attributes.integer("keepdims", 1) != 0; }

void infer_reduce(Inference& inference) {
  if (keeps_axes(inference.attributes())) return same_rank(inference);
  const int rank = inference.input(0).rank;
  const int count = inference.constant_length(1);
  if (rank >= 0 && count > 0) inference.set_rank(rank - count);
  if (inference.node().input(1) == no_value &&
      inference.attributes().integer("noop_with_empty_axes") == 0)
    inference.set_rank(0);
}

void plan_reduce(Planning& p) {
  uint32_t mask = axis_mask(p, p.integers(1), p.input(0).rank());
  if (mask == 0 && p.attributes().integer("noop_with_empty_axes") == 0) mask = UINT32_MAX;
  Operand y = p.input(0);

  Shape result;
  Shape order;  // The axes that stay, then those that go.
  Shape going;
  for (size_t axis = 0; axis < y.rank(); ++axis) {
    const bool goes = (mask >> axis & 1) != 0;
    if (!goes || keeps_axes(p.attributes())) result.push_back(goes ? 1 : y.shape[axis]);
    if (y.shape[axis] != 1) (goes ? going : order).push_back(axis);
  }
  if (going.rank() == 0) return p.set_output(0, y.view(result));

  const size_t first = going[0];
  const size_t end = going.back() + 1;
  AxisView view{y.shape.elements(0, first), y.shape.elements(first, end),
                y.shape.elements(end, y.rank())};
  const auto splits_them = [&](size_t axis) { return axis > first && axis < end; };
  if (std::any_of(order.begin(), order.end(), splits_them)) {
    const size_t staying = order.rank();
    order.append(going);
    for (size_t axis = 0; axis < y.rank(); ++axis) {
      if (y.shape[axis] == 1) order.push_back(axis);
    }
    y = transposed(p, y, order);
    view = {y.shape.elements(0, staying), y.shape.elements(staying, y.rank()), 1};
  }
  p.set_output(0, reduced(p, p.variant<Reduction>(), y, view).view(result));
}

constexpr Operator reduction(const char* name, Reduction kind, TypeSet types = types::numbers) {
  return {
      name,         "Ti",        "T",          types,           "keepdims:i noop_with_empty_axes:i",
      infer_reduce, plan_reduce, Layout::axes, variant_of(kind)};
}

constexpr Operator operators[] = {
    reduction("ReduceSum", Reduction::sum),
    reduction("ReduceMean", Reduction::mean),
    reduction("ReduceProd", Reduction::product),
    reduction("ReduceMax", Reduction::max, types::numbers | types::boolean),
    reduction("ReduceMin", Reduction::min, types::numbers | types::boolean),
};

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
  p.step([=, type = x.type, in = x.address, out = y.address](const Memory& m) {
    if (type != DataType::float32)
      return reduce_wide(reduction, type, view, m.at<std::byte>(in), m.at<std::byte>(out));
    const size_t size = view.length * view.inner;
    m.split(view.outer, size, [&](size_t first, size_t last, size_t /*thread*/) {
      m.kernels.reduce(reduction, {last - first, view.length, view.inner}, m.at(in) + first * size,
                       m.at(out) + first * view.inner);
    });
  });
  return y;
}

std::span<const Operator> reduce_operators() { return operators; }

}  // namespace fourlane
