#include "onnx/standard_form.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "graph/narrow_types.h"
#include "onnx/export_decompositions.h"
#include "onnx/lower/formula.h"

namespace fourlane::onnx {
namespace {

// Operators that a file may have, but that have no row in the engine. The writer needs only a name.
constexpr Operator export_only[] = {{"Identity"},
                                    {"If"},
                                    {"Loop"},
                                    {"LpPool"},
                                    {"RandomNormalLike"},
                                    {"RandomUniformLike"},
                                    {"com.microsoft.MatMulNBits"}};

// The rest of such a name is that of an ONNX operator.
constexpr std::string_view narrow_prefix = "fourlane.Narrow";

const Operator* export_operator(std::string_view name) {
  return std::find_if(std::begin(export_only), std::end(export_only),
                      [&](const Operator& op) { return op.name == name; });
}

// Where a file has several elements in a byte, this gives the tensor a buffer of such bytes.
void pack(Tensor& tensor) {
  const size_t bits = bits_of(tensor.type());
  if (!is_narrow(tensor.type()) || bits == 8) return;
  const size_t in_a_byte = 8 / bits;
  const std::span<const uint8_t> elements = tensor.elements<uint8_t>();
  const Tensor packed(DataType::uint8, {(elements.size() + in_a_byte - 1) / in_a_byte});
  const std::span<uint8_t> bytes = packed.elements<uint8_t>();
  std::ranges::fill(bytes, 0);
  for (size_t i = 0; i < elements.size(); ++i)
    bytes[i / in_a_byte] |= (elements[i] & ((1 << bits) - 1)) << i % in_a_byte * bits;
  tensor = {tensor.type(), tensor.shape(), packed.buffer()};
}

// The engine takes int32 where ONNX wants int64, a scalar for a list of one, and a layer
// normalization without a full scale.
void conform_inputs(Builder& g, Node& node) {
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
        1, decompose(g, "x scale => Expand(scale, Shape(x, ...attributes))",
                     {node.inputs[0], node.input(1) != no_value ? node.inputs[1] : g.real(1)},
                     Attributes().set_integer("start", node.attributes.integer("axis", -1))));
  }
}

// The writer declares a loop's condition as a scalar, and onnxruntime holds it to that.
void conform_condition(Builder& g, Node& loop) {
  const auto make_scalar = [](Builder& builder, ValueId& id) {
    if (builder.value(id).rank != 0) id = decompose(builder, "x => Reshape(x, [])", {id});
  };
  make_scalar(g, loop.inputs[1]);
  Builder body(g.graph(), loop.subgraphs[0]);
  body.set_origin(loop.origin);
  make_scalar(body, loop.subgraphs[0].outputs[0]);
}

