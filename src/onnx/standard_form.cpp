#include "onnx/standard_form.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/fail.h"
#include "onnx/lower/formula.h"

namespace fourlane::onnx {
namespace {

// Operators of files that have no row of their own.
constexpr Operator foreign[] = {{"Identity"},
                                {"If"},
                                {"Loop"},
                                {"LpPool"},
                                {"RandomNormalLike"},
                                {"RandomUniformLike"},
                                {"com.microsoft.MatMulNBits"}};

const Operator* foreign_operator(std::string_view name) {
  return std::find_if(std::begin(foreign), std::end(foreign),
                      [&](const Operator& op) { return op.name == name; });
}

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
        "Reshape(Where(Equal(lengths, #0), empty, y), shape, allowzero=1)",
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
  // A row's sequence is the number of those that end before it or at it.
  const ValueId owners =
      decompose(g,
                "ends rows => count = Shape(rows, end=1); ones = Expand(1, Shape(ends));"
                "marks = ScatterElements(Expand(0, Add(count, 1)), ends, ones, reduction='add');"
                "Expand(Unsqueeze(Slice(CumSum(marks, #0), [0], count), [1]), Shape(rows))",
                {ends, rows});
  const auto scattered = [&](ValueId start, ValueId updates, const char* reduction) {
    return decompose(
        g,
        "start updates owners ends => shape = Concat(Shape(ends), Shape(owners, start=1), axis=0);"
        "ScatterElements(Expand(start, shape), owners, updates, ...)",
        {start, updates, owners, ends}, Attributes().set_text("reduction", reduction));
  };
  if (mode != "max") {
    const char* const formula = mode == "sum" ? "sums count => sums"
                                : mode == "sqrt"
                                    ? "sums count => Div(sums, Sqrt(Cast(count, to=1)))"
                                    : "sums count => Div(sums, Cast(count, to=1))";
    return shaped(pad, decompose(g, formula, {scattered(g.real(0), rows, "add"), lengths}));
  }
  const ValueId peaks = scattered(g.real(-std::numeric_limits<float>::infinity()), rows, "max");
  const ValueId none = g.integer(INT32_MAX);
  const ValueId winners =
      decompose(g,
                "none rows peaks owners => numbers = Range(0, Gather(Shape(rows), 0), 1);"
                "Where(Less(rows, GatherElements(peaks, owners)), none, Unsqueeze(numbers, [1]))",
                {none, rows, peaks, owners});
  t.give(g.cast(shaped(g.integer(-1), scattered(none, winners, "min")), DataType::int32), 1);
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
  const ValueId reals = g.op("DequantizeLinear",
                             {t.input(0), scalar(1, 1, DataType::float32), scalar(2, 0, t.type())});
  return g.op("QuantizeLinear",
              {g.op(is_logarithm ? "LogSoftmax" : "Softmax", {reals}, t.node.attributes),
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
      "x scales => Resize(x, _, scales, ..., coordinate_transformation_mode='asymmetric')",
      {t.input(0), t.input(1)}, t.node.attributes);
}

// Adds other nodes for the operator, if it needs that, and makes their results the outputs.
bool respell(Translation& t) {
  const std::string& op = t.op_type;
  Attributes& attributes = t.node.attributes;
  if (op == "ai.fourlane.SequencePool") {
    t.give(pooled_sequences(t));
  } else if (op.starts_with("ai.fourlane.Quantized")) {
    t.give(quantized_softmax(t));
  } else if (op == "fourlane.MoveAxis") {
    t.give(moved_axis(t));
  } else if (op == "Upsample") {
    t.give(upsampled(t));
  } else if (op == "fourlane.RmsNormalization") {
    find_lowering(op)->lower(t);
  } else if (op == "fourlane.Expm1") {
    define(t, "x => Sub(Exp(x), 1)", {t.input(0)});
  } else if (op == "fourlane.CommonLength") {
    define(t, "x => Gather(Shape(x), #0)", {t.input(0)});
  } else if (op == "Swish") {
    define(t, "x => Mul(x, Sigmoid(Mul(x, @alpha(1))))", {t.input(0)});
  } else if (t.integer("flatten") != 0) {
    const Attributes axis = Attributes().set_integer("axis", t.integer("axis", -1));
    const ValueId y = t.builder.op(op, {t.builder.op("Flatten", {t.input(0)}, axis)});
    t.give(decompose(t.builder, "y x => Reshape(y, Shape(x), allowzero=1)", {y, t.input(0)}));
  } else {
    attributes.remove("flatten");
    return false;
  }
  return true;
}

// Where the engine takes more than ONNX allows.
void tighten_inputs(Builder& g, Node& node) {
  const Signature& signature = node.op->inputs;
  for (size_t i = 0; i < std::min(node.inputs.size(), signature.size()); ++i) {
    ValueId& id = node.inputs[i];
    if (id != no_value && signature.kind(i) == Signature::Kind::index && !node.is("Gather"))
      id = g.cast(id, DataType::int64);
    const bool takes_list = is_among("Expand Reshape Slice Squeeze TopK Unsqueeze", node.op->name);
    if (i > 0 && takes_list && id != no_value && g.value(id).rank == 0)
      id = decompose(g, "x => Reshape(x, [1])", {id});
  }
  if (node.is("LayerNormalization") &&
      (node.input(1) == no_value || g.value(node.inputs[1]).rank == 0)) {
    node.set_input(
        1, decompose(g, "x scale => Expand(scale, Shape(x, ...))",
                     {node.inputs[0], node.input(1) != no_value ? node.inputs[1] : g.real(1)},
                     Attributes().set_integer("start", node.attributes.integer("axis", -1))));
  }
}

// Changes the node itself.
void adjust(Builder& g, Node& node) {
  Attributes& attributes = node.attributes;
  tighten_inputs(g, node);
  if (node.is("Split")) {
    node.outputs.resize(checked_size(attributes.integer("num_outputs", std::ssize(node.outputs))),
                        no_value);
    attributes.set_integer("num_outputs", std::ssize(node.outputs));
    if (node.input(1) != no_value) attributes.remove("num_outputs");
  } else if (node.is("TopK")) {
    node.outputs.resize(2, no_value);
  } else if (node.is("DynamicQuantizeLinear")) {
    node.outputs.resize(3, no_value);
  } else if (node.is("fourlane.If") || node.is("fourlane.Loop")) {
    node.outputs.resize(node.subgraphs[0].outputs.size() - (node.is("fourlane.Loop") ? 1 : 0),
                        no_value);
    attributes.remove("declared");
    node.op =
        foreign_operator(std::string_view(node.op->name).substr(Registry::internal_prefix.size()));
  } else {
    if (const Attribute* mode = attributes.find("mode");
        node.is("GridSample") && mode != nullptr && mode->texts[0].starts_with("bi")) {
      attributes.set_text("mode", mode->texts[0].substr(2));
    } else if (node.is("fourlane.BlockMatMul")) {
      node.inputs = {node.input(0), node.input(1), node.input(4),
                     node.input(5), no_value,      node.input(2)};
      attributes.set_integer("bits", attributes.integer("bits", 4));
      node.op = foreign_operator("com.microsoft.MatMulNBits");
    } else if (is_among("fourlane.Probabilities fourlane.SameShape", node.op->name)) {
      // These only check their input.
      node.inputs.resize(1);
      attributes.remove("of");
      node.op = foreign_operator("Identity");
    } else if (node.is("fourlane.SumPool")) {
      // Its input is never negative.
      attributes.set_integer("p", 1);
      node.op = foreign_operator("LpPool");
    } else if (node.is("fourlane.Random")) {
      node.inputs[0] = g.op("ConstantOfShape", {node.inputs[0]});
      node.op = foreign_operator(attributes.integer("normal") != 0 ? "RandomNormalLike"
                                                                   : "RandomUniformLike");
      attributes.set_integer("dtype", attributes.integer("to"));
      for (const char* name : {"normal", "to"}) attributes.remove(name);
    } else if (std::string_view(node.op->name).find("fourlane.") != std::string_view::npos ||
               attributes.find("type") != nullptr) {
      fail(ErrorCode::unsupported, "the engine's own {}", node.op->name);
    }
    return;
  }
  // These may leave no output out.
  for (ValueId& id : node.outputs) {
    if (id == no_value) id = g.graph().add_value();
  }
}

void add_copy(Subgraph& block, const Origin& origin, ValueId from, ValueId to) {
  Node& copy = block.nodes.emplace_back();
  copy.op = foreign_operator("Identity");
  copy.origin = origin;
  copy.inputs = {from};
  copy.outputs = {to};
}

void standardize(Graph& graph, Subgraph& block);

void add_in_standard_form(Graph& graph, Subgraph& block, Node node) {
  Subgraph spelled;
  Builder builder(graph, spelled);
  builder.set_origin(node.origin);
  const ValueIds results = node.outputs;
  Translation t{builder, node.op->name, latest_opset, std::move(node)};
  bool is_respelled = false;
  try {
    is_respelled = respell(t);
    if (!is_respelled) adjust(builder, t.node);
  } catch (const Error& error) {
    fail(error.code(), "{} cannot be written as ONNX, for {}", t.node.origin.describe(),
         error.what());
  }
  standardize(graph, spelled);
  for (Node& part : spelled.nodes) block.nodes.push_back(std::move(part));
  if (is_respelled) {
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i] != no_value) add_copy(block, t.node.origin, t.node.outputs[i], results[i]);
    }
    return;
  }
  for (Subgraph& inner : t.node.subgraphs) standardize(graph, inner);
  block.nodes.push_back(std::move(t.node));
}

// Each output of a block gets a node of its own there, and so a name of its own.
void standardize(Graph& graph, Subgraph& block) {
  for (Node& node : std::exchange(block.nodes, {}))
    add_in_standard_form(graph, block, std::move(node));
  for (ValueId& id : block.outputs) {
    const ValueId own = graph.add_value(graph.values[id].type, graph.values[id].rank);
    graph.values[own].container = graph.values[id].container;
    add_copy(block, {"Identity", "output"}, std::exchange(id, own), own);
  }
}

}  // namespace

void to_standard_form(Graph& graph) { standardize(graph, graph.body); }

}  // namespace fourlane::onnx
