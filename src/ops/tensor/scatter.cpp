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

// How an update meets what is there. Without a reduction it replaces that, and the last one wins.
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

void emit_scatter(Planning& p, const Operand& updates, Address positions, size_t count,
                  size_t width, const Operand& y,
                  std::optional<Reduction> reduction = std::nullopt) {
  p.step([=, type = y.type, in = updates.address, out = y.address](const StepContext& context) {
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
  const Rows rows = Find(p);
  check_input_shape(p, 2, "the updates", rows.shape);
  p.keep_steps();
  emit_scatter(p, p.input(2), rows.positions, rows.count, rows.width, updated_copy(p),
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
  const Shape& cache = p.input(0).shape;
  const Operand& update = p.input(1);
  const size_t axis = p.axis(p.attributes().integer("axis", -2), cache.rank());
  if (axis == 0) fail(ErrorCode::bad_axis, "the axis must not be that of the batch");
  Shape expected = cache;
  expected[axis] = std::min(update.shape[axis], cache[axis]);
  check_input_shape(p, 1, "the update", expected);
  check_input_shape(p, 2, "write_indices", {cache[0]});
  const kernels::AxisView view = view_around(expected, axis);
  const Address positions = p.scratch(DataType::uint32, {view.outer, view.length}).address;
  p.step([=, starts = p.input(2).address, per_batch = cache.elements(1, axis),
          room = static_cast<int64_t>(cache[axis]),
          wraps = is_circular(p.attributes())](const StepContext& context) {
    const auto length = static_cast<int64_t>(view.length);
    for (size_t line = 0; line < view.outer; ++line) {
      const auto* given = context.at<const int64_t>(starts);
      const int64_t start = given != nullptr ? given[line / per_batch] : 0;
      if (start < 0 || (!wraps && start > room - length)) {
        return Fault{ErrorCode::bad_index, "an update at {} does not fit a cache of {}", start,
                     room};
      }
      for (size_t i = 0; i < view.length; ++i) {
        context.at<uint32_t>(positions)[line * view.length + i] =
            static_cast<uint32_t>(line * room + (start % room + i) % room);
      }
    }
    return Fault{};
  });
  emit_scatter(p, update, positions, view.outer * view.length, view.inner, updated_copy(p));
}

// The indices count through the whole output, as MaxPool's count through its input.
void plan_max_unpool(Planning& p) {
  Shape shape = shape_in(p, 2);
  const Operand& x = p.input(0);
  check_input_shape(p, 1, "the indices", x.shape);
  check_input_shape(p, 2, "output_shape", {x.rank()});
  if (!p.input(2)) {
    const Shape kernel = kernel_shape_of(p);
    check_input_rank(p, 0, "the input", kernel.rank() + 2);
    const Geometry geometry =
        read_geometry(p, with_axis(without_axis(x.shape, 1), x.rank() - 1, x.shape[1]), kernel,
                      Sliding::transposed);
    shape = x.shape;
    for (size_t i = 0; i < geometry.rank; ++i) shape[i + 2] = geometry.axis(i).output;
  }
  const Operand y = expanded(p, zero(x.type), shape);
  const size_t count = x.elements();
  emit_scatter(p, x, checked_positions(p, p.input(1), count, count, {y.elements()}), count, 1, y);
  p.set_output(0, y);
}

// Adds the blocks up in an image with its padding, and then cuts that off.
void plan_col2im(Planning& p) {
  const Shape image = shape_in(p, 1);
  const Shape block = shape_in(p, 2);
  const Operand& x = p.input(0);
  check_input_rank(p, 0, "the input", 3);
  if (image.rank() == 0 || image.rank() > max_spatial_rank)
    fail(ErrorCode::unsupported, "{} spatial axes", image.rank());
  check_input_shape(p, 2, "block_shape", {image.rank()});
  const Geometry geometry =
      read_geometry(p, with_axis(with_axis(image, image.rank(), 1), 0, 1), block);
  const size_t taps = byte_size(DataType::uint8, block);
  Shape inside{x.shape[0], x.shape[1] / taps};
  Shape whole = inside;
  Shape spread{inside.elements()};
  spread.append(block);
  for (size_t i = 0; i < geometry.rank; ++i) {
    whole.push_back(geometry.axis(i).pad_begin + image[i] + geometry.axis(i).pad_end);
    spread.push_back(geometry.axis(i).output);
  }
  byte_size(DataType::uint8, spread);
  check_input_shape(
      p, 0, "the input",
      {inside[0], inside[1] * taps, spread.elements(geometry.rank + 1, spread.rank())});

  const Operand sums = expanded(p, zero(x.type), whole);
  const Strides strides = strides_of(whole);
  Strides steps{strides[1]};
  size_t first = 0;
  for (size_t i = 0; i < geometry.rank; ++i) {
    const kernels::WindowAxis& axis = geometry.axis(i);
    steps[1 + i] = static_cast<ptrdiff_t>(strides[i + 2] * axis.dilation);
    steps[1 + geometry.rank + i] = static_cast<ptrdiff_t>(strides[i + 2] * axis.stride);
    first += strides[i + 2] * axis.pad_begin;
  }
  const Address positions = expanded(p, zero(DataType::uint32), spread).address;
  emit_offsets(p, positions, 0, spread, steps);
  emit_scatter(p, x, positions, x.elements(), 1, sums, Reduction::sum);
  inside.append(image);
  p.set_output(0, strided_view(p, sums, inside, strides, first));
}

void infer_one_hot(Inference& inference) {
  if (inference.input(0).rank != unknown_rank) inference.set_rank(inference.input(0).rank + 1);
}

void plan_one_hot(Planning& p) {
  const size_t depth = checked_size(scalar_integer(p, 1, "the depth"));
  const Operand indices = converted(p, p.input(0), DataType::int64);
  const Operand& values = p.input(2);
  check_input_shape(p, 2, "the values", {2});
  const size_t axis = p.axis(p.attributes().integer("axis", -1), indices.rank() + 1);
  const Operand y = expanded(p, values.view({}), with_axis(indices.shape, axis, depth));
  p.step([view = view_around(y.shape, axis), width = size_of(y.type), in = indices.address,
          on = values.view({}, 1).address, out = y.address](const StepContext& context) {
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

constexpr TypeSet widened = types::numbers | types::boolean;

constexpr Operator operators[] = {
    {.name = "ScatterElements",
     .inputs = "data:T indices:index updates:T",
     .outputs = "y:T",
     .types = widened,
     .attributes = "axis:int reduction:string",
     .infer = infer_scatter,
     .plan = plan_scatter<rows_along_axis>},
    {.name = "ScatterND",
     .inputs = "data:T indices:index updates:T",
     .outputs = "y:T",
     .types = widened,
     .attributes = "reduction:string",
     .infer = infer_scatter,
     .plan = plan_scatter<rows_by_tuples>},
    {.name = "TensorScatter",
     .inputs = "cache:T updates:T write_indices:int64?",
     .outputs = "y:T",
     .types = types::all,
     .attributes = "axis:int mode:string",
     .infer = infer_tensor_scatter,
     .plan = plan_tensor_scatter},
    {.name = "MaxUnpool",
     .inputs = "x:T indices:int64 shape:int64?",
     .outputs = "y:T",
     .types = types::floats,
     .attributes = "kernel_shape:ints! pads:ints strides:ints",
     .infer = same_rank,
     .plan = plan_max_unpool},
    {.name = "Col2Im",
     .inputs = "x:T image_shape:int64 block_shape:int64",
     .outputs = "y:T",
     .types = widened,
     .attributes = "dilations:ints pads:ints strides:ints",
     .plan = plan_col2im},
    {.name = "OneHot",
     .inputs = "indices:any depth:any values:T",
     .outputs = "y:T",
     .types = types::all,
     .attributes = "axis:int",
     .infer = infer_one_hot,
     .plan = plan_one_hot},
};

}  // namespace

std::span<const Operator> scatter_operators() { return operators; }

}  // namespace fourlane
