#include <atomic>

#include "base/fail.h"
#include "graph/shape_probe.h"
#include "onnx/translate.h"
#include "ops/registry.h"
#include "passes/passes.h"
#include "program.h"

namespace fourlane {
namespace {

uint32_t next_serial() {
  static std::atomic<uint32_t> last;
  return ++last;
}

void check_exists(DataType type) { data_type_from_onnx(static_cast<int64_t>(type)); }

// In a file, a type that an operator lacks is something missing from the engine. In a program it
// is the caller's mistake.
[[noreturn]] void throw_in(const Origin& origin, const Error& error) {
  const std::string_view cause = error.what();
  if (error.code() != ErrorCode::unsupported) {
    const bool is_arity = error.code() == ErrorCode::bad_model;
    fail(is_arity ? ErrorCode::bad_input : error.code(), "{}: {}", origin.describe(), cause);
  }
  const ErrorCode code = cause.starts_with("type ") ? ErrorCode::bad_type : error.code();
  fail(code, "{} does not take {}", origin.op_type, cause);
}

}  // namespace

struct GraphBuilder::State {
  const uint32_t serial = next_serial();
  Graph graph;
  std::vector<DeclaredShape> shapes;
  size_t op_count = 0;

  ValueId id_of(Value value) const {
    if (value.graph != serial || value.id >= shapes.size()) {
      fail(ErrorCode::bad_input, "a value does not belong to this graph");
    }
    return value.id;
  }

  // Gives shapes to the values that are new since the last call, and checks the new nodes.
  void follow(size_t first_node) {
    for (size_t id = shapes.size(); id < graph.values.size(); ++id) {
      DeclaredShape& shape = shapes.emplace_back();
      const Tensor& constant = graph.values[id].constant;
      if (!constant) continue;
      shape.emplace();
      for (const size_t size : constant.shape()) shape->emplace_back(size);
    }
    for (size_t i = first_node; i < graph.body.nodes.size(); ++i) {
      probe_shapes(graph, *kernels::supported_sets()[0], graph.body.nodes[i], shapes);
    }
  }
};

GraphBuilder::GraphBuilder() : state_(std::make_unique<State>()) {
  state_->graph.registry = &builtin_operators();
}

GraphBuilder::GraphBuilder(GraphBuilder&&) noexcept = default;
GraphBuilder& GraphBuilder::operator=(GraphBuilder&&) noexcept = default;
GraphBuilder::~GraphBuilder() = default;

GraphBuilder::Value GraphBuilder::input(const std::string& name, DataType type,
                                        const std::optional<std::vector<Dimension>>& shape) {
  Graph& graph = state_->graph;
  check_exists(type);
  for (const GraphInput& other : graph.inputs) {
    if (other.port.name == name)
      fail(ErrorCode::bad_input, "input {} exists already", Quoted{name});
  }
  Shape least;
  for (size_t axis = 0; shape && axis < shape->size(); ++axis) {
    least.push_back(checked_size((*shape)[axis].size.value_or(1)));
  }
  byte_size(type, least);
  const ValueId id = graph.add_value(type, shape ? static_cast<int>(least.rank()) : unknown_rank);
  graph.inputs.push_back({{name, type, shape}, id, {}});
  state_->follow(graph.body.nodes.size());
  state_->shapes[id] = shape;
  return {state_->serial, id};
}

GraphBuilder::Value GraphBuilder::constant(const TensorView& tensor) {
  check_exists(tensor.type);
  return constant(Tensor(tensor));
}

GraphBuilder::Value GraphBuilder::constant(const Tensor& tensor) {
  check_exists(tensor.type());
  const ValueId id = state_->graph.add_constant(tensor);
  state_->follow(state_->graph.body.nodes.size());
  return {state_->serial, id};
}

GraphBuilder::Value GraphBuilder::op(std::string_view op_type, const std::vector<Value>& inputs,
                                     const std::vector<Attribute>& attributes) {
  return op(op_type, inputs, attributes, 1)[0];
}

std::vector<GraphBuilder::Value> GraphBuilder::op(std::string_view op_type,
                                                  const std::vector<Value>& inputs,
                                                  const std::vector<Attribute>& attributes,
                                                  size_t output_count) {
  constexpr size_t most_outputs = 1 << 16;
  Graph& graph = state_->graph;
  if (!onnx::can_translate(*graph.registry, op_type)) {
    fail(ErrorCode::unsupported, "there is no operator {}", Quoted{op_type});
  }
  if (output_count == 0 || output_count > most_outputs) {
    fail(ErrorCode::bad_input, "an operator has 1 to {} outputs, not {}", most_outputs,
         output_count);
  }
  const Origin origin{std::string(op_type.substr(op_type.rfind('.') + 1)),
                      fill_in("#{}", {state_->op_count + 1})};
  Builder builder(graph, graph.body);
  builder.set_origin(origin);
  onnx::Translation translation{builder, std::string(op_type), onnx::latest_opset, {}};
  Node& node = translation.node;
  for (const Value value : inputs)
    node.inputs.push_back(value.graph == 0 ? no_value : state_->id_of(value));
  for (const Attribute& attribute : attributes) node.attributes.set(attribute);
  for (size_t i = 0; i < output_count; ++i) node.outputs.push_back(graph.add_value());

  const size_t first_node = graph.body.nodes.size();
  try {
    try {
      onnx::translate(translation);
    } catch (const Error& error) {
      throw_in(origin, error);
    }
    state_->follow(first_node);
  } catch (...) {
    while (graph.body.nodes.size() > first_node) graph.body.nodes.pop_back();
    throw;
  }
  ++state_->op_count;
  std::vector<Value> results;
  for (const ValueId id : node.outputs) results.push_back({state_->serial, id});
  return results;
}

Port GraphBuilder::describe(Value value) const {
  const ValueId id = state_->id_of(value);
  return {{}, state_->graph.values[id].type, state_->shapes[id]};
}

Model GraphBuilder::build(const std::vector<Output>& outputs, const ModelOptions& options) const {
  if (outputs.empty()) fail(ErrorCode::bad_input, "a model needs at least one output");
  auto program = std::make_shared<Program>();
  Graph& graph = program->graph = state_->graph;
  for (const Output& output : outputs) {
    graph.body.outputs.push_back(state_->id_of(output.value));
    if (const Container kind = graph.values[output.value.id].container; kind != Container::none) {
      fail(ErrorCode::bad_type, "output {} must be a tensor, but is {}", Quoted{output.name},
           name_of(kind));
    }
    graph.outputs.push_back(describe(output.value));
    graph.outputs.back().name = output.name;
  }
  remove_dead_nodes(graph);
  const std::vector<uint32_t> reads = count_reads(graph);
  std::erase_if(graph.inputs, [&](const GraphInput& input) { return reads[input.value] == 0; });
  compile(*program, options);
  return Model(std::move(program));
}

}  // namespace fourlane
