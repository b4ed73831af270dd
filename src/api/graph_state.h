// What a GraphBuilder holds, and shares with its trainers.
#pragma once

#include "api/graph_shapes.h"
#include "api/program.h"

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
  // The shapes that a file declares for its outputs. They are never relied on, only written back.
  std::vector<std::pair<ValueId, DeclaredShape>> declared;
  // Numbers the nodes, so that an error can name one.
  size_t op_count = 0;

  ValueId id_of(Value value) const;
  // Null if there is none.
  const NamedValue* find(std::string_view name) const;
  void check_is_new(const std::string& name) const;

  // A copy of the graph, with only what these outputs need, and with dropout turned off.
  Graph extract(const std::vector<Output>& outputs) const;
  // Writes an ONNX file. `part` comes from extract().
  void write(Graph part, const ByteSink& sink) const;
};

// Drops the nodes that only training needs, and then the nodes and inputs that no output needs.
void trim(Graph& graph);

std::shared_ptr<const Program> compiled(Graph graph, const ModelOptions& options);

}  // namespace fourlane
