// Operators that move elements take the narrow types as they take any byte. The others get values
// of an ordinary type, or become the rows of ops/quantized/narrow.cpp.
#include "onnx/lower/narrow.h"

#include <algorithm>

#include "base/fail.h"
#include "graph/narrow_types.h"
#include "onnx/lower/formula.h"
#include "onnx/tensor_reader.h"

namespace fourlane::onnx {
namespace {

enum QuantizationInput : uint8_t { data, scale, zero_point };

constexpr const char* moving_operators =
    "Concat Expand Flatten Gather GatherElements GatherND Identity Loop Pad Reshape Scan Shape "
    "Size Slice Split Squeeze TensorScatter Tile Transpose Unsqueeze Where";

constexpr const char* readers_of_packed_constants =
    "Cast CastLike DequantizeLinear Shape com.microsoft.DequantizeLinear "
    "com.microsoft.GatherBlockQuantized";

DataType type_of(const Builder& g, ValueId id) {
  return id != no_value ? g.value(id).type : DataType::unknown;
}

// The attributes are not checked yet, so this one may be of any kind.
DataType type_attribute(const Translation& t, const char* name) {
  const Integers& given = t.node.attributes.integers(name);
  return given.empty() || given[0] == 0 ? DataType::unknown : value_type_from_onnx(given[0]);
}

// The type of the result, for the operators that can make a narrow one from others.
DataType asked_type(const Translation& t) {
  if (is_among("Cast BitCast", t.op_type)) return type_attribute(t, "to");
  if (t.op_type == "CastLike") return unpacked(type_of(t.builder, t.input(1)));
  if (t.op_type.ends_with("QuantizeLinear")) {
    return t.has_input(zero_point) ? unpacked(t.type(zero_point))
                                   : type_attribute(t, "output_dtype");
  }
  const Attribute* const value = t.node.attributes.find("value");
  return t.op_type == "ConstantOfShape" && value != nullptr ? unpacked(value->tensor.type())
                                                            : DataType::unknown;
}

void set_type(Attributes& attributes, const char* name, DataType type) {
  attributes.set_integer(name, onnx_number(type));
}

// One cast, by the row that takes both types.
ValueId single_cast(Builder& g, ValueId x, DataType to, Attributes attributes = {}) {
  const DataType from = type_of(g, x);
  if (from == to || from == DataType::unknown || to == DataType::unknown) return x;
  set_type(attributes, "to", to);
  if (is_narrow(from) || is_narrow(to)) return g.op("fourlane.NarrowCast", {x}, attributes);
  return call(g, "Cast", {x}, attributes)[0];
}

// `x` in an ordinary type. It may be left out.
ValueId widened(Builder& g, ValueId x) {
  const DataType type = type_of(g, x);
  return is_narrow(type) ? single_cast(g, x, widened_type(type)) : x;
}

ValueId lower_cast(Translation& t, DataType to) {
  Builder& g = t.builder;
  const DataType from = type_of(g, required(t, 0));
  if (t.op_type == "Cast") {
    t.node.attributes.check("to:int! saturate:int round_mode:string");
    value_type_from_onnx(t.integer("to"));
  } else {
    required(t, 1);
  }
  if (from == to) return t.input(0);
  ValueId x = widened(g, t.input(0));
  if (is_half(from)) x = single_cast(g, x, DataType::float32);
  if (from == DataType::string) x = single_cast(g, x, DataType::float64);
  return single_cast(g, x, to, t.node.attributes);
}

// Whether the input is a constant of zero bits, or is left out.
bool is_zero(const Translation& t, size_t i) {
  const Tensor& constant = t.builder.graph().constant(t.input(i));
  return !t.has_input(i) || (constant && std::ranges::all_of(constant.elements<uint8_t>(),
                                                             [](uint8_t x) { return x == 0; }));
}

void adapt_dequantization(Translation& t) {
  Builder& g = t.builder;
  ValueIds& inputs = t.node.inputs;
  if (!is_narrow_float(t.type())) {
    for (ValueId& id : inputs) id = widened(g, id);
    return;
  }
  DataType result = type_attribute(t, "output_dtype");
  if (result == DataType::unknown) result = t.type(scale);
  check_type(result, types::float32 | types::halves);
  set_type(t.node.attributes, "output_dtype", result);
  // Twice a 4-bit float is a whole number, so a product can keep such weights in 8 bits.
  if (t.type() == DataType::float4e2m1 && t.rank() == 2 && g.graph().constant(inputs[data]) &&
      is_zero(t, zero_point)) {
    inputs = {decompose(g, "x => Cast(Mul(x, 2), to=int8)", {widened(g, inputs[data])}),
              decompose(g, "x => Mul(x, 0.5)", {g.cast(inputs[scale], DataType::float32)})};
    return;
  }
  t.op_type = "fourlane.NarrowDequantizeLinear";
}

// Returns the result, or no_value if the node is yet to be added.
ValueId lower_quantization(Translation& t, DataType to) {
  Builder& g = t.builder;
  Attributes& attributes = t.node.attributes;
  if (!is_narrow(to)) return no_value;
  if (const DataType asked = type_attribute(t, "output_dtype");
      asked != DataType::unknown && asked != to)
    fail(ErrorCode::bad_type, "output_dtype is {}, but the zero point is {}", asked, to);
  if (is_narrow_float(to)) {
    set_type(attributes, "output_dtype", to);
    check_type(type_attribute(t, "precision"), types::floats);
    if (is_half(t.type(scale)) && type_attribute(t, "precision") == DataType::unknown)
      set_type(attributes, "precision", t.type(scale));
    t.op_type = "fourlane.NarrowQuantizeLinear";
    return no_value;
  }
  const DataType bytes = widened_type(to);
  set_type(attributes, "output_dtype", bytes);
  const ValueId y =
      g.op("QuantizeLinear", {t.input(data), t.input(scale), widened(g, t.input(zero_point))},
           attributes);
  const auto count = static_cast<float>(1 << bits_of(to));
  const float least = is_signed_integer(to) ? -count / 2 : 0;
  return single_cast(g, g.op("Clip", {y, g.real(least, bytes), g.real(least + count - 1, bytes)}),
                     to);
}

// The scales of a and y go by rows, and those of b by columns.
ValueId lower_product(Translation& t) {
  for (size_t i = 0; i < 8; ++i) required(t, i);
  const ValueIds& in = t.node.inputs;
  return decompose(
      t.builder,
      "a a_scale a_zero b b_scale b_zero y_scale y_zero =>"
      "left = DequantizeLinear(a, a_scale, a_zero, axis=-2, output_dtype=float32);"
      "right = DequantizeLinear(b, b_scale, b_zero, axis=-1, output_dtype=float32);"
      "QuantizeLinear(MatMul(left, right), y_scale, y_zero, axis=-2, precision=float32)",
      {in[0], in[1], in[2], in[3], in[4], in[5], in[6], in[7]});
}

// Only the entries that are picked are dequantized, unless the blocks run along the picked axis.
ValueId lower_block_gather(Translation& t) {
  Builder& g = t.builder;
  t.node.attributes.check("bits:int block_size:int gather_axis:int quantize_axis:int");
  // In a table of bytes, "bits" would say how many elements each holds.
  check_type(type_of(g, required(t, 0)), types::narrow);
  const int64_t rank = t.rank();
  if (rank == unknown_rank) fail(ErrorCode::unsupported, "a table of unknown rank");
  const auto axis_in = [&](const char* name, int64_t fallback) {
    const int64_t axis = t.integer(name, fallback);
    if (axis < -rank || axis >= rank)
      fail(ErrorCode::bad_axis, "axis {} does not exist in a tensor of rank {}", axis, rank);
    return axis < 0 ? axis + rank : axis;
  };
  const int64_t picked = axis_in("gather_axis", 0);
  const int64_t blocked = axis_in("quantize_axis", 1);
  const auto gather = [&](ValueId x) {
    return g.op("Gather", {x, required(t, 1)}, Attributes().set_integer("axis", picked));
  };
  // One scale may serve a whole axis.
  const ValueId scales =
      decompose(g, "x scales axis => Expand(scales, ScatterElements(Shape(x), axis, [1]))",
                {t.input(0), required(t, 2), g.integers({blocked})});
  ValueIds parts{t.input(0), scales, t.input(3)};
  for (ValueId& id : parts) {
    if (id != no_value && picked != blocked) id = gather(id);
  }
  // A size of 0 makes the whole axis one block.
  const int64_t size = t.integer("block_size", 128);
  const ValueId y = call(g, "DequantizeLinear", parts,
                         Attributes()
                             .set_integer("axis", blocked > picked ? blocked - rank : blocked)
                             .set_integer("block_size", size != 0 ? size : max_elements))[0];
  return picked != blocked ? y : gather(y);
}

// As lower_quantization(), for any operator.
ValueId lowered(Translation& t, DataType to) {
  Builder& g = t.builder;
  const std::string& op = t.op_type;
  if (is_among("Cast CastLike", op)) return lower_cast(t, to);
  if (op == "QLinearMatMul") return lower_product(t);
  if (op == "com.microsoft.GatherBlockQuantized") return lower_block_gather(t);
  if (op == "ConstantOfShape" && is_narrow(to)) {
    t.node.attributes.set({"value", unpacked_tensor(t.node.attributes.find("value")->tensor)});
  } else if (is_among("QuantizeLinear DequantizeLinear", op)) {
    required(t, data);
    t.node.inputs[scale] = widened(g, required(t, scale));
    check_type(t.type(scale), types::float32 | types::halves | only(DataType::int32));
    if (op == "QuantizeLinear") return lower_quantization(t, to);
    adapt_dequantization(t);
  } else if (op == "BitCast") {
    const DataType from = type_of(g, required(t, 0));
    if (from != DataType::unknown && bits_of(from) != bits_of(to))
      fail(ErrorCode::bad_type, "{} and {} differ in width", from, to);
    t.op_type = "fourlane.NarrowBitCast";
  } else if (is_among("Dropout IsInf IsNaN", op)) {
    const DataType type = type_of(g, required(t, 0));
    for (ValueId& id : t.node.inputs) id = widened(g, id);
    if (op != "Dropout") return no_value;
    const ValueIds results = call(g, op, t.node.inputs, t.node.attributes, 2);
    t.set_output(1, results[1]);
    return single_cast(g, results[0], type, Attributes().set_integer("saturate", 0));
  } else if (!is_among(moving_operators, op)) {
    for (const ValueId id : t.node.inputs) check_type(type_of(g, id), ~types::narrow);
  }
  return no_value;
}

}  // namespace

ValueId unpacked(Builder& builder, ValueId x) {
  return single_cast(builder, x, unpacked(type_of(builder, x)));
}

void note_narrow_types(Graph& graph) {
  for (const Value& value : graph.values) {
    if (is_narrow(value.type)) graph.require_full(name_of(value.type));
  }
}

bool lower_narrow(Translation& t) {
  Builder& g = t.builder;
  const DataType to = asked_type(t);
  TypeSet found = only(to);
  for (const ValueId id : t.node.inputs) found |= only(type_of(g, id));
  const bool reads_packed = is_among(readers_of_packed_constants, t.op_type);
  if ((found & (reads_packed ? types::narrow : types::narrow | types::nibbles)) == 0) return false;

  if (t.op_type.starts_with("com.microsoft.") && t.op_type.ends_with("uantizeLinear"))
    t.op_type.erase(0, t.op_type.rfind('.') + 1);
  // Weights stay packed if only their scales are narrow.
  if (t.op_type != "DequantizeLinear" || (found & types::narrow_integers) != 0) {
    for (ValueId& id : t.node.inputs) id = unpacked(g, id);
  }
  const ValueId result = lowered(t, to);
  if (result != no_value) t.set_output(0, result);
  return result != no_value;
}

}  // namespace fourlane::onnx
