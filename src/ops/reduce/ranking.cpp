// The largest elements, and where they are.
#include <algorithm>
#include <cstring>

#include "ops/common/copy.h"
#include "ops/common/ordering.h"

namespace fourlane {
namespace {

using kernels::AxisView;

enum class Extreme : uint8_t { largest, least };

// The first element of line `i`. A line is the elements that differ only along the axis.
size_t line_start(const AxisView& view, size_t i) {
  return i / view.inner * view.length * view.inner + i % view.inner;
}

// As in NumPy, a NaN is both the largest and the least.
size_t find_extreme(DataType type, const std::byte* x, const AxisView& view, Extreme extreme,
                    bool takes_last) {
  const Domain domain = domain_of(type);
  size_t position = 0;
  uint64_t best = 0;
  for (size_t first = 0; first < view.length; first += wide_run) {
    Wide values[wide_run];
    const size_t run = std::min(wide_run, view.length - first);
    load_wide(type, x + first * view.inner * size_of(type), static_cast<ptrdiff_t>(view.inner), run,
              values);
    for (size_t i = 0; i < run; ++i) {
      uint64_t key = key_of(domain, values[i]);
      if (extreme == Extreme::least && (domain != Domain::real || key != nan_key)) key = ~key;
      if (key > best || (takes_last && key == best)) {
        best = key;
        position = first + i;
      }
    }
  }
  return position;
}

// An int64 scratch tensor [view.outer, view.inner].
Operand extreme_positions(Planning& p, const AxisView& view, Extreme extreme, bool takes_last) {
  const Operand& x = p.input(0);
  const Operand y = p.scratch(DataType::int64, {view.outer, view.inner});
  if (view.length == 0 && y.elements() > 0) fail(ErrorCode::bad_shape, "the axis is empty");
  const DataType type = x.type;
  const Address in = x.address;
  const Address out = y.address;
  p.step([=](const StepContext& context) {
    for (size_t i = 0; i < view.outer * view.inner; ++i) {
      const std::byte* line = context.at<std::byte>(in) + line_start(view, i) * size_of(type);
      context.at<uint64_t>(out)[i] = find_extreme(type, line, view, extreme, takes_last);
    }
  });
  return y;
}

void infer_arg_extreme(Inference& inference) {
  inference.set_rank(inference.input(0).rank -
                     (inference.attributes().integer("keepdims", 1) != 0 ? 0 : 1));
}

void plan_arg_extreme(Planning& p) {
  const Shape& shape = p.input(0).shape;
  const size_t axis = p.axis(p.attributes().integer("axis"), shape.rank());
  const Operand y = extreme_positions(p, view_around(shape, axis), p.variant<Extreme>(),
                                      p.attributes().integer("select_last_index") != 0);
  const Shape rest = without_axis(shape, axis);
  p.set_output(
      0, y.view(p.attributes().integer("keepdims", 1) != 0 ? with_axis(rest, axis, 1) : rest));
}

void plan_hardmax(Planning& p) {
  const Operand& x = p.input(0);
  const AxisView view = softmax_lines(p);
  if (x.elements() == 0) return p.set_output(0, x);
  const Address positions =
      extreme_positions(p, view, Extreme::largest, /*takes_last=*/false).address;
  const Operand y = expanded(p, zero(x.type), x.shape);
  const DataType type = x.type;
  const Address out = y.address;
  p.step([=](const StepContext& context) {
    const Wide one{.real = 1};
    for (size_t i = 0; i < view.outer * view.inner; ++i) {
      const size_t at =
          line_start(view, i) + static_cast<size_t>(context.at<int64_t>(positions)[i]) * view.inner;
      store_wide(Domain::real, &one, 1, type, context.at<std::byte>(out) + at * size_of(type));
    }
  });
  p.set_output(0, y);
}

// The result is sorted even where that is not asked for.
struct TopK {
  // The input and the outputs, around the axis.
  AxisView view, kept;
  DataType type;
  bool descending;
  Address in, scratch, values, indices;

  void operator()(const StepContext& context) const {
    auto* const ranked = context.at<Ranked>(scratch);
    const size_t width = size_of(type);
    for (size_t i = 0; i < view.outer * view.inner; ++i) {
      const std::byte* line = context.at<std::byte>(in) + line_start(view, i) * width;
      rank_line(type, line, view.inner, view.length, descending, ranked);
      sort_front(ranked, view.length, kept.length);
      for (size_t rank = 0, at = line_start(kept, i); rank < kept.length;
           ++rank, at += view.inner) {
        context.at<int64_t>(indices)[at] = ranked[rank].position;
        std::memcpy(context.at<std::byte>(values) + at * width,
                    line + ranked[rank].position * view.inner * width, width);
      }
    }
  }
};

void plan_top_k(Planning& p) {
  const int64_t k = scalar_integer(p, 1, "k");
  const Operand& x = p.input(0);
  const size_t axis = p.axis(p.attributes().integer("axis", -1), x.rank());
  if (k < 0 || k > static_cast<int64_t>(x.shape[axis])) {
    fail(ErrorCode::bad_shape, "k must be from 0 to {}, but is {}", x.shape[axis], k);
  }
  Shape shape = x.shape;
  shape[axis] = static_cast<size_t>(k);
  const Operand values = p.scratch(x.type, shape);
  const Operand indices = p.scratch(DataType::int64, shape);
  const Address scratch = ranked_scratch(p, x.shape[axis]);
  p.step(TopK{.view = view_around(x.shape, axis),
              .kept = view_around(shape, axis),
              .type = x.type,
              .descending = p.attributes().integer("largest", 1) != 0,
              .in = x.address,
              .scratch = scratch,
              .values = values.address,
              .indices = indices.address});
  p.set_output(0, values);
  p.set_output(1, indices);
}

constexpr const char* arg_attributes = "axis:int keepdims:int select_last_index:int";

constexpr Operator operators[] = {
    {.name = "ArgMax",
     .engine = Engine::lite,
     .inputs = "x:T",
     .outputs = "indices:int64",
     .types = types::numbers,
     .attributes = arg_attributes,
     .infer = infer_arg_extreme,
     .plan = plan_arg_extreme},
    {.name = "ArgMin",
     .engine = Engine::lite,
     .inputs = "x:T",
     .outputs = "indices:int64",
     .types = types::numbers,
     .attributes = arg_attributes,
     .infer = infer_arg_extreme,
     .plan = plan_arg_extreme,
     .variant = variant_of(Extreme::least)},
    {.name = "Hardmax",
     .inputs = "x:T",
     .outputs = "y:T",
     .types = types::reals,
     .attributes = "axis:int flatten:int",
     .infer = same_rank,
     .plan = plan_hardmax,
     .traits = Trait::discontinuous},
    {.name = "TopK",
     .engine = Engine::lite,
     .inputs = "x:T k:index",
     .outputs = "values:T? indices:int64?",
     .types = types::numbers,
     .attributes = "axis:int largest:int sorted:int",
     .infer = same_rank,
     .plan = plan_top_k},
};

}  // namespace

FOURLANE_FAMILY(ranking_operators, operators)

}  // namespace fourlane
