// Operators that rearrange, cut, join or repeat tensors.
#include <algorithm>

#include "ops/common/copy.h"
#include "ops/common/wide.h"

namespace fourlane {
namespace {

void infer_transpose(Inference& inference) {
  const Integers& order = inference.attributes().integers("perm");
  if (order.empty()) return same_rank(inference);
  inference.set_rank(static_cast<int>(std::min(order.size(), max_rank + 1)));
}

void plan_transpose(Planning& p) {
  const Operand& x = p.input(0);
  Shape permutation = order_in(p, "perm", x.rank());
  if (p.attributes().integers("perm").empty()) {
    for (size_t axis = 0; axis < x.rank(); ++axis) permutation[axis] = x.rank() - 1 - axis;
  }
  p.set_output(0, transposed(p, x, permutation));
}

struct Extent {
  size_t first = 0;
  size_t count = 0;
};

Extent slice_extent(int64_t size, int64_t start, int64_t end, int64_t step) {
  if (size == 0) return {};
  const auto position = [&](int64_t index, int64_t lowest, int64_t highest) {
    return std::clamp(index < 0 ? index + size : index, lowest, highest);
  };
  // onnxruntime takes these two for "as far as it goes" in either direction, and files rely on it.
  if (step < 0 && (end == INT32_MAX || end == INT64_MAX)) end = INT64_MIN;
  const int64_t last = step > 0 ? size : size - 1;
  start = position(start, 0, last);
  end = position(end, step > 0 ? 0 : -1, last);
  const int64_t distance = step > 0 ? end - start : start - end;
  if (distance <= 0) return {};
  return {static_cast<size_t>(start), static_cast<size_t>((distance - 1) / std::abs(step) + 1)};
}

// What a Slice reads.
struct Region {
  Shape shape;
  size_t first = 0;
};

// A Slice of some tensor, apart from its starts and ends.
struct Slicing {
  Shape input, axes;
  std::array<int64_t, max_rank> steps;

  Region region(const int64_t* starts, const int64_t* ends) const {
    Region region{input};
    for (size_t i = 0; i < axes.rank(); ++i) {
      const size_t axis = axes[i];
      const Extent extent =
          slice_extent(static_cast<int64_t>(input[axis]), starts[i], ends[i], steps[i]);
      region.shape[axis] = extent.count;
      region.first += extent.first * input.elements(axis + 1, input.rank());
    }
    return region;
  }

