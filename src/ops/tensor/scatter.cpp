// Writing by index.
#include <algorithm>
#include <cstring>
#include <optional>

#include "ops/common/copy.h"
#include "ops/common/indices.h"
#include "ops/common/reduction.h"
#include "ops/conv/window.h"

namespace fourlane {
namespace {

using kernels::Reduction;

// How an update is combined with the old value. Without a reduction it replaces that value, and of
// several updates the last one wins.
std::optional<Reduction> reduction_of(const Attributes& attributes) {
  static constexpr Reduction reductions[] = {Reduction::sum, Reduction::product, Reduction::max,
                                             Reduction::min};
  const size_t choice = attributes.choice("reduction", "none add mul max min");
  if (choice == 0) return std::nullopt;
  return reductions[choice - 1];
}

void combine_row(Reduction reduction, DataType type, const std::byte* from, std::byte* to,
                 size_t count) {
  const Domain domain = domain_of(type);
  for (size_t first = 0; first < count; first += wide_run) {
    Wide old[wide_run];
    Wide added[wide_run];
    const size_t run = std::min(wide_run, count - first);
    const size_t at = first * size_of(type);
    load_wide(type, to + at, 1, run, old);
    load_wide(type, from + at, 1, run, added);
    for (size_t i = 0; i < run; ++i) old[i] = combine(reduction, domain, old[i], added[i]);
    store_wide(domain, old, run, type, to + at);
  }
}

// Writes row i of `updates` into row positions[i] of `y`, for `count` rows of `width` elements.
void emit_scatter(Planning& p, const Operand& updates, Address positions, size_t count,
                  size_t width, const Operand& y,
                  std::optional<Reduction> reduction = std::nullopt) {
  const DataType type = y.type;
  const Address in = updates.address;
  const Address out = y.address;
  p.step([=](const StepContext& context) {
    const size_t bytes = width * size_of(type);
    for (size_t i = 0; i < count && bytes > 0; ++i) {
      const std::byte* from = context.at<std::byte>(in) + i * bytes;
      std::byte* to = context.at<std::byte>(out) + context.at<uint32_t>(positions)[i] * bytes;
      if (reduction) {
        combine_row(*reduction, type, from, to, width);
      } else {
        std::memcpy(to, from, bytes);
      }
    }
  });
}

// The output, which starts as input 0.
Operand updated_copy(Planning& p) {
  const Operand& x = p.input(0);
  const Operand y = p.output_in_place(0, x.shape);
  if (y.storage != x.storage || y.storage == Operand::no_storage) emit_broadcast(p, x, y);
  return y;
}

void infer_scatter(Inference& inference) {
  reduction_of(inference.attributes());
  same_rank(inference);
}

template <Rows Find(Planning&)>
void plan_scatter(Planning& p) {
  enum Input : uint8_t { data, indices, updates };
  const Rows rows = Find(p);
  check_input_shape(p, updates, "the updates", rows.shape);
  p.keep_steps();
  const Operand y = updated_copy(p);
  emit_scatter(p, p.input(updates), rows.positions, rows.count, rows.width, y,
               reduction_of(p.attributes()));
}

bool is_circular(const Attributes& attributes) {
  return attributes.choice("mode", "linear circular") != 0;
}

void infer_tensor_scatter(Inference& inference) {
  is_circular(inference.attributes());
  same_rank(inference);
}

void plan_tensor_scatter(Planning& p) {
  enum Input : uint8_t { past_cache, new_rows, write_indices };
  const Shape& cache = p.input(past_cache).shape;
  const Operand& update = p.input(new_rows);
  const size_t axis = p.axis(p.attributes().integer("axis", -2), cache.rank());
  if (axis == 0) fail(ErrorCode::bad_axis, "the axis must not be that of the batch");
  Shape expected = cache;
  expected[axis] = std::min(update.shape[axis], cache[axis]);
  check_input_shape(p, new_rows, "the update", expected);
  check_input_shape(p, write_indices, "write_indices", {cache[0]});
  const kernels::AxisView view = view_around(expected, axis);
  const Address positions = p.scratch(DataType::uint32, {view.outer, view.length}).address;
  const Address starts = p.input(write_indices).address;
  const size_t per_batch = cache.elements(1, axis);
  const auto capacity = static_cast<int64_t>(cache[axis]);
  const bool wraps = is_circular(p.attributes());
  // Finds the row of the cache for each row of the update.
  p.step([=](const StepContext& context) {
    const auto length = static_cast<int64_t>(view.length);
    for (size_t line = 0; line < view.outer; ++line) {
      const auto* given = context.at<const int64_t>(starts);
      const int64_t start = given != nullptr ? given[line / per_batch] : 0;
      if (start < 0 || (!wraps && start > capacity - length)) {
        return Fault{ErrorCode::bad_index, "an update at {} does not fit a cache of {}", start,
                     capacity};
      }
      for (size_t i = 0; i < view.length; ++i) {
        context.at<uint32_t>(positions)[line * view.length + i] =
            static_cast<uint32_t>(line * capacity + (start % capacity + i) % capacity);
      }
    }
    return Fault{};
  });
  const Operand y = updated_copy(p);
  emit_scatter(p, update, positions, view.outer * view.length, view.inner, y);
}

// The indices count through the whole output, as MaxPool's count through its input.
void plan_max_unpool(Planning& p) {
  enum Input : uint8_t { data, indices, output_shape };
  Shape shape = shape_in(p, output_shape);
  const Operand& x = p.input(data);
  check_input_shape(p, indices, "the indices", x.shape);
  check_input_shape(p, output_shape, "output_shape", {x.rank()});
  if (!p.input(output_shape)) {
    const Shape kernel = kernel_shape_of(p);
    check_input_rank(p, data, "the input", kernel.rank() + 2);
    const Geometry geometry =
        read_geometry(p, with_axis(without_axis(x.shape, 1), x.rank() - 1, x.shape[1]), kernel,
                      Sliding::transposed);
    shape = x.shape;
    for (size_t i = 0; i < geometry.rank; ++i) shape[i + 2] = geometry.axis(i).output;
  }
  const Operand y = expanded(p, zero(x.type), shape);
  const size_t count = x.elements();
  const Address positions = checked_positions(p, p.input(indices), count, count, {y.elements()});
  emit_scatter(p, x, positions, count, 1, y);
  p.set_output(0, y);
}

void infer_one_hot(Inference& inference) {
  if (inference.input(0).rank != unknown_rank) inference.set_rank(inference.input(0).rank + 1);
}

void plan_one_hot(Planning& p) {
  enum Input : uint8_t { index_list, class_count, off_and_on };
  const size_t depth = checked_size(scalar_integer(p, class_count, "the depth"));
  const Operand indices = converted(p, p.input(index_list), DataType::int64);
  const Operand& values = p.input(off_and_on);
  check_input_shape(p, off_and_on, "the values", {2});
  const size_t axis = p.axis(p.attributes().integer("axis", -1), indices.rank() + 1);
  const Operand y = expanded(p, values.view({}), with_axis(indices.shape, axis, depth));
  const kernels::AxisView view = view_around(y.shape, axis);
  const size_t width = size_of(y.type);
  const Address in = indices.address;
  const Address on = values.view({}, 1).address;
  const Address out = y.address;
  p.step([=](const StepContext& context) {
    const auto size = static_cast<int64_t>(view.length);
    for (size_t i = 0; i < view.outer * view.inner; ++i) {
      const int64_t index = context.at<int64_t>(in)[i];
      if (index < -size || index >= size) continue;
      const size_t row =
          i / view.inner * view.length + static_cast<size_t>(index < 0 ? index + size : index);
      std::memcpy(context.at<std::byte>(out) + (row * view.inner + i % view.inner) * width,
                  context.at<std::byte>(on), width);
    }
  });
  p.set_output(0, y);
}

constexpr TypeSet scatter_types = types::numbers | types::boolean;

constexpr Operator operators[] = {
    {.name = "ScatterElements",
     .engine = Engine::lite,
     .inputs = "data:T indices:index updates:T",
     .outputs = "y:T",
     .types = scatter_types,
     .attributes = "axis:int reduction:string",
     .infer = infer_scatter,
     .plan = plan_scatter<rows_along_axis>},
    {.name = "ScatterND",
     .engine = Engine::lite,
     .inputs = "data:T indices:index updates:T",
     .outputs = "y:T",
     .types = scatter_types,
     .attributes = "reduction:string",
     .infer = infer_scatter,
     .plan = plan_scatter<rows_by_tuples>},
    {.name = "TensorScatter",
     .inputs = "past_cache:T update:T write_indices:int64?",
     .outputs = "present_cache:T",
     .types = types::all,
     .attributes = "axis:int mode:string",
     .infer = infer_tensor_scatter,
     .plan = plan_tensor_scatter},
    {.name = "MaxUnpool",
     .inputs = "x:T indices:int64 output_shape:int64?",
     .outputs = "y:T",
     .types = types::floats,
     .attributes = "kernel_shape:ints! pads:ints strides:ints",
     .infer = same_rank,
     .plan = plan_max_unpool},
    {.name = "OneHot",
     .inputs = "indices:any depth:any values:T",
     .outputs = "y:T",
     .types = types::all,
     .attributes = "axis:int",
     .infer = infer_one_hot,
     .plan = plan_one_hot},
};

}  // namespace

FOURLANE_FAMILY(scatter_operators, operators)

}  // namespace fourlane
