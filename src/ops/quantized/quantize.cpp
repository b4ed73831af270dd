// Between floats and quantized values: x = scale * (q - zero point). There is one scale and one
// zero point for the tensor, for each position along an axis, or for each block.
#include "ops/quantized/quantize.h"

#include <algorithm>
#include <cmath>

#include "ops/common/copy.h"
#include "ops/common/reduction.h"
#include "ops/common/wide.h"
#include "ops/elementwise/elementwise.h"

namespace fourlane {
namespace {

using kernels::Binary;

enum Input : uint8_t { data, scale, zero_point };

// The length of a run of elements, where all have the same scale and zero point.
constexpr size_t whole_tensor = SIZE_MAX;

// What QuantizeLinear gives.
constexpr TypeSet quantized_types = types::bytes | only(DataType::int16) | only(DataType::uint16);

// What DequantizeLinear takes.
constexpr TypeSet stored_types = quantized_types | types::nibbles | only(DataType::int32);

constexpr TypeSet dequantized_types = types::float32 | types::halves | only(DataType::int32);

// Checks what both directions share. `accepted` holds the quantized types that this one takes.
void infer_quantization(Inference& inference, DataType quantized_type, DataType dequantized_type,
                        TypeSet accepted) {
  check_type(quantized_type, accepted);
  check_type(dequantized_type, dequantized_types);
  check_type(inference.input(scale).type, dequantized_types);
  same_rank(inference);
}

DataType output_type(const Inference& inference, DataType fallback) {
  const int64_t given = inference.attributes().integer("output_dtype");
  return given != 0 ? data_type_from_onnx(given) : fallback;
}

void infer_dequantize(Inference& inference) {
  check_parameter_shapes(inference);
  const DataType type = output_type(inference, inference.input(scale).type);
  infer_quantization(inference, inference.input(data).type, type, stored_types);
  inference.set_type(type);
}

void infer_quantize(Inference& inference) {
  check_parameter_shapes(inference);
  const bool has_zero_point = inference.node().input(zero_point) != no_value;
  const DataType type =
      has_zero_point ? inference.input(zero_point).type : output_type(inference, DataType::uint8);
  if (const DataType asked = output_type(inference, type);
      type != DataType::unknown && asked != type) {
    fail(ErrorCode::bad_type, "output_dtype is {}, but the zero point is {}", asked, type);
  }
  if (const int64_t precision = inference.attributes().integer("precision"); precision != 0) {
    check_type(data_type_from_onnx(precision), types::floats);
  }
  infer_quantization(inference, type, inference.input(data).type, quantized_types);
  inference.set_type(type);
}

// The scale or the zero point as `type`, shaped to broadcast over the data.
Operand parameter(Planning& p, Input i, DataType type) {
  return p.input(i) ? spread_parameter(p, i, converted(p, p.input(i), type)) : Operand();
}

// The kernels take bytes and float32, in long runs of elements that share their scale and their
// zero point. This gives the length of those runs, or 0 if the kernels do not fit.
size_t kernel_run(const Planning& p, DataType quantized_type, DataType dequantized_type) {
  constexpr size_t shortest_run = 32;
  const Operand& scales = p.input(scale);
  const Operand& zero_points = p.input(zero_point);
  if ((only(quantized_type) & types::bytes) == 0 || dequantized_type != DataType::float32 ||
      scales.type != DataType::float32 || p.attributes().integer("precision") != 0)
    return 0;
  if (scales.elements() == 1 && zero_points.elements() == 1) return whole_tensor;
  if (p.node().on_device || (zero_points && zero_points.shape != scales.shape)) return 0;
  const Shape& shape = p.input(data).shape;
  const size_t axis = p.axis(p.attributes().integer("axis", 1), shape.rank());
  size_t run = shape.elements(axis + 1, shape.rank());
  Shape expected{shape[axis]};
  if (p.attributes().integer("block_size") != 0) {
    const size_t block_size = positive_attribute(p, "block_size");
    run = run == 1 && shape[axis] % block_size == 0 ? block_size : 0;
    expected = block_shape(shape, axis, block_size);
  }
  return run >= shortest_run && scales.shape == expected ? run : 0;
}

// Turns bytes into float32, or the reverse. The runs take the parameters in turn, and start over
// after `parameter_count` of them.
struct Convert {
  bool quantizes;
  QuantizationParameters quantization;
  kernels::Clamp bounds;
  size_t count, run, parameter_count;
  Address floats, bytes;

