#include "api/graph_state.h"

#include <atomic>

#include "onnx/lower/narrow.h"
#include "onnx/standard_form.h"
#include "onnx/writer.h"
#include "ops/registry.h"
#include "passes/passes.h"

namespace fourlane {

GraphBuilder::State::State() {
  static std::atomic<uint32_t> last;
  serial = ++last;
  graph.registry = &builtin_operators();
}

ValueId GraphBuilder::State::id_of(Value value) const {
  if (value.graph != serial || value.id >= shapes.size())
    fail(ErrorCode::bad_input, "a value does not belong to this graph");
  return value.id;
}

const NamedValue* GraphBuilder::State::find(std::string_view name) const {
  for (const NamedValue& named : names) {
    if (named.name == name) return &named;
  }
  return nullptr;
}

void GraphBuilder::State::check_is_new(const std::string& name) const {
  if (name.empty()) fail(ErrorCode::bad_input, "a name must not be empty");
  if (find(name) != nullptr)
    fail(ErrorCode::bad_input, "a value named {} exists already", Quoted{name});
}

Graph GraphBuilder::State::extract(const std::vector<Output>& given) const {
  const std::vector<Output>& outputs = given.empty() ? file_outputs : given;
  if (outputs.empty()) fail(ErrorCode::bad_input, "a model needs at least one output");
  Graph part = graph;
  for (const Output& output : outputs) {
    const ValueId id = id_of(output.value);
    const fourlane::Value& value = part.values[id];
    Builder builder(part, part.body);
    builder.set_origin({"Output", output.name});
    part.body.outputs.push_back(onnx::unpacked(builder, id));
    part.outputs.push_back(
        {.name = output.name,
         .type = unpacked(value.type),
         .shape = is_map(value.container) ? std::vector<Dimension>() : shapes[id],
         .container = value.container,
         .key_type = value.key_type});
  }
  for (size_t i = 0; given.empty() && i < file_ports.size(); ++i) {
    if (file_ports[i].shape) part.outputs[i].shape = file_ports[i].shape;
  }
  trim(part);
  return part;
}

void GraphBuilder::State::write(Graph part, const ByteSink& sink) const {
  for (size_t i = 0; i < part.outputs.size(); ++i) {
    Port& port = part.outputs[i];
    const auto has_its_name = [&](const Port& other) { return other.name == port.name; };
    if (port.name.empty() ||
        std::count_if(part.outputs.begin(), part.outputs.end(), has_its_name) > 1)
      fail(ErrorCode::bad_input, "in ONNX, each output needs a name of its own");
    for (size_t k = 0; k < file_outputs.size() && !port.shape; ++k) {
      if (file_outputs[k].value.id == part.body.outputs[i]) port.shape = file_ports[k].shape;
    }
  }
  const auto refuse_map = [](const Port& port) {
    if (is_map(port.container))
      fail(ErrorCode::unsupported, "{} is {}, which cannot be written as ONNX", Quoted{port.name},
           name_of(port.container));
  };
  for (const GraphInput& input : part.inputs) refuse_map(input.port);
  for (const Port& port : part.outputs) refuse_map(port);
  // A file does without the nodes that only check their input. A Transpose that moves nothing is
  // one, since Gemm checks a rank that way, and onnxruntime fails on it for dequantized int8.
  bypass(part, [](const Node& node) {
    const Integers& order = node.attributes.integers("perm");
    return node.op->has(Trait::only_checks) || (node.is("Transpose") && order == Integers{0, 1});
  });
  // The casts around each operator would come back as the file's own, and then round.
  widen_half_floats(part, HalfWeights::widen);
  remove_dead_nodes(part);
  onnx::to_standard_form(part);
  remove_dead_nodes(part);
  // What the adapters have frozen stays frozen in the file.
  std::vector<NamedValue> written = names;
  for (size_t i = 0; i < adapters.first; ++i) written[i].is_parameter = false;
  onnx::write_model(part, written, sink);
}

void trim(Graph& graph) {
  bypass(graph, [](const Node& node) { return node.op->has(Trait::only_for_training); });
  remove_dead_nodes(graph);
  const std::vector<uint32_t> reads = count_reads(graph);
  std::erase_if(graph.inputs, [&](const GraphInput& input) { return reads[input.value] == 0; });
}

std::shared_ptr<Program> GraphBuilder::State::compiled(Graph part,
                                                       const ModelOptions& options) const {
  if (options.adapter) fail(ErrorCode::bad_input, "a graph takes its adapter through lora");
  auto program = std::make_shared<Program>();
  program->graph = std::move(part);
  program->shared_constants = &shared_constants;
  compile(*program, options);
  program->shared_constants = nullptr;
  return program;
}

}  // namespace fourlane
