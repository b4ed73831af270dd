#include "api/graph_state.h"
#include "autodiff/gradients.h"
#include "base/bytes_in_memory.h"
#include "onnx/lower/formula.h"
#include "onnx/names.h"

namespace fourlane {
namespace {

void check_exists(DataType type) {
  if (type != DataType::string && !is_narrow(type)) data_type_from_onnx(static_cast<int64_t>(type));
}

// Throws an error of translation again, with the name of its node. What would be a bad or an
// unsupported model in a file is here the caller's mistake, so the code may change.
[[noreturn]] void throw_in(const Origin& origin, const Error& error) {
  const std::string_view cause = error.what();
  if (error.code() != ErrorCode::unsupported) {
    const bool is_arity = error.code() == ErrorCode::bad_model;
    fail(is_arity ? ErrorCode::bad_input : error.code(), "{}: {}", origin.describe(), cause);
  }
  const ErrorCode code = cause.starts_with("type ") ? ErrorCode::bad_type : error.code();
  fail(code, "{} does not take {}", origin.op_type, cause);
}

// Calls work(), and takes back the nodes that it has added if it throws.
template <class Work>
void all_or_nothing(Subgraph& body, Work work) {
  const size_t first_node = body.nodes.size();
  try {
    work(first_node);
  } catch (...) {
    while (body.nodes.size() > first_node) body.nodes.pop_back();
    throw;
  }
}

}  // namespace

GraphBuilder::GraphBuilder() : state_(std::make_shared<State>()) {}

GraphBuilder::GraphBuilder(ByteSource& onnx, const ExternalData& external_data) : GraphBuilder() {
  Graph& graph = state_->graph;
  state_->names =
      onnx::import_with_names(onnx, external_data, graph, onnx::Defaults::become_constants);
  state_->scopes = onnx::read_scopes(onnx);
  for (size_t i = 0; i < graph.outputs.size(); ++i)
    state_->file_outputs.push_back(
        {graph.outputs[i].name, {state_->serial, graph.body.outputs[i]}});
  state_->file_ports.swap(graph.outputs);
  graph.body.outputs.clear();
  state_->inference.update(0, false);
}

GraphBuilder::GraphBuilder(std::span<const std::byte> onnx, const ExternalData& external_data) {
  BytesInMemory source(onnx);
  *this = GraphBuilder(source, external_data);
}

GraphBuilder::GraphBuilder(GraphBuilder&&) noexcept = default;
GraphBuilder& GraphBuilder::operator=(GraphBuilder&&) noexcept = default;
GraphBuilder::~GraphBuilder() = default;

GraphBuilder::Value GraphBuilder::input(const std::string& name, DataType type,
                                        const std::optional<std::vector<Dimension>>& shape) {
  Graph& graph = state_->graph;
  check_exists(type);
  state_->check_is_new(name);
  Shape smallest;
  for (size_t axis = 0; shape && axis < shape->size(); ++axis) {
    smallest.push_back(checked_size((*shape)[axis].size.value_or(1)));
  }
  byte_size(type, smallest);
  const ValueId id =
      graph.add_value(type, shape ? static_cast<int>(smallest.rank()) : unknown_rank);
  graph.inputs.push_back({{name, type, shape}, id, {}});
  state_->names.push_back({name, id});
  state_->inference.update(graph.body.nodes.size());
  return {state_->serial, id};
}

GraphBuilder::Value GraphBuilder::constant(const TensorView& tensor) {
  check_exists(tensor.type);
  return constant(Tensor(tensor));
}

GraphBuilder::Value GraphBuilder::constant(const Tensor& tensor) {
  check_exists(tensor.type());
  const ValueId id = state_->graph.add_constant(tensor);
  state_->inference.update(state_->graph.body.nodes.size());
  return {state_->serial, id};
}

GraphBuilder::Value GraphBuilder::value(std::string_view name) const {
  const NamedValue* const named = state_->find(name);
  if (named == nullptr) fail(ErrorCode::bad_input, "the graph has no value named {}", Quoted{name});
  return {state_->serial, named->value};
}

GraphBuilder::Value GraphBuilder::op(std::string_view op_type, const std::vector<Value>& inputs,
                                     const std::vector<Attribute>& attributes) {
  return op(op_type, inputs, attributes, 1)[0];
}

std::vector<GraphBuilder::Value> GraphBuilder::op(std::string_view op_type,
                                                  const std::vector<Value>& inputs,
                                                  const std::vector<Attribute>& attributes,
                                                  size_t output_count, const std::string& name) {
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
                      name.empty() ? fill_in("#{}", {state_->op_count + 1}) : name};
  Builder builder(graph, graph.body);
  builder.set_origin(origin);
  onnx::Translation translation{builder, std::string(op_type), onnx::latest_opset, {}};
  Node& node = translation.node;
  for (const Value value : inputs)
    node.inputs.push_back(value.graph == 0 ? no_value : state_->id_of(value));
  for (const Attribute& attribute : attributes) node.attributes.set(attribute);
  for (size_t i = 0; i < output_count; ++i) node.outputs.push_back(graph.add_value());