  void operator()(const StepContext& context) const {
    context.split(count, quantizes ? 2 : 1, [&](size_t first, size_t last, size_t /*thread*/) {
      while (first < last) {
        const size_t length = std::min(run - first % run, last - first);
        const kernels::Quantization own = quantization.read(context, first / run % parameter_count);
        float* const own_floats = context.at(floats) + first;
        uint8_t* const own_bytes = context.at<uint8_t>(bytes) + first;
        if (quantizes) {
          context.kernels.quantize(own, bounds, own_floats, own_bytes, length);
        } else {
          context.kernels.dequantize(own, own_bytes, own_floats, length);
        }
        first += length;
      }
    });
  }
};

// For a QuantizeLinear or a DequantizeLinear that fits the kernel. Other nodes keep their
// parameters elsewhere.
bool offload_quantization(Planning& p, Pointwise function, const Operand& x, const Operand& y) {
  const auto as_scalar = [&](Input i) { return p.input(i) ? p.input(i).view({}) : Operand(); };
  return p.node().op->primitive == Primitive::pointwise &&
         offload_pointwise(p, function, y, x, as_scalar(scale), as_scalar(zero_point));
}

// Quantizes `x` if it is float32, and otherwise dequantizes it. If there are several runs, the
// parameters are the node's own.
Operand converted_in_runs(Planning& p, const Operand& x, const QuantizationParameters& quantization,
                          size_t run, kernels::Clamp bounds = {}) {
  const bool quantizes = x.type == DataType::float32;
  const DataType bytes = quantization.is_signed ? DataType::int8 : DataType::uint8;
  const Operand y = p.scratch(quantizes ? bytes : DataType::float32, x.shape);
  if (offload_quantization(p, quantizes ? Pointwise::quantize : Pointwise::dequantize, x, y))
    return y;
  p.step(Convert{.quantizes = quantizes,
                 .quantization = quantization,
                 .bounds = bounds,
                 .count = x.elements(),
                 .run = run,
                 .parameter_count = run == whole_tensor ? 1 : p.input(scale).elements(),
                 .floats = (quantizes ? x : y).address,
                 .bytes = (quantizes ? y : x).address});
  return y;
}

// Plans the node with the kernels, and returns whether they fit it.
bool plan_with_kernel(Planning& p, DataType quantized_type, DataType dequantized_type) {
  const size_t run = kernel_run(p, quantized_type, dequantized_type);
  if (run == 0) return false;
  p.set_output(0, converted_in_runs(p, p.input(data),
                                    {quantized_type, p.input(scale), p.input(zero_point)}, run));
  return true;
}

void plan_dequantize(Planning& p) {
  if (plan_with_kernel(p, p.input(data).type, p.output_type())) return;
  Operand y = p.input(data);
  // float32 does not hold every int32, so their difference is taken first.
  const DataType exact = y.type == DataType::int32 && !is_known_zero(p.input(zero_point))
                             ? DataType::int64
                             : DataType::float32;
  y = converted(p, y, exact);
  if (p.input(zero_point)) emit_binary(p, Binary::subtract, y, parameter(p, zero_point, exact), y);
  y = converted(p, y, DataType::float32);
  emit_binary(p, Binary::multiply, y, parameter(p, scale, y.type), y);
  p.set_output(0, converted(p, y, p.output_type()));
}

void plan_quantize(Planning& p) {
  if (plan_with_kernel(p, p.output_type(), p.input(data).type)) return;
  const Operand scaled = divided_by_scale(p);
  const Operand zero_points = parameter(p, zero_point, scaled.type);
  p.set_output(0, round_and_saturate(p, scaled, zero_points, p.output_type()));
}

enum DynamicOutput : uint8_t { y_values, y_scale, y_zero_point };

void infer_dynamic(Inference& inference) {
  inference.set_type(DataType::uint8, y_values);
  inference.set_type(DataType::uint8, y_zero_point);
  inference.set_rank(inference.input(0).rank, y_values);
  inference.set_rank(0, y_scale);
  inference.set_rank(0, y_zero_point);
}

// The range always holds 0. Where it holds nothing else, the scale is 1.
void plan_dynamic(Planning& p) {
  const Operand& x = p.input(0);
  if (p.node().on_device) {
    const descriptor::DynamicQuantization whole{.x = x,
                                                .y = p.scratch(DataType::uint8, x.shape),
                                                .scale = p.scratch(DataType::float32, {}),
                                                .zero_point = p.scratch(DataType::uint8, {})};
    p.set_output(y_values, whole.y);
    p.set_output(y_scale, whole.scale);
    p.set_output(y_zero_point, whole.zero_point);
    if (p.offload(whole)) return;
  }
  const auto extreme = [&](kernels::Reduction which) {
    return reduced(p, which, x, {1, x.elements(), 1}).view({});
  };
  // These start as the least and the largest element, which the step replaces.
  const Operand found_zero_point = extreme(kernels::Reduction::min);
  const Operand found_scale = extreme(kernels::Reduction::max);
  const Address min_then_zero_point = found_zero_point.address;
  const Address max_then_scale = found_scale.address;
  p.step([=](const StepContext& context) {
    const float low = std::min(*context.at(min_then_zero_point), 0.0f);
    const float high = std::max(*context.at(max_then_scale), 0.0f);
    const float unit = low == high ? 1 : (high - low) / 255;
    *context.at(max_then_scale) = unit;
    *context.at(min_then_zero_point) = std::nearbyint(std::min(0 - low / unit, 255.0f));
  });
  const Operand byte_zero_point = converted(p, found_zero_point, DataType::uint8);
  p.set_output(y_values, quantized(p, x, {DataType::uint8, found_scale, byte_zero_point}));
  p.set_output(y_scale, found_scale);
  p.set_output(y_zero_point, byte_zero_point);
}

// `saturate` concerns only the 8-bit float types, which have rows of their own.
constexpr Operator operators[] = {
    {.name = "DequantizeLinear",
     .engine = Engine::lite,
     .inputs = "x:T x_scale:any x_zero_point:T?",
     .outputs = "y:inferred",
     .types = stored_types,
     .attributes = "axis:int block_size:int output_dtype:int",
     .infer = infer_dequantize,
     .plan = plan_dequantize,
     .primitive = Primitive::pointwise,
     .traits = Trait::checks_constants,
     .layout = Layout::axes},
    {.name = "QuantizeLinear",
     .engine = Engine::lite,
     .inputs = "x:T y_scale:any y_zero_point:any?",
     .outputs = "y:inferred",
     .types = dequantized_types,
     .attributes = "axis:int block_size:int output_dtype:int precision:int saturate:int",
     .infer = infer_quantize,
     .plan = plan_quantize,
     .primitive = Primitive::pointwise,
     .layout = Layout::axes},
    {.name = "DynamicQuantizeLinear",
     .engine = Engine::lite,
     .inputs = "x:T",
     .outputs = "y:inferred? y_scale:float32? y_zero_point:inferred?",
     .types = types::float32,
     .infer = infer_dynamic,
     .plan = plan_dynamic,
     .primitive = Primitive::dynamic_quantization,
     .layout = Layout::elementwise},
};

}  // namespace

Operand dequantized(Planning& p, const Operand& x, const QuantizationParameters& quantization) {
  return converted_in_runs(p, x, quantization, whole_tensor);
}

Operand quantized(Planning& p, const Operand& x, const QuantizationParameters& quantization,
                  kernels::Clamp bounds) {
  return converted_in_runs(p, x, quantization, whole_tensor, bounds);
}

void check_parameter_shapes(const Inference& inference) {
  const Tensor& x = inference.constant(data);
  const Tensor& scales = inference.constant(scale);
  for (const Input i : {scale, zero_point}) {
    const Tensor& given = inference.constant(i);
    const int64_t block_size = inference.attributes().integer("block_size");
    if (!given || (given.shape().elements() == 1 && (block_size == 0 || given.shape().rank() < 2)))
      continue;
    const auto rank = static_cast<int64_t>(x.shape().rank());
    const int64_t axis = inference.attributes().integer("axis", 1);
    Shape expected = scales && scales.shape().elements() != 1 ? scales.shape() : given.shape();
    if (x && axis >= -rank && axis < rank && block_size >= 0) {
      const auto at = static_cast<size_t>(axis < 0 ? axis + rank : axis);
      expected = block_size == 0 ? Shape{x.shape()[at]}
                                 : block_shape(x.shape(), at, checked_size(block_size));
    }
    if (given.shape() != expected) {
      fail(ErrorCode::bad_model, "{} must have shape {}, but has {}",
           i == scale ? "the scale" : "the zero point", expected, given.shape());
    }
  }
}

Operand spread_parameter(Planning& p, size_t i, const Operand& given) {
  if (given.elements() == 1) return given.view({});
  const char* const name = i == scale ? "the scale" : "the zero point";
  const Shape& shape = p.input(data).shape;
  const size_t axis = p.axis(p.attributes().integer("axis", 1), shape.rank());
  if (p.attributes().integer("block_size") == 0) {
    check_input_shape(p, i, name, {shape[axis]});
    return along_axis(given, axis, shape.rank());
  }
  const size_t block_size = positive_attribute(p, "block_size");
  check_input_shape(p, i, name, block_shape(shape, axis, block_size));
  auto* const positions = p.table<uint32_t>(shape[axis]);
  for (size_t k = 0; k < shape[axis]; ++k) positions[k] = static_cast<uint32_t>(k / block_size);
  return gathered(p, given, axis, Address::of(positions), shape[axis]);
}

Operand divided_by_scale(Planning& p) {
  auto precision = static_cast<DataType>(p.attributes().integer("precision"));
  if (precision == DataType::unknown)
    precision = is_half(p.input(scale).type) ? p.input(scale).type : DataType::float32;
  const DataType type = is_half(precision) ? DataType::float32 : precision;
  const auto rounded = [&](const Operand& x) {
    return converted(p, converted(p, x, precision), type);
  };
  const Operand x = rounded(p.input(data));
  const Operand scales = rounded(parameter(p, scale, type));
  return rounded(combined(p, Binary::divide, x, scales));
}

bool is_known_zero(const Operand& x) {
  return !x || (x.is_known() && std::all_of(x.known_data(), x.known_data() + x.bytes(),
                                            [](std::byte byte) { return byte == std::byte{0}; }));
}

Shape block_shape(const Shape& shape, size_t axis, size_t block_size) {
  Shape blocks = shape;
  blocks[axis] = (shape[axis] + block_size - 1) / block_size;
  return blocks;
}

void check_constant_count(const Inference& inference, size_t i, const char* name, uint64_t count,
                          bool one_will_do) {
  const Tensor& given = inference.constant(i);
  const size_t found = given.shape().elements();
  if (given && found != count && (found != 1 || !one_will_do))
    fail(ErrorCode::bad_model, "{} must have {} elements, but has {}", name, count, found);
}

Operand round_and_saturate(Planning& p, const Operand& scaled, const Operand& zero_point,
                           DataType type) {
  emit_unary(p, kernels::Unary::round, scaled, scaled);
  if (zero_point)
    emit_binary(p, Binary::add, scaled, converted(p, zero_point, scaled.type), scaled);
  // The kernel for long runs does the same with NaN.
  emit_saturation(p, scaled, type, /*lowers_nan=*/true);
  return converted(p, scaled, type);
}

FOURLANE_FAMILY(quantize_operators, operators)

}  // namespace fourlane
