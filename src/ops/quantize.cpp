// Between integer codes and reals: real = scale * (code - zero point), per tensor or per axis.
#include "ops/elementwise.h"
#include "ops/wide.h"

namespace fourlane {
namespace {

using kernels::Binary;

enum Input : uint8_t { data, scale, zero_point };

constexpr TypeSet code_types = types::bytes | only(DataType::int16) | only(DataType::uint16);

void check_type(DataType type, TypeSet accepted) {
  if (type != DataType::unknown && (only(type) & accepted) == 0) {
    fail(ErrorCode::unsupported, "type {}", type);
  }
}

// Checks what both directions share, for the type of the codes and that of the reals.
void infer_quantization(Inference& inference, DataType codes, DataType reals, TypeSet accepted) {
  if (inference.attributes().integer("block_size") != 0) fail(ErrorCode::unsupported, "block_size");
  check_type(codes, accepted);
  check_type(reals, types::float32 | types::halves);
  check_type(inference.input(scale).type, types::float32 | types::halves);
  same_rank(inference);
}

DataType output_type(const Inference& inference, DataType fallback) {
  const int64_t given = inference.attributes().integer("output_dtype");
  return given != 0 ? data_type_from_onnx(given) : fallback;
}

void infer_dequantize(Inference& inference) {
  const DataType type = output_type(inference, inference.input(scale).type);
  infer_quantization(inference, inference.input(data).type, type,
                     code_types | only(DataType::int32));
  inference.set_type(type);
}

void infer_quantize(Inference& inference) {
  const bool has_zero_point = inference.node().input(zero_point) != no_value;
  const DataType type =
      has_zero_point ? inference.input(zero_point).type : output_type(inference, DataType::uint8);
  infer_quantization(inference, type, inference.input(data).type, code_types);
  inference.set_type(type);
}

// The scale or the zero point in float32, shaped to broadcast over the data.
Operand parameter(Planning& p, Input i) {
  const Operand floats = converted(p, p.input(i), DataType::float32);
  if (floats.elements() == 1) return floats.view({});
  const Shape& shape = p.input(data).shape;
  const size_t axis = p.axis(p.attributes().integer("axis", 1), shape.rank());
  check_input_shape(p, i, i == scale ? "the scale" : "the zero point", {shape[axis]});
  Shape along_axis{shape[axis]};
  for (size_t k = axis + 1; k < shape.rank(); ++k) along_axis.push_back(1);
  return floats.view(along_axis);
}

void set_converted_output(Planning& p, const Operand& y) {
  p.set_output(0, converted(p, y, p.graph().values[p.node().output()].type));
}

void plan_dequantize(Planning& p) {
  const Operand y = converted(p, p.input(data), DataType::float32);
  if (p.input(zero_point)) emit_binary(p, Binary::subtract, y, parameter(p, zero_point), y);
  emit_binary(p, Binary::multiply, y, parameter(p, scale), y);
  set_converted_output(p, y);
}

void plan_quantize(Planning& p) {
  const Operand x = converted(p, p.input(data), DataType::float32);
  const Operand y = p.scratch(DataType::float32, x.shape);
  emit_binary(p, Binary::divide, x, parameter(p, scale), y);
  emit_unary(p, kernels::Unary::round, y, y);
  if (p.input(zero_point)) emit_binary(p, Binary::add, y, parameter(p, zero_point), y);
  const DataType type = p.graph().values[p.node().output()].type;
  const float codes = size_of(type) == 1 ? 256 : 65536;
  const float lowest = is_signed_integer(type) ? -codes / 2 : 0;
  emit_unary(p, kernels::Unary::clamp, y, y, lowest, lowest + codes - 1);
  set_converted_output(p, y);
}

// `saturate` concerns only the 8-bit float types, which are refused.
constexpr Operator operators[] = {
    {"DequantizeLinear", "TAt", "O", code_types | only(DataType::int32),
     "axis:i block_size:i output_dtype:i", infer_dequantize, plan_dequantize},
    {"QuantizeLinear", "TAa", "O", types::float32 | types::halves,
     "axis:i block_size:i output_dtype:i saturate:i", infer_quantize, plan_quantize},
};

}  // namespace

std::span<const Operator> quantize_operators() { return operators; }

}  // namespace fourlane
