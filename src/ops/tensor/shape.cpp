// Operators that read or change a shape, or make a tensor from one.
#include <algorithm>
#include <cmath>

#include "kernels/portable/fill.h"
#include "ops/common/copy.h"
#include "ops/common/wide.h"

namespace fourlane {
namespace {

// Makes output 0 a constant of `shape` that holds `sizes`.
void output_sizes(Planning& p, const Shape& sizes, const Shape& shape) {
  auto* values = p.table<int64_t>(sizes.rank());
  std::copy(sizes.begin(), sizes.end(), values);
  p.set_output(0, {DataType::int64, shape, Address::of(values)});
}

void plan_shape(Planning& p) {
  const Shape& stored = p.input(0).shape;
  const auto rank = static_cast<int64_t>(stored.rank());
  Shape shape;
  for (int64_t axis = 0; axis < rank; ++axis) shape.push_back(stored[p.axis(axis, stored.rank())]);
  const auto bound = [&](const char* name, int64_t fallback) {
    const int64_t axis = p.attributes().integer(name, fallback);
    return static_cast<size_t>(std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
  };
  const Shape sizes = shape.part(bound("start", 0), bound("end", rank));
  output_sizes(p, sizes, {sizes.rank()});
}

void plan_size(Planning& p) { output_sizes(p, {p.input(0).elements()}, {}); }

void infer_reshape(Inference& inference) { inference.set_rank(inference.constant_length(1)); }

void plan_reshape(Planning& p) {
  const Integers sizes = p.integers(1);
  const Operand& x = p.input(0);
  const bool zero_copies_size = p.attributes().integer("allowzero") == 0;
  Shape shape;
  size_t free_axis = max_rank;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == -1 && free_axis == max_rank) {
      free_axis = axis;
      shape.push_back(1);
    } else if (sizes[axis] == 0 && zero_copies_size && axis < x.rank()) {
      shape.push_back(x.shape[axis]);
    } else if (sizes[axis] < 0 || (sizes[axis] == 0 && zero_copies_size)) {
      fail(ErrorCode::bad_shape, "{} is not a valid shape for this tensor", sizes);
    } else {
      shape.push_back(checked_size(sizes[axis]));
    }
  }
  const size_t fixed = byte_size(DataType::uint8, shape);
  if (free_axis != max_rank && fixed != 0) shape[free_axis] = x.elements() / fixed;
  if (shape.elements() != x.elements()) {
    fail(ErrorCode::bad_shape, "{} elements do not fit the shape {}", x.elements(), sizes);
  }
  if (free_axis != max_rank && fixed == 0) {
    // An empty batch: the free size is what it would be if the batch were not empty.
    const auto nonzero_product = [](const Shape& of) {
      size_t product = 1;
      for (const size_t size : of) product *= std::max<size_t>(size, 1);
      return product;
    };
    if (!zero_copies_size || nonzero_product(x.shape) % nonzero_product(shape) != 0) {
      fail(ErrorCode::bad_shape, "the size of -1 in {} is ambiguous for an empty tensor", sizes);
    }
    shape[free_axis] = nonzero_product(x.shape) / nonzero_product(shape);
  }
  p.set_output(0, x.view(shape));
}

void plan_flatten(Planning& p) {
  const Operand& x = p.input(0);
  const int64_t given = p.attributes().integer("axis", 1);
  const size_t axis = given == static_cast<int64_t>(x.rank()) ? x.rank() : p.axis(given, x.rank());
  p.set_output(0, x.view({x.shape.elements(0, axis), x.shape.elements(axis, x.rank())}));
}

template <int Direction>
void rank_changed_by_axes(Inference& inference) {
  const int rank = inference.input(0).rank;
  const int count = inference.constant_length(1);
  if (rank >= 0 && count > 0) inference.set_rank(rank + Direction * count);
}

void plan_squeeze(Planning& p) {
  const uint32_t listed = axis_mask(p, p.integers(1), p.input(0).rank());
  const Operand& x = p.input(0);
  Shape shape;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    const bool removed = listed != 0 ? (listed >> axis & 1) != 0 : x.shape[axis] == 1;
    if (!removed) {
      shape.push_back(x.shape[axis]);
    } else if (x.shape[axis] != 1) {
      fail(ErrorCode::bad_shape, "axis {} must have size 1, but has {}", axis, x.shape[axis]);
    }
  }
  p.set_output(0, x.view(shape));
}

void plan_unsqueeze(Planning& p) {
  const Integers axes = p.integers(1);
  const Operand& x = p.input(0);
  Shape shape = x.shape;
  for (size_t i = 0; i < axes.size(); ++i) shape.push_back(1);
  const uint32_t added = axis_mask(p, axes, shape.rank());
  for (size_t axis = 0, from = 0; axis < shape.rank(); ++axis) {
    shape[axis] = (added >> axis & 1) != 0 ? 1 : x.shape[from++];
  }
  p.set_output(0, x.view(shape));
}

