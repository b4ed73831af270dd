#include "onnx/export_decompositions.h"

#include <algorithm>
#include <limits>

#include "base/fail.h"
#include "onnx/lower/formula.h"

namespace fourlane::onnx {
namespace {

ValueId pooled_sequences(Translation& t) {
  Builder& g = t.builder;
  const std::string& mode = t.node.attributes.find("mode")->texts[0];
  const ValueId rows = decompose(g, "x => Flatten(x, axis=1)", {t.input(0)});
  const ValueId offsets = g.cast(t.input(1), DataType::int64);
  const ValueId starts = decompose(g, "offsets => Slice(offsets, [0], [-1])", {offsets});
  const ValueId ends = decompose(g, "offsets => Slice(offsets, [1], Shape(offsets))", {offsets});
  const ValueId lengths = decompose(g, "a b => Unsqueeze(Sub(b, a), [1])", {starts, ends});
  const auto shaped = [&](ValueId empty, ValueId y) {
    return decompose(
        g,
        "empty y lengths x => shape = Concat(Shape(y, end=1), Shape(x, start=1), axis=0);"
        "Reshape(Where(Equal(lengths, int64(0)), empty, y), shape, allowzero=1)",
        {empty, y, lengths, t.input(0)});
  };
  const ValueId pad = t.real("pad_value", 0);
  if (mode == "first" || mode == "last") {
    // An empty sequence at either end reads one more row.
    return shaped(
        pad, decompose(g,
                       "rows picks => more = Expand(0, Concat([1], Shape(rows, start=1), axis=0));"
                       "Gather(Concat(rows, more, axis=0), picks)",
                       {rows, mode == "first" ? starts : g.op("Sub", {ends, g.integer(1)})}));
  }
  // The index of a row's sequence is the count of sequences that end before that row.
  const ValueId owners =
      decompose(g,
                "ends rows => count = Shape(rows, end=1); ones = Expand(1, Shape(ends));"
                "marks = ScatterElements(Expand(0, Add(count, 1)), ends, ones, reduction='add');"
                "Expand(Unsqueeze(Slice(CumSum(marks, int64(0)), [0], count), [1]), Shape(rows))",
                {ends, rows});
  const auto scattered = [&](ValueId start, ValueId updates, const char* reduction) {
    return decompose(
        g,
        "start updates owners ends => shape = Concat(Shape(ends), Shape(owners, start=1), axis=0);"
        "ScatterElements(Expand(start, shape), owners, updates, ...attributes)",
        {start, updates, owners, ends}, Attributes().set_text("reduction", reduction));
  };
  if (mode != "max") {
    const char* const formula = mode == "sum" ? "sums count => sums"
                                : mode == "sqrt"
                                    ? "sums count => Div(sums, Sqrt(Cast(count, to=float32)))"
                                    : "sums count => Div(sums, Cast(count, to=float32))";
    return shaped(pad, decompose(g, formula, {scattered(g.real(0), rows, "add"), lengths}));
  }
  const ValueId peaks = scattered(g.real(-std::numeric_limits<float>::infinity()), rows, "max");
  const ValueId no_row = g.integer(INT32_MAX);
  const ValueId winners =
      decompose(g,
                "no_row rows peaks owners => numbers = Range(0, Gather(Shape(rows), 0), 1);"
                "Where(Less(rows, GatherElements(peaks, owners)), no_row, Unsqueeze(numbers, [1]))",
                {no_row, rows, peaks, owners});
  t.set_output(1,
               g.cast(shaped(g.integer(-1), scattered(no_row, winners, "min")), DataType::int32));
  return shaped(pad, peaks);
}

ValueId quantized_softmax(Translation& t) {
  Builder& g = t.builder;
  const bool is_logarithm = t.op_type.ends_with("LogSoftmax");
  const auto scalar = [&](size_t i, float fallback, DataType type) {
    if (!t.has_input(i)) return g.real(fallback, type);
    return decompose(g, "x => Reshape(x, [])", {g.cast(t.input(i), type)});
  };
  const float lowest = t.type() == DataType::int8 ? -128 : 0;
  const ValueId floats = g.op(
      "DequantizeLinear", {t.input(0), scalar(1, 1, DataType::float32), scalar(2, 0, t.type())});
  return g.op("QuantizeLinear",
              {g.op(is_logarithm ? "LogSoftmax" : "Softmax", {floats}, t.node.attributes),
               scalar(3, is_logarithm ? 1.0f / 16 : 1.0f / 256, DataType::float32),
               scalar(4, lowest + (is_logarithm ? 255 : 0), t.type())});
}

ValueId moved_axis(Translation& t) {
  const int64_t rank = t.rank();
  if (rank < 1) fail(ErrorCode::unsupported, "an input of unknown rank");
  const auto position = [&](const char* name) { return (t.integer(name) % rank + rank) % rank; };
  Integers order;
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (axis != position("from")) order.push_back(axis);
  }
  order.insert(order.begin() + position("to"), position("from"));
  return t.builder.transpose(t.input(0), order);
}

// Before opset 11, the nearest pixel was the one below when enlarging, and above when shrinking.
ValueId upsampled(Translation& t) {
  const Tensor& scales = t.builder.graph().constant(t.input(1));
  const auto any = [&](auto holds) {
    return scales && std::ranges::any_of(scales.elements<float>(), holds);
  };
  const bool shrinks = any([](float scale) { return scale < 1; });
  if (shrinks && any([](float scale) { return scale > 1; }))
    fail(ErrorCode::unsupported, "scales on both sides of 1");
  t.node.attributes.set_text("nearest_mode", shrinks ? "ceil" : "floor");
  return decompose(
      t.builder,
      "x scales =>"
      "Resize(x, none, scales, ...attributes, coordinate_transformation_mode='asymmetric')",
      {t.input(0), t.input(1)}, t.node.attributes);
}

}  // namespace

bool decompose_for_export(Translation& t) {
  const std::string& op = t.op_type;
  Attributes& attributes = t.node.attributes;
  if (op == "ai.fourlane.SequencePool") {
    t.set_output(0, pooled_sequences(t));
  } else if (op.starts_with("ai.fourlane.Quantized")) {
    t.set_output(0, quantized_softmax(t));
  } else if (op == "fourlane.MoveAxis") {
    t.set_output(0, moved_axis(t));
  } else if (op == "Upsample") {
    t.set_output(0, upsampled(t));
  } else if (op == "fourlane.RmsNormalization") {
    find_lowering(op)->lower(t);
  } else if (op == "fourlane.Expm1") {
    define(t, "x => Sub(Exp(x), 1)", {t.input(0)});
  } else if (op == "fourlane.CommonLength") {
    define(t, "x => Gather(Shape(x), int64(0))", {t.input(0)});
  } else if (op == "Swish") {
    define(t, "x => Mul(x, Sigmoid(Mul(x, attribute(alpha, default=1))))", {t.input(0)});
  } else if (t.integer("flatten") != 0) {
    const Attributes axis = Attributes().set_integer("axis", t.integer("axis", -1));
    const ValueId y = t.builder.op(op, {t.builder.op("Flatten", {t.input(0)}, axis)});
    t.set_output(0,
                 decompose(t.builder, "y x => Reshape(y, Shape(x), allowzero=1)", {y, t.input(0)}));
  } else {
    attributes.remove("flatten");
    return false;
  }
  return true;
}

}  // namespace fourlane::onnx
