// Writing by index.
#include <algorithm>
#include <optional>

#include "kernels/portable/indexing.h"
#include "kernels/portable/move.h"
#include "ops/common/copy.h"
#include "ops/common/indices.h"
#include "ops/common/wide.h"
#include "ops/conv/window.h"

namespace fourlane {
namespace {

using kernels::Reduction;
using kernels::portable::CombiningScatter;
using kernels::portable::scatter_combined;

// How an update is combined with the old value. Without a reduction it replaces that value, and of
// several updates the last one wins.
std::optional<Reduction> reduction_of(const Attributes& attributes) {
  static constexpr Reduction reductions[] = {Reduction::sum, Reduction::product, Reduction::max,
                                             Reduction::min};
  const size_t choice = attributes.choice("reduction", "none add mul max min");
  if (choice == 0) return std::nullopt;
  return reductions[choice - 1];
}

// The types that lite leaves to the full engine.
constexpr TypeSet rare_types = only(DataType::float64) | only(DataType::int16) |
                               only(DataType::uint16) | only(DataType::uint32) |
                               only(DataType::uint64);

CombiningScatter* common_kernel(DataType type) {
  switch (type) {
    case DataType::int32: return scatter_combined<int32_t>;
    case DataType::int64: return scatter_combined<int64_t>;
    case DataType::int8: return scatter_combined<int8_t>;
    case DataType::uint8:
    case DataType::boolean: return scatter_combined<uint8_t>;
    default: return scatter_combined<float>;
  }
}

CombiningScatter* rare_kernel(DataType type) {
  switch (type) {
    case DataType::float64: return scatter_combined<double>;
    case DataType::int16: return scatter_combined<int16_t>;
    case DataType::uint16: return scatter_combined<uint16_t>;
    case DataType::uint32: return scatter_combined<uint32_t>;
    default: return scatter_combined<uint64_t>;
  }
}

// Writes row i of `updates` into row positions[i] of `y`, for `count` rows of `width` elements.
// With a kernel, it combines the two by the reduction.
void emit_scatter(Planning& p, const Operand& updates, Address positions, size_t count,
                  size_t width, const Operand& y, CombiningScatter* kernel = nullptr,
                  Reduction reduction = {}) {
  const size_t row_bytes = width * size_of(y.type);
  const Address in = updates.address;
  const Address out = y.address;
  p.step([=](const StepContext& context) {
    const auto* from = context.at<const std::byte>(in);
    const auto* rows = context.at<const uint32_t>(positions);
    auto* to = context.at<std::byte>(out);
    if (kernel != nullptr) return kernel(reduction, row_bytes, from, rows, count, to);
    kernels::portable::scatter_items(row_bytes, from, rows, count, to);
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
  const bool combines = reduction_of(inference.attributes()).has_value();
  if (is_full_engine() && combines) check_type(inference.input(0).type, ~types::string);
  same_rank(inference);
}

void plan_updates(Planning& p, const Rows& rows, CombiningScatter* kernel) {
  enum Input : uint8_t { data, indices, updates };
  check_input_shape(p, updates, "the updates", rows.shape);
  p.keep_steps();
  const DataType type = p.input(data).type;
  std::optional<Reduction> reduction = reduction_of(p.attributes());
  // A sum of bools is true if either is.
  if (type == DataType::boolean && reduction == Reduction::sum) reduction = Reduction::max;
  // Half floats are combined in float32, and rounded once.
  const Operand y =
      reduction && is_half(type) ? converted(p, p.input(data), DataType::float32) : updated_copy(p);
  emit_scatter(p, converted(p, p.input(updates), y.type), rows.positions, rows.count, rows.width, y,
               reduction ? kernel : nullptr, reduction.value_or(Reduction{}));
  p.set_output(0, converted(p, y, type));
}

template <Rows Find(Planning&), CombiningScatter* KernelFor(DataType)>
void plan_scatter(Planning& p) {
  plan_updates(p, Find(p), KernelFor(p.input(0).type));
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
  for (const size_t i : {0, 1}) check_type(inference.input(i).type, ~types::string);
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
    const auto* next = context.at<const int64_t>(in);
    for (size_t line = 0; line < view.outer; ++line) {
      for (size_t i = 0; i < view.inner; ++i) {
        const int64_t index = *next++;
        if (index < -size || index >= size) continue;
        const size_t row =
            line * view.length + static_cast<size_t>(index < 0 ? index + size : index);
        kernels::portable::copy_bytes(context.at<std::byte>(on),
                                      context.at<std::byte>(out) + (row * view.inner + i) * width,
                                      width);
      }
    }
  });
  p.set_output(0, y);
}

constexpr Operator operators[] = {
    {.name = "ScatterElements",
     .engine = Engine::lite,
     .inputs = "data:T indices:index updates:T",
     .outputs = "y:T",
     .types = types::all,
     .attributes = "axis:int reduction:string",
     .infer = infer_scatter,
     .plan = plan_scatter<rows_along_axis, common_kernel>,
     .only_full = {.types = rare_types, .plan = plan_scatter<rows_along_axis, rare_kernel>},
     .traits = Trait::updates},
    {.name = "ScatterND",
     .engine = Engine::lite,
     .inputs = "data:T indices:index updates:T",
     .outputs = "y:T",
     .types = types::all,
     .attributes = "reduction:string",
     .infer = infer_scatter,
     .plan = plan_scatter<rows_by_tuples, common_kernel>,
     .only_full = {.types = rare_types, .plan = plan_scatter<rows_by_tuples, rare_kernel>},
     .traits = Trait::updates},
    {.name = "TensorScatter",
     .inputs = "past_cache:T update:T write_indices:int64?",
     .outputs = "present_cache:T",
     .types = types::all,
     .attributes = "axis:int mode:string",
     .infer = infer_tensor_scatter,
     .plan = plan_tensor_scatter,
     .traits = Trait::updates},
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