void infer_constant_of_shape(Inference& inference) {
  const Attribute* value = inference.attributes().find("value");
  if (value != nullptr && value->tensor.shape().elements() != 1) {
    fail(ErrorCode::bad_attribute, "value must have one element, but has shape {}",
         value->tensor.shape());
  }
  if (value != nullptr) check_type(value->tensor.type(), types::all);
  inference.set_type(value != nullptr ? value->tensor.type() : DataType::float32);
  inference.set_rank(inference.constant_length(0));
}

void plan_constant_of_shape(Planning& p) {
  const Operand y = p.output(0, shape_in(p, 0));
  Operand fill = zero(y.type);
  if (const Attribute* value = p.attributes().find("value")) {
    fill.address = Address::of(value->tensor.data());
  }
  emit_broadcast(p, fill, y);
}

size_t range_length(DataType type, Wide start, Wide limit, Wide delta) {
  const Domain domain = domain_of(type);
  if (to_real(domain, delta) == 0) fail(ErrorCode::bad_shape, "delta must not be 0");
  if (is_less(domain, delta, {}) ? is_less(domain, start, limit) : is_less(domain, limit, start)) {
    return 0;
  }
  if (domain == Domain::real) {
    const double length = std::ceil((limit.real - start.real) / delta.real);
    if (std::isnan(length)) fail(ErrorCode::bad_shape, "the length of the range is NaN");
    return checked_size(static_cast<int64_t>(std::min(length, 0x1p62)));
  }
  const bool descends = is_less(domain, delta, {});
  const uint64_t span = descends ? start.bits - limit.bits : limit.bits - start.bits;
  const uint64_t stride = descends ? 0 - delta.bits : delta.bits;
  const uint64_t length = span / stride + (span % stride != 0 ? 1 : 0);
  return checked_size(static_cast<int64_t>(std::min<uint64_t>(length, INT64_MAX)));
}

void plan_range(Planning& p) {
  check_scalar(p, 0, "start");
  check_scalar(p, 1, "limit");
  check_scalar(p, 2, "delta");
  const DataType type = p.input(0).type;
  const Wide start = wide_contents(p, 0);
  const Wide limit = wide_contents(p, 1);
  const Wide delta = wide_contents(p, 2);
  const size_t length = range_length(type, start, limit, delta);
  const Operand y = p.scratch(size_of(type) < sizeof(int32_t) ? DataType::int32 : type, {length});
  const size_t width = size_of(y.type);
  const Address out = y.address;
  p.step([=](const StepContext& context) {
    auto* to = context.at<std::byte>(out);
    if (is_floating(type)) {
      kernels::portable::fill_range(start.real, delta.real, width, to, length);
    } else {
      kernels::portable::fill_range(start.bits, delta.bits, width, to, length);
    }
  });
  p.set_output(0, converted(p, y, type));
}

constexpr Operator operators[] = {
    {.name = "Shape",
     .engine = Engine::lite,
     .inputs = "x:T",
     .outputs = "shape:int64",
     .types = types::all | types::nibbles,
     .attributes = "start:int end:int",
     .infer = fixed_rank<1>,
     .plan = plan_shape,
     .traits = Trait::reads_only_shape,
     .cache_inputs = {0}},
    {.name = "Size",
     .engine = Engine::lite,
     .inputs = "x:T",
     .outputs = "size:int64",
     .types = types::all,
     .infer = fixed_rank<0>,
     .plan = plan_size},
    {.name = "Reshape",
     .engine = Engine::lite,
     .inputs = "x:T shape:index",
     .outputs = "y:T",
     .types = types::all,
     .attributes = "allowzero:int",
     .infer = infer_reshape,
     .plan = plan_reshape,
     .traits = Trait::rearranges | Trait::takes_shape},
    {.name = "Flatten",
     .engine = Engine::lite,
     .inputs = "x:T",
     .outputs = "y:T",
     .types = types::all,
     .attributes = "axis:int",
     .infer = fixed_rank<2>,
     .plan = plan_flatten,
     .traits = Trait::rearranges},
    {.name = "Squeeze",
     .engine = Engine::lite,
     .inputs = "x:T axes:index?",
     .outputs = "y:T",
     .types = types::all,
     .infer = rank_changed_by_axes<-1>,
     .plan = plan_squeeze,
     .traits = Trait::rearranges},
    {.name = "Unsqueeze",
     .engine = Engine::lite,
     .inputs = "x:T axes:index",
     .outputs = "y:T",
     .types = types::all,
     .infer = rank_changed_by_axes<1>,
     .plan = plan_unsqueeze,
     .traits = Trait::rearranges},
    {.name = "ConstantOfShape",
     .engine = Engine::lite,
     .inputs = "shape:index",
     .outputs = "y:inferred",
     .types = types::all,
     .attributes = "value:tensor",
     .infer = infer_constant_of_shape,
     .plan = plan_constant_of_shape,
     .primitive = Primitive::copy,
     .traits = Trait::takes_shape},
    {.name = "Range",
     .engine = Engine::lite,
     .inputs = "start:T limit:T delta:T",
     .outputs = "y:T",
     .types = types::numbers,
     .attributes = "stash_type:int",
     .infer = fixed_rank<1>,
     .plan = plan_range},
};

}  // namespace

FOURLANE_FAMILY(shape_operators, operators)

}  // namespace fourlane
