#include <algorithm>

#include "ops/common/copy.h"
#include "ops/common/wide.h"

namespace fourlane {
namespace {

enum Input : uint8_t { data, pad_list, constant_value, axis_list };
enum class Mode : uint8_t { constant, reflect, edge, wrap };

Mode mode_of(const Attributes& attributes) {
  return static_cast<Mode>(attributes.choice("mode", "constant reflect edge wrap"));
}

void infer_pad(Inference& inference) {
  mode_of(inference.attributes());
  same_rank(inference);
}

// Pads one axis with copies of its own elements.
Operand extended(Planning& p, Operand x, Mode mode, size_t axis, size_t before, size_t after) {
  const size_t size = x.shape[axis];
  if (size == 0) fail(ErrorCode::bad_shape, "an empty axis has nothing to repeat");
  const bool wraps = mode == Mode::wrap && size > 1;
  const bool reflects = mode == Mode::reflect && size > 1;
  // A margin that is longer than the axis takes several rounds. Each but its last adds a multiple
  // of `period`, so the pattern goes on from the new end as it did from the old.
  const size_t period = reflects ? size - 1 : size;
  while (before + after > 0) {
    const size_t length = x.shape[axis];
    const size_t reach = wraps || reflects ? (length - reflects) / period * period : SIZE_MAX;
    const size_t head = std::min(before, reach);
    const size_t tail = std::min(after, reach);
    const ptrdiff_t direction = wraps - reflects;
    const struct {
      size_t first, count;
      ptrdiff_t direction;
    } parts[] = {{wraps ? reach - head : reflects * head, head, direction},
                 {0, length, 1},
                 {wraps ? length - reach : length - 1 - reflects, tail, direction}};
    Shape shape = x.shape;
    shape[axis] = head + length + tail;
    const Operand y = p.scratch(x.type, shape);
    Strided to{y.address, strides_of(shape)};
    const size_t step = to.strides[axis] * size_of(x.type);
    for (const auto& part : parts) {
      Strided from{x.address + part.first * step, strides_of(x.shape)};
      from.strides[axis] *= part.direction;
      shape[axis] = part.count;
      emit_copy(p, x.type, shape, from, to);
      to.address = to.address + part.count * step;
    }
    x = y;
    before -= head;
    after -= tail;
  }
  return x;
}

void plan_pad(Planning& p) {
  const Integers pads = p.integers(pad_list);
  const size_t rank = p.input(data).rank();
  const Shape axes = stored_axes(p, p.integers(axis_list), rank, rank);
  if (pads.size() != 2 * axes.rank()) {
    fail(ErrorCode::bad_shape, "pads {} must have {} entries", pads, 2 * axes.rank());
  }
  const Mode mode = mode_of(p.attributes());
  const bool has_fill =
      mode == Mode::constant && p.input(constant_value) && p.input(constant_value).elements() > 0;
  if (has_fill) check_scalar(p, constant_value, "constant_value");

  // Negative pads crop first.
  Operand y = p.input(data);
  const Strides strides = strides_of(y.shape);
  Shape kept = y.shape;
  Shape before = y.shape;
  for (size_t axis = 0; axis < rank; ++axis) before[axis] = 0;
  Shape after = before;
  size_t first = 0;
  for (size_t i = 0; i < axes.rank(); ++i) {
    const size_t axis = axes[i];
    const auto size = static_cast<int64_t>(kept[axis]);
    const int64_t begin = std::clamp<int64_t>(pads[i], INT64_MIN / 4, INT64_MAX / 4);
    const int64_t end = std::clamp<int64_t>(pads[i + axes.rank()], INT64_MIN / 4, INT64_MAX / 4);
    const auto total = static_cast<int64_t>(checked_size(size + begin + end));
    const int64_t cropped = std::clamp<int64_t>(-begin, 0, size);
    kept[axis] = static_cast<size_t>(std::clamp(size + end, cropped, size) - cropped);
    before[axis] = static_cast<size_t>(std::clamp<int64_t>(begin, 0, total));
    after[axis] = static_cast<size_t>(total) - before[axis] - kept[axis];
    first += static_cast<size_t>(cropped) * strides[axis];
  }
  y = strided_view(p, y, kept, strides, first);

  if (mode == Mode::constant) {
    return p.set_output(
        0, padded(p, y, before, after, has_fill ? p.input(constant_value) : zero(y.type)));
  }
  for (size_t axis = rank; axis-- > 0;) {
    if (before[axis] + after[axis] > 0) y = extended(p, y, mode, axis, before[axis], after[axis]);
  }
  p.set_output(0, y);
}

constexpr Operator operators[] = {
    {.name = "Pad",
     .engine = Engine::lite,
     .inputs = "x:T pads:index constant_value:T? axes:index?",
     .outputs = "y:T",
     .types = types::all,
     .attributes = "mode:string",
     .infer = infer_pad,
     .plan = plan_pad,
     .primitive = Primitive::copy,
     .layout = Layout::axes},
};

}  // namespace

FOURLANE_FAMILY(pad_operators, operators)

}  // namespace fourlane