  all_or_nothing(graph.body, [&](size_t first_node) {
    try {
      onnx::translate(translation);
    } catch (const Error& error) {
      throw_in(origin, error);
    }
    state_->inference.update(first_node);
  });
  ++state_->op_count;
  std::vector<Value> results;
  for (const ValueId id : node.outputs) results.push_back({state_->serial, id});
  return results;
}

std::vector<GraphBuilder::Value> GraphBuilder::gradients(Value y, const std::vector<Value>& xs,
                                                         std::optional<Value> dy) {
  Graph& graph = state_->graph;
  const auto checked = [&](Value given, const char* name) {
    const ValueId id = state_->id_of(given);
    const fourlane::Value& found = graph.values[id];
    if (!is_floating(found.type) || found.container != Container::none) {
      fail(ErrorCode::bad_type, "{} of a gradient must be a tensor of floats, but is {} of {}",
           name, name_of(found.container), found.type);
    }
    return id;
  };
  const ValueId result = checked(y, "y");
  ValueIds sources;
  for (const Value x : xs) sources.push_back(checked(x, "x"));
  Builder builder(graph, graph.body);
  builder.set_origin({"Gradients", fill_in("#{}", {state_->op_count + 1})});
  std::vector<Value> found;
  all_or_nothing(graph.body, [&](size_t first_node) {
    ValueId checked_dy = no_value;
    if (dy) {
      try {
        checked_dy = builder.op("fourlane.SameShape", {checked(*dy, "dy"), result},
                                Attributes().set_text("of", "dy"));
      } catch (const Error& error) {
        fail(error.code(), "dy must be a value of y's type: {}", error.what());
      }
      state_->inference.update(first_node);
    }
    ValueIds gradients =
        autodiff::differentiate(graph, state_->shapes, result, checked_dy, sources);
    for (size_t i = 0; i < sources.size(); ++i) {
      if (gradients[i] == no_value)
        gradients[i] = onnx::decompose(builder, "x => Expand(0, Shape(x))", {sources[i]});
    }
    state_->inference.update(first_node, false);
    for (size_t i = 0; i < sources.size(); ++i) {
      if (state_->shapes[sources[i]] && gradients[i] != checked_dy)
        state_->shapes[gradients[i]] = state_->shapes[sources[i]];
      found.push_back({state_->serial, gradients[i]});
    }
  });
  ++state_->op_count;
  state_->has_gradients = true;
  return found;
}

Port GraphBuilder::describe(Value value) const {
  const ValueId id = state_->id_of(value);
  return {{}, state_->graph.values[id].type, state_->shapes[id]};
}

Model GraphBuilder::build(const std::vector<Output>& outputs, const ModelOptions& options) const {
  return Model(state_->compiled(state_->extract(outputs), options));
}

void GraphBuilder::to_onnx(const std::vector<Output>& outputs, const ByteSink& sink) const {
  state_->write(state_->extract(outputs), sink);
}

}  // namespace fourlane
