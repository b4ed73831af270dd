// The names of one graph, subgraph or function body, while it is imported.
#pragma once

#include <map>

#include "graph/builder.h"
#include "onnx/reader.h"

namespace fourlane::onnx {

// What a name stands for: a value, or where to get one. With none, it is an input left out.
struct Definition {
  ValueId value = no_value;
  const StoredTensor* tensor = nullptr;
  const NodeProto* node = nullptr;
  bool in_progress = false;
};

class Scope {
 public:
  struct Context {
    // Null for the graph, and for the body of a function.
    Scope* outer;
    size_t depth;
    int64_t opset;
    // The attributes of the call of the enclosing function.
    const Attributes* call;
  };

  // Defines the initializers and the outputs of the nodes.
  Scope(const GraphProto& graph, Builder& builder, const Context& context);

  Builder& builder() const { return builder_; }
  const Context& context() const { return context_; }
  // The context of a subgraph.
  Context inside() { return {this, context_.depth + 1, context_.opset, context_.call}; }

  // Null unless this very scope has the name.
  Definition* find(std::string_view name);
  // This scope or an enclosing one. Throws if none has the name.
  Scope& holder_of(std::string_view name);
  void define(std::string_view name, const Definition& definition);
  void forget(std::string_view name) { names_.erase(name); }
  // Gives the graph's inputs these values, and leaves any more out. Returns how many it has.
  size_t bind_inputs(const ValueIds& arguments);

 private:
  const GraphProto& graph_;
  Builder& builder_;
  Context context_;
  std::map<std::string_view, Definition> names_;
};

// The nodes of a scope that a name needs and that are not yet imported, each after those that it
// reads. It has a stack of its own, since a chain of nodes can be very long.
class NodeOrder {
 public:
  NodeOrder(Scope& scope, std::string_view wanted) : scope_(scope), stack_{wanted} {}

  // Null at the end. The caller defines the outputs of a node before it asks for the next.
  const NodeProto* next();

 private:
  Scope& scope_;
  std::vector<std::string_view> stack_;
};

}  // namespace fourlane::onnx