  Strides strides(const Shape& result) const {
    Strides strides = strides_of(input);
    for (size_t i = 0; i < axes.rank(); ++i) {
      if (result[axes[i]] > 1) strides[axes[i]] *= static_cast<ptrdiff_t>(steps[i]);
    }
    return strides;
  }
};

enum SliceInput : uint8_t { sliced_data, start_list, end_list, axis_list, step_list };

// A window that moves with a loop's counter would need a new plan in each iteration. So a step
// finds its place, and the plan depends only on its shape. A large window is worth a new plan,
// which can make it a view.
Operand moving_window(Planning& p, const Slicing& slicing) {
  constexpr size_t largest_copy = 32 * 1024;
  const Operand& x = p.input(sliced_data);
  const Address starts = converted(p, p.input(start_list), DataType::int64).address;
  const Address ends = converted(p, p.input(end_list), DataType::int64).address;
  const Operand found = p.scratch(DataType::uint8, {sizeof(Region)});
  const Address place = found.address;
  p.step([=](const StepContext& context) {
    *context.at<Region>(place) =
        slicing.region(context.at<int64_t>(starts), context.at<int64_t>(ends));
  });
  const Shape& shape = *reinterpret_cast<const Shape*>(p.observe(found.view({sizeof(Shape)})));
  const Strides strides = slicing.strides(shape);
  if (byte_size(x.type, shape) <= largest_copy)
    return strided_copy(p, x, shape, strides, place + offsetof(Region, first));
  return strided_view(p, x, shape, strides,
                      reinterpret_cast<const Region*>(p.observe(found))->first);
}

void plan_slice(Planning& p) {
  const Operand& x = p.input(sliced_data);
  const auto is_list = [&](size_t i) { return p.input(i).rank() == 1; };
  const bool moves =
      p.is_in_loop() && is_list(start_list) && is_list(end_list) && !p.input(start_list).is_known();
  const Integers starts = moves ? Integers() : p.integers(start_list);
  const Integers ends = moves ? Integers() : p.integers(end_list);
  const Integers steps = p.integers(step_list);
  const size_t count = p.input(start_list).elements();
  Slicing slicing{x.shape, stored_axes(p, p.integers(axis_list), count, x.rank())};
  if (p.input(end_list).elements() != count || slicing.axes.rank() != count ||
      (!steps.empty() && steps.size() != count)) {
    fail(ErrorCode::bad_shape, "starts, ends, axes and steps must be of one length");
  }
  for (size_t i = 0; i < count; ++i) {
    slicing.steps[i] = steps.empty() ? 1 : std::max(steps[i], -INT64_MAX);
    if (slicing.steps[i] == 0) fail(ErrorCode::bad_attribute, "a step must not be 0");
  }
  if (moves) return p.set_output(0, moving_window(p, slicing));
  const auto [shape, first] = slicing.region(starts.data(), ends.data());
  p.set_output(0, strided_view(p, x, shape, slicing.strides(shape), first));
}

// A tensor without that axis broadcasts to any position, and so does one with a single position.
void plan_last_position(Planning& p) {
  const Operand& x = p.input(0);
  const size_t positions = x.rank() < 2 ? 1 : x.shape[x.rank() - 2];
  p.set_output(0, positions <= 1 ? x : sliced(p, x, x.rank() - 2, positions - 1, 1));
}

void plan_concat(Planning& p) {
  const size_t axis = p.axis(p.attributes().integer("axis"), p.input(0).rank());
  if (p.input_count() == 1) return p.set_output(0, p.input(0));
  // This may be a key-value cache and its new tokens, and such a cache can grow in place.
  if (axis == 2 && p.input(0).rank() == 4 && p.input_count() == 2)
    return p.set_output(0, appended(p, 0, permuted(p.input(1))));
  if (p.input(0).order == CacheOrder::plain)
    return p.set_output(0, concatenated(p, p.inputs(), axis, /*may_extend=*/true));
  // Any other use of a time-major cache needs it in its plain order.
  std::vector<Operand> parts(p.inputs().begin(), p.inputs().end());
  parts[0] = dense(p, permuted(parts[0]));
  p.set_output(0, concatenated(p, parts, axis));
}

void plan_split(Planning& p) {
  const Integers sizes = p.integers(1);
  const Operand& x = p.input(0);
  const size_t axis = p.axis(p.attributes().integer("axis"), x.rank());
  const size_t length = x.shape[axis];
  const size_t count = p.node().outputs.size();
  // This also counts any last outputs that are left out.
  const size_t parts =
      checked_size(p.attributes().integer("num_outputs", static_cast<int64_t>(count)));
  int64_t total = 0;
  for (const int64_t size : sizes) total += static_cast<int64_t>(checked_size(size));
  if (!sizes.empty() && (sizes.size() != parts || total != static_cast<int64_t>(length))) {
    fail(ErrorCode::bad_shape, "sizes {} do not split {} into {} parts", sizes, length, parts);
  }
  for (size_t i = 0, first = 0; i < count; ++i) {
    const size_t size = sizes.empty() ? std::min((length + parts - 1) / parts, length - first)
                                      : static_cast<size_t>(sizes[i]);
    if (p.wants_output(i)) p.set_output(i, sliced(p, x, axis, first, size));
    first += size;
  }
}

void infer_expand(Inference& inference) {
  const int rank = inference.input(0).rank;
  const int length = inference.constant_length(1);
  if (rank >= 0 && length >= 0) inference.set_rank(std::max(rank, length));
}

void plan_expand(Planning& p) {
  const Shape given = shape_in(p, 1);
  const Operand& x = p.input(0);
  const Shape shape = broadcast(x.shape, given);
  p.set_output(0, strided_view(p, x, shape, broadcast_strides(x.shape, shape)));
}

void plan_tile(Planning& p) {
  const Shape repeats = shape_in(p, 1);
  Operand y = p.input(0);
  if (repeats.rank() != y.rank()) {
    fail(ErrorCode::bad_shape, "repeats {} must have one entry for each axis", repeats);
  }
  for (size_t axis = y.rank(); axis-- > 0;) {
    Shape shape = y.shape;
    const size_t run = shape.elements(axis, shape.rank());
    shape[axis] = checked_size(static_cast<int64_t>(uint64_t{shape[axis]} * repeats[axis]));
    const Shape copies{shape.elements(0, axis), repeats[axis], run};
    y = strided_view(p, y, copies, {static_cast<ptrdiff_t>(run), 0, 1}).view(shape);
  }
  p.set_output(0, y);
}

constexpr Operator operators[] = {
    {.name = "Transpose",
     .engine = Engine::lite,
     .inputs = "x:T",
     .outputs = "y:T",
     .types = types::all,
     .attributes = "perm:ints",
     .infer = infer_transpose,
     .plan = plan_transpose,
     .primitive = Primitive::copy,
     .traits = Trait::rearranges},
    {.name = "Slice",
     .engine = Engine::lite,
     .inputs = "x:T starts:index ends:index axes:index? steps:index?",
     .outputs = "y:T",
     .types = types::all,
     .infer = same_rank,
     .plan = plan_slice,
     .primitive = Primitive::copy,
     .traits = Trait::selects,
     .layout = Layout::axes},
    {.name = "fourlane.LastPosition",
     .engine = Engine::lite,
     .inputs = "x:T",
     .outputs = "y:T",
     .types = types::all,
     .infer = same_rank,
     .plan = plan_last_position,
     .primitive = Primitive::copy},
    {.name = "Concat",
     .engine = Engine::lite,
     .inputs = "inputs:T...",
     .outputs = "y:T",
     .types = types::all,
     .attributes = "axis:int!",
     .infer = same_rank,
     .plan = plan_concat,
     .primitive = Primitive::copy,
     .traits = Trait::concatenates,
     .layout = Layout::axes,
     .cache_inputs = {0}},
    {.name = "Split",
     .engine = Engine::lite,
     .inputs = "x:T split:index?",
     .outputs = "outputs:T?...",
     .types = types::all,
     .attributes = "axis:int num_outputs:int",
     .infer = same_rank,
     .plan = plan_split,
     .primitive = Primitive::copy,
     .traits = Trait::selects,
     .layout = Layout::axes},
    {.name = "Expand",
     .engine = Engine::lite,
     .inputs = "x:T shape:index",
     .outputs = "y:T",
     .types = types::all,
     .infer = infer_expand,
     .plan = plan_expand,
     .primitive = Primitive::copy,
     .traits = Trait::takes_shape},
    {.name = "Tile",
     .engine = Engine::lite,
     .inputs = "x:T repeats:index",
     .outputs = "y:T",
     .types = types::all,
     .infer = same_rank,
     .plan = plan_tile,
     .primitive = Primitive::copy},
};

}  // namespace

FOURLANE_FAMILY(movement_operators, operators)

}  // namespace fourlane