// Gives the node the operator, inputs, outputs and attributes that it has in ONNX.
void conform_node(Builder& g, Node& node) {
  Attributes& attributes = node.attributes;
  conform_inputs(g, node);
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
    if (node.is("fourlane.Loop")) conform_condition(g, node);
    node.op =
        export_operator(std::string_view(node.op->name).substr(Registry::internal_prefix.size()));
  } else {
    if (const Attribute* mode = attributes.find("mode");
        node.is("GridSample") && mode != nullptr && mode->texts[0].starts_with("bi")) {
      attributes.set_text("mode", mode->texts[0].substr(2));
    } else if (node.is("fourlane.BlockMatMul")) {
      node.inputs = {node.input(0), node.input(1), node.input(4),
                     node.input(5), no_value,      node.input(2)};
      attributes.set_integer("bits", attributes.integer("bits", 4));
      node.op = export_operator("com.microsoft.MatMulNBits");
    } else if (node.is("fourlane.TwoBitMatMul")) {
      node.op = export_operator("com.microsoft.MatMulNBits");
    } else if (const std::string_view name = node.op->name; name.starts_with(narrow_prefix)) {
      node.op = g.graph().use_operator(name.substr(narrow_prefix.size()));
    } else if (const Attribute* value = attributes.find("value");
               node.is("ConstantOfShape") && value != nullptr) {
      Attribute packed = *value;
      pack(packed.tensor);
      attributes.set(std::move(packed));
    } else if (node.is("fourlane.MultiHeadAttention")) {
      node.op = export_operator("com.microsoft.MultiHeadAttention");
    } else if (node.is("fourlane.GroupQueryAttention")) {
      node.op = export_operator("com.microsoft.GroupQueryAttention");
    } else if (node.op->has(Trait::only_checks)) {
      node.inputs.resize(1);
      attributes.remove("of");
      node.op = export_operator("Identity");
    } else if (node.is("fourlane.SumPool")) {
      // LpPool sums magnitudes, which is the same, since this input is never negative.
      attributes.set_integer("p", 1);
      node.op = export_operator("LpPool");
    } else if (node.is("fourlane.Random")) {
      node.inputs[0] = g.op("ConstantOfShape", {node.inputs[0]});
      node.op = export_operator(attributes.integer("normal") != 0 ? "RandomNormalLike"
                                                                  : "RandomUniformLike");
      attributes.set_integer("dtype", attributes.integer("to"));
      for (const char* name : {"normal", "to"}) attributes.remove(name);
    } else if (std::string_view(node.op->name).find("fourlane.") != std::string_view::npos) {
      fail(ErrorCode::unsupported, "the engine's own {}", node.op->name);
    }
    return;
  }
  // In ONNX, the operators that reach this point have no optional outputs.
  for (ValueId& id : node.outputs) {
    if (id == no_value) id = g.graph().add_value();
  }
}

void add_copy(Subgraph& subgraph, const Origin& origin, ValueId from, ValueId to) {
  Node& copy = subgraph.nodes.emplace_back();
  copy.op = export_operator("Identity");
  copy.origin = origin;
  copy.inputs = {from};
  copy.outputs = {to};
}

void standardize(Graph& graph, Subgraph& subgraph);

void add_in_standard_form(Graph& graph, Subgraph& subgraph, Node node) {
  Subgraph added;
  Builder builder(graph, added);
  builder.set_origin(node.origin);
  const ValueIds results = node.outputs;
  Translation t{builder, node.op->name, latest_opset, std::move(node)};
  bool is_decomposed = false;
  try {
    is_decomposed = decompose_for_export(t);
    if (!is_decomposed) conform_node(builder, t.node);
  } catch (const Error& error) {
    fail(error.code(), "{} cannot be written as ONNX, for {}", t.node.origin.describe(),
         error.what());
  }
  standardize(graph, added);
  for (Node& part : added.nodes) subgraph.nodes.push_back(std::move(part));
  if (is_decomposed) {
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i] != no_value) add_copy(subgraph, t.node.origin, t.node.outputs[i], results[i]);
    }
    return;
  }
  for (Subgraph& inner : t.node.subgraphs) standardize(graph, inner);
  subgraph.nodes.push_back(std::move(t.node));
}

// Each output of a subgraph gets a node of its own there, and so a name of its own.
void standardize(Graph& graph, Subgraph& subgraph) {
  for (Node& node : std::exchange(subgraph.nodes, {}))
    add_in_standard_form(graph, subgraph, std::move(node));
  for (ValueId& id : subgraph.outputs) {
    const ValueId own = graph.add_value(graph.values[id].type, graph.values[id].rank);
    graph.values[own].container = graph.values[id].container;
    add_copy(subgraph, {"Identity", "output"}, std::exchange(id, own), own);
  }
}

}  // namespace

void to_standard_form(Graph& graph) {
  standardize(graph, graph.body);
  for (Value& value : graph.values) pack(value.constant);
  for (GraphInput& input : graph.inputs) pack(input.default_value);
}

}  // namespace fourlane::onnx
