// The functions that a model defines.
#pragma once

#include <map>

#include "onnx/reader.h"

namespace fourlane::onnx {

// Whether the engine has the operator itself.
bool is_builtin(const Registry& registry, const NodeProto& node);
// Whether the lite engine has it. Only such an operator comes before a function of the same name,
// since lite cannot know the others.
bool is_in_lite(const Registry& registry, const NodeProto& node);
// With its domain, unless that is the default.
std::string full_type(const NodeProto& node);

class Functions {
 public:
  // Throws `limit` if inlining them would make too many nodes, or nest too deeply.
  Functions(const Registry& registry, const ModelProto& model);

  // Null if `call` names none.
  const FunctionProto* find(const NodeProto& call);

 private:
  struct Entry {
    const FunctionProto* function = nullptr;
    // How many nodes it has once its own calls are inlined, or 0 before they are counted.
    size_t nodes = 0;
  };

  Entry* entry_of(const NodeProto& call);
  size_t count_nodes(const GraphProto& graph, size_t depth);

  const Registry& registry_;
  std::map<std::string, Entry> entries_;
};

}  // namespace fourlane::onnx
