// Cast, BitCast and the two quantizing operators, where they take or give a narrow type. They have
// rows of their own, so that no rewrite mistakes such a type for bytes. Each row has the inputs and
// the attributes of the ONNX operator that its name ends with.
#include "kernels/portable/narrow.h"

#include <algorithm>

#include "graph/narrow_types.h"
#include "ops/common/copy.h"
#include "ops/common/wide.h"
#include "ops/elementwise/elementwise.h"
#include "ops/quantized/quantize.h"

namespace fourlane {
namespace {

namespace portable = kernels::portable;
using kernels::Binary;

enum Input : uint8_t { data, scale, zero_point };

// Of any narrow float but float8e8m0.
portable::FloatFormat format_of(DataType type) {
  // The sign bit, the mantissa's bits, the bias, the three codes, and whether there is a -0.
  switch (type) {
    case DataType::float8e4m3fn: return {0x80, 3, 7, 0x7e, 0x7f, 0x7f, true};
    case DataType::float8e4m3fnuz: return {0x80, 3, 8, 0x7f, 0x80, 0x80, false};
    case DataType::float8e5m2: return {0x80, 2, 15, 0x7b, 0x7c, 0x7e, true};
    case DataType::float8e5m2fnuz: return {0x80, 2, 16, 0x7f, 0x80, 0x80, false};
    default: return {0x8, 1, 1, 0x7, 0x7, 0x8, true};
  }
}

// A kernel and its settings. All conversions share one kind of step, to keep the engine small.
struct Conversion {
  void (*kernel)(const Conversion&, const void* from, void* to, size_t count);
  const float* values;
  portable::FloatFormat format;
  portable::PowerRounding rounding;
  bool saturates;
  DataType result;
};

Operand mapped(Planning& p, const Operand& x, const Conversion& conversion) {
  const Operand y = p.scratch(conversion.result, x.shape);
  const size_t count = x.elements();
  const size_t from_width = size_of(x.type);
  const size_t to_width = size_of(y.type);
  const Address from = x.address;
  const Address to = y.address;
  p.step([=](const StepContext& context) {
    context.split(count, 2, [&](size_t first, size_t last, size_t /*thread*/) {
      constexpr size_t longest_call = 4096;
      for (; first < last; first += longest_call) {
        conversion.kernel(conversion, context.at<std::byte>(from) + first * from_width,
                          context.at<std::byte>(to) + first * to_width,
                          std::min(longest_call, last - first));
      }
    });
  });
  return y;
}

void look_up(const Conversion& conversion, const void* from, void* to, size_t count) {
  portable::look_up(conversion.values, static_cast<const uint8_t*>(from), static_cast<float*>(to),
                    count);
}

void round_to_odd(const Conversion& /*conversion*/, const void* from, void* to, size_t count) {
  portable::round_to_odd(static_cast<const double*>(from), static_cast<float*>(to), count);
}

void encode(const Conversion& conversion, const void* from, void* to, size_t count) {
  const auto* const floats = static_cast<const float*>(from);
  auto* const codes = static_cast<uint8_t*>(to);
  if (conversion.result == DataType::uint8) {
    portable::round_to_bytes(floats, codes, count);
  } else if (conversion.result == DataType::float8e8m0) {
    portable::encode_powers(conversion.rounding, conversion.saturates, floats, codes, count);
  } else {
    portable::encode_floats(conversion.format, floats, codes, count);
  }
}

void keep_low_bits(const Conversion& conversion, const void* from, void* to, size_t count) {
  portable::keep_low_bits(bits_of(conversion.result), is_signed_integer(conversion.result),
                          static_cast<const uint8_t*>(from), static_cast<uint8_t*>(to), count);
}

Operand retyped(Operand x, DataType type) {
  x.type = type;
  return x;
}

// Narrow floats as float32, in a scratch tensor.
Operand decoded(Planning& p, const Operand& x) {
  auto* const values = p.table<float>(256);
  if (x.type == DataType::float8e8m0) {
    portable::list_powers(values);
  } else {
    portable::list_values(format_of(x.type), values);
  }
  return mapped(p, x, {.kernel = look_up, .values = values, .result = DataType::float32});
}

// `x` as a float32 that rounds to a narrow type as `x` itself would.
Operand ready_to_round(Planning& p, const Operand& x) {
  if (x.type == DataType::float32 || size_of(x.type) < sizeof(float))
    return converted(p, x, DataType::float32);
  return mapped(p, converted(p, x, DataType::float64),
                {.kernel = round_to_odd, .result = DataType::float32});
}

portable::PowerRounding rounding_of(const Attributes& attributes) {
  return static_cast<portable::PowerRounding>(attributes.choice("round_mode", "up down nearest"));
}

// `x` rounded to a narrow float, or to an integer of which `type` is the low byte.
Operand encoded(Planning& p, const Operand& x, DataType type) {
  const bool saturates = p.attributes().integer("saturate", 1) != 0;
  portable::FloatFormat format = format_of(type);
  if (saturates) format.overflow = format.largest;
  return mapped(p, ready_to_round(p, x),
                {.kernel = encode,
                 .format = format,
                 .rounding = rounding_of(p.attributes()),
                 .saturates = saturates,
                 .result = type});
}

// The low bits of `bytes`, as the type of the node's output.
Operand wrapped(Planning& p, const Operand& bytes) {
  return mapped(p, bytes, {.kernel = keep_low_bits, .result = p.output_type()});
}

void infer_cast(Inference& inference) {
  rounding_of(inference.attributes());
  inference.set_type(value_type_from_onnx(inference.attributes().integer("to")));
  same_rank(inference);
}

// From a narrow type it goes only to widened_type(), and from a packed one only to unpacked().
Operand cast(Planning& p, const Operand& x, DataType type) {
  if (is_nibble(x.type)) return retyped(converted(p, x, widened_type(type)), type);
  if (is_narrow_integer(x.type)) return retyped(x, type);
  if (is_narrow_float(x.type)) return decoded(p, x);
  if (is_narrow_float(type)) return encoded(p, x, type);
  if (size_of(x.type) == 1) return wrapped(p, x);
  return wrapped(p, (is_floating(x.type) ? encoded : converted)(p, x, DataType::uint8));
}

void plan_cast(Planning& p) { p.set_output(0, cast(p, p.input(data), p.output_type())); }

void plan_bit_cast(Planning& p) {
  const Operand& x = p.input(data);
  const DataType type = p.output_type();
  // A bool holds only 0 or 1.
  p.set_output(0, type == DataType::boolean ? converted(p, retyped(x, DataType::uint8), type)
                                            : wrapped(p, x));
}

// Absent if the zero point is left out. It is shaped to broadcast over the data.
Operand zero_points_of(Planning& p) {
  if (!p.input(zero_point)) return {};
  return spread_parameter(p, zero_point, decoded(p, p.input(zero_point)));
}

void plan_dequantize(Planning& p) {
  const Operand y = decoded(p, p.input(data));
  if (!is_known_zero(p.input(zero_point)))
    emit_binary(p, Binary::subtract, y, zero_points_of(p), y);
  emit_binary(p, Binary::multiply, y,
              spread_parameter(p, scale, converted(p, p.input(scale), y.type)), y);
  p.set_output(0, converted(p, y, p.output_type()));
}

void plan_quantize(Planning& p) {
  const Operand scaled = divided_by_scale(p);
  if (p.output_type() == DataType::float4e2m1 && p.input(zero_point)) {
    emit_binary(p, Binary::add, scaled, converted(p, zero_points_of(p), scaled.type), scaled);
  } else if (!is_known_zero(p.input(zero_point))) {
    // An 8-bit float keeps the sign of -0 at a zero point of 0, which a sum would lose.
    const Operand negated = combined(p, Binary::subtract, zero(scaled.type),
                                     converted(p, zero_points_of(p), scaled.type));
    emit_binary(p, Binary::subtract, scaled, negated, scaled);
  }
  p.set_output(0, encoded(p, scaled, p.output_type()));
}

// The importer names the type of each result.
void infer_quantization(Inference& inference) {
  check_parameter_shapes(inference);
  inference.set_type(named_type(inference.attributes().integer("output_dtype")));
  same_rank(inference);
}

constexpr Operator operators[] = {
    {.name = "fourlane.NarrowCast",
     .inputs = "x:T",
     .outputs = "y:inferred",
     .types = types::numbers | types::boolean | types::narrow | types::nibbles,
     .attributes = "to:int! saturate:int round_mode:string",
     .infer = infer_cast,
     .plan = plan_cast},
    {.name = "fourlane.NarrowBitCast",
     .inputs = "x:T",
     .outputs = "y:inferred",
     .types = types::bytes | types::boolean | types::narrow,
     .attributes = "to:int!",
     .infer = infer_cast,
     .plan = plan_bit_cast},
    {.name = "fourlane.NarrowDequantizeLinear",
     .inputs = "x:T x_scale:any x_zero_point:T?",
     .outputs = "y:inferred",
     .types = types::narrow_floats,
     .attributes = "axis:int block_size:int output_dtype:int!",
     .infer = infer_quantization,
     .plan = plan_dequantize},
    {.name = "fourlane.NarrowQuantizeLinear",
     .inputs = "x:T y_scale:any y_zero_point:any?",
     .outputs = "y:inferred",
     .types = types::float32 | only(DataType::int32),
     .attributes = "axis:int block_size:int output_dtype:int! precision:int saturate:int",
     .infer = infer_quantization,
     .plan = plan_quantize},
};

}  // namespace

FOURLANE_FAMILY(narrow_operators, operators)

}  // namespace fourlane
