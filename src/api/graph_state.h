// What a GraphBuilder holds, and shares with its trainers.
#pragma once

#include "api/program.h"
#include "plan/shape_probe.h"

namespace fourlane {

struct GraphBuilder::State {
  State();

  uint32_t serial;
  Graph graph;
  std::vector<DeclaredShape> shapes;
  std::vector<NamedValue> names;
  // The shapes that a file declares for its outputs. They are never relied on, only written back.
  std::vector<std::pair<ValueId, DeclaredShape>> declared;
  size_t op_count = 0;

  ValueId id_of(Value value) const;
  // Null if there is none.
  const NamedValue* find(std::string_view name) const;
  void check_is_new(const std::string& name) const;

  // Gives shapes to the values that are new since the last call, and checks the new nodes. A node
  // that cannot fit throws if `is_strict`, and is otherwise left to the run.
  void follow(size_t first_node, bool is_strict = true);

  // A copy of the graph, with only what these outputs need, and with dropout turned off.
  Graph extract(const std::vector<Output>& outputs) const;
  // `part` comes from extract().
  void write(Graph part, const ByteSink& sink) const;
};

// Drops what the outputs do not need.
void trim(Graph& graph);

std::shared_ptr<const Program> compiled(Graph graph, const ModelOptions& options);

}  // namespace fourlane
