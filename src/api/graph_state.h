// What a GraphBuilder holds, and shares with its trainers.
#pragma once

#include "api/graph_shapes.h"
#include "api/program.h"
#include "runtime/fold.h"

namespace fourlane {

struct GraphBuilder::State {
  State();

  // Tells this graph's values from those of any other.
  uint32_t serial;
  Graph graph;
  // One for each value.
  std::vector<DeclaredShape> shapes;
  std::vector<NamedValue> names;
  ShapeInference inference{graph, names, shapes};
  // The outputs of the file that the graph started from.
  std::vector<Output> file_outputs;
  // As the file declares each. Those shapes are never relied on, only passed on.
  std::vector<Port> file_ports;
  // From onnx::read_scopes().
  std::vector<MetadataEntry> scopes;
  // Numbers the nodes, so that an error can name one.
  size_t op_count = 0;
  // Those of all models that are made from this graph, by its trainers too.
  mutable SharedConstants shared_constants;
  bool has_gradients = false;
  // The part of `names` that lora() has added. The parameters before it are frozen.
  struct {
    size_t first = 0, end = 0;
    double alpha = 0;
    size_t modules_alike = 0;
  } adapters;

  std::span<const NamedValue> unfrozen() const { return std::span(names).subspan(adapters.first); }
  bool is_adapter(const NamedValue& named) const {
    return &named >= names.data() + adapters.first && &named < names.data() + adapters.end;
  }

  ValueId id_of(Value value) const;
  // Null if there is none.
  const NamedValue* find(std::string_view name) const;
  void check_is_new(const std::string& name) const;

  // A copy of the graph, with only what these outputs need, and with dropout turned off. If none
  // are given, it has those of the file.
  Graph extract(const std::vector<Output>& given) const;
  // `part` comes from extract(), or is a trainer's step.
  std::shared_ptr<Program> compiled(Graph part, const ModelOptions& options) const;
  // Writes an ONNX file. `part` comes from extract().
  void write(Graph part, const ByteSink& sink) const;
};

// Drops the nodes that only training needs, and then the nodes and inputs that no output needs.
void trim(Graph& graph);

}  // namespace fourlane
