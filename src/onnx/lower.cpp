// Operators that are spelled out in simpler ones, to keep the download small.
#include "base/fail.h"
#include "onnx/translate.h"

namespace fourlane::onnx {
namespace {

DataType type_of(const Translation& t, size_t input) {
  return t.builder.value(t.node.inputs[input]).type;
}

void lower_identity(Translation& t) { t.node.outputs[0] = t.node.inputs[0]; }

void lower_constant(Translation& t) {
  const Attributes& attributes = t.node.attributes;
  Tensor tensor;
  if (const Attribute* value = attributes.find("value")) tensor = value->tensor;
  for (const char* name : {"value_int", "value_ints", "value_float", "value_floats"}) {
    const Attribute* value = attributes.find(name);
    if (value == nullptr) continue;
    using Kind = Attribute::Kind;
    const bool is_real = value->kind == Kind::real || value->kind == Kind::reals;
    TensorView view{DataType::int64, {value->integers.size()}, value->integers.data()};
    if (is_real) view = {DataType::float32, {value->reals.size()}, value->reals.data()};
    if (value->kind == Kind::real || value->kind == Kind::integer) view.shape = {};
    tensor = Tensor(view);
  }
  if (!tensor) fail(ErrorCode::bad_attribute, "it has no value");
  t.node.outputs[0] = t.builder.graph().add_constant(tensor);
}

void lower_cast_like(Translation& t) {
  t.node.outputs[0] = t.builder.cast(t.node.inputs[0], type_of(t, 1));
}

void lower_dropout(Translation& t) {
  Builder& g = t.builder;
  if (const ValueId training = t.node.input(2); training != no_value) {
    const Tensor& flag = g.graph().constant(training);
    if (!flag || flag.shape().elements() != 1 || flag.type() != DataType::boolean ||
        flag.elements<uint8_t>()[0] != 0) {
      fail(ErrorCode::unsupported, "training mode");
    }
  }
  if (t.node.output(1) != no_value) {
    const ValueId kept = g.real(1, t.opset < 10 ? type_of(t, 0) : DataType::boolean);
    t.node.outputs[1] = g.op("Expand", {kept, g.op("Shape", {t.node.inputs[0]})});
  }
  lower_identity(t);
}

// Half floats are widened once, so that the parts of an operator do not each round.
ValueId widened(Builder& g, ValueId x) {
  return is_half(g.value(x).type) ? g.cast(x, DataType::float32) : x;
}

ValueId scaled(Builder& g, ValueId x, float factor) {
  return factor == 1 ? x : g.op("Mul", {x, g.real(factor, g.value(x).type)});
}

void lower_gemm(Translation& t) {
  Builder& g = t.builder;
  const Attributes& attributes = t.node.attributes;
  const auto matrix = [&](size_t i, const char* flag) {
    const ValueId x = widened(g, t.node.inputs[i]);
    if (attributes.integer(flag) != 0) return g.transpose(x, {1, 0});
    // This one only checks the rank.
    return g.value(x).rank == 2 ? x : g.transpose(x, {0, 1});
  };
  ValueId y = scaled(g, g.op("MatMul", {matrix(0, "transA"), matrix(1, "transB")}),
                     attributes.real("alpha", 1));
  if (const float beta = attributes.real("beta", 1); t.node.input(2) != no_value && beta != 0) {
    y = g.op("Add", {y, scaled(g, widened(g, t.node.inputs[2]), beta)});
  }
  t.node.outputs[0] = g.cast(y, type_of(t, 0));
}

// The axes of `x` from `first` on.
ValueId axes_from(Builder& g, ValueId x, int first) {
  const int rank = g.value(x).rank;
  if (rank == unknown_rank) {
    return g.op("Range", {g.integer(first), g.op("Size", {g.op("Shape", {x})}), g.integer(1)});
  }
  Integers axes;
  for (int axis = first; axis < rank; ++axis) axes.push_back(axis);
  return g.integers(axes);
}

void lower_batch_norm(Translation& t) {
  Builder& g = t.builder;
  const Attributes& attributes = t.node.attributes;
  if (attributes.integer("training_mode") != 0 || t.node.outputs.size() > 1) {
    fail(ErrorCode::unsupported, "training mode");
  }
  if (attributes.integer("spatial", 1) == 0) fail(ErrorCode::unsupported, "spatial=0");
  const ValueId x = widened(g, t.node.inputs[0]);
  const DataType type = g.value(x).type;
  const auto parameter = [&](size_t i) { return g.cast(t.node.inputs[i], type); };
  const ValueId epsilon = g.real(attributes.real("epsilon", 1e-5f), type);
  const ValueId deviation = g.op("Sqrt", {g.op("Add", {parameter(4), epsilon})});
  const ValueId scale = g.op("Div", {parameter(1), deviation});

  // [C] becomes [C, 1, ...], which broadcasts along axis 1.
  const int rank = g.value(x).rank;
  Integers new_axes;
  for (int axis = 1; axis + 1 < rank; ++axis) new_axes.push_back(axis);
  const ValueId axes =
      rank != unknown_rank ? g.integers(new_axes) : g.op("Sub", {axes_from(g, x, 2), g.integer(1)});
  const auto per_channel = [&](ValueId list) {
    return rank == 1 || rank == 2 ? list : g.op("Unsqueeze", {list, axes});
  };
  const ValueId shift = g.op("Sub", {parameter(2), g.op("Mul", {parameter(3), scale})});
  const ValueId y = g.op("Add", {g.op("Mul", {x, per_channel(scale)}), per_channel(shift)});
  t.node.outputs[0] = g.cast(y, type_of(t, 0));
}

void lower_global_pool(Translation& t) {
  const ValueId x = t.node.inputs[0];
  t.node.outputs[0] = t.builder.op(t.op_type == "GlobalMaxPool" ? "ReduceMax" : "ReduceMean",
                                   {x, axes_from(t.builder, x, 2)},
                                   Attributes().set_integer("noop_with_empty_axes", 1));
}

// Also Resize before opset 11.
void lower_upsample(Translation& t) {
  Attributes& attributes = t.node.attributes;
  attributes.set_text("coordinate_transformation_mode", "asymmetric");
  attributes.set_text("nearest_mode", "fourlane.legacy");
  t.node.outputs[0] =
      t.builder.op("Resize", {t.node.inputs[0], no_value, t.node.inputs[1]}, attributes);
}

// Its attribute "opset" says which opset's Softmax is meant.
void lower_qlinear_softmax(Translation& t) {
  const Node& node = t.node;
  const bool is_old = node.attributes.integer("opset") < 13;
  t.node.outputs[0] =
      t.builder.op("ai.fourlane.QuantizedSoftmax",
                   {node.input(0), node.input(1), node.input(2), node.input(3),
                    node.input(4) != no_value ? node.input(4) : t.builder.integer(0)},
                   Attributes()
                       .set_integer("axis", node.attributes.integer("axis", -1))
                       .set_integer("flatten", is_old));
}

constexpr Lowering table[] = {
    {"BatchNormalization", 5, 5, 5, "epsilon:f momentum:f spatial:i training_mode:i is_test:i",
     lower_batch_norm},
    {"CastLike", 2, 2, 1, "saturate:i round_mode:s", lower_cast_like},
    {"Constant", 0, 0, 1, "value:t value_float:f value_floats:F value_int:i value_ints:I",
     lower_constant},
    {"Dropout", 1, 3, 2, "ratio:f seed:i is_test:i", lower_dropout},
    {"Gemm", 2, 3, 1, "alpha:f beta:f transA:i transB:i broadcast:i", lower_gemm},
    {"GlobalAveragePool", 1, 1, 1, "", lower_global_pool},
    {"GlobalMaxPool", 1, 1, 1, "", lower_global_pool},
    {"Identity", 1, 1, 1, "", lower_identity},
    {"Upsample", 2, 2, 1, "mode:s", lower_upsample},
    {"com.microsoft.QLinearSoftmax", 2, 5, 1, "axis:i opset:i!", lower_qlinear_softmax},
};

}  // namespace

std::span<const Lowering> lowerings() { return table; }

}  // namespace fourlane::onnx
