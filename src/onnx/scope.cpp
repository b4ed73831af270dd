#include "onnx/scope.h"

#include "base/fail.h"

namespace fourlane::onnx {
namespace {

// The names that a node takes from around it, through its subgraphs too.
void collect_reads(const NodeProto& node, std::vector<std::string_view>& reads) {
  for (const std::string& name : node.inputs) reads.push_back(name);
  for (const GraphProto& graph : node.graphs) {
    std::vector<std::string_view> inside;
    inside.reserve(graph.outputs.size());
    std::map<std::string_view, Definition> own;
    for (const StoredTensor& tensor : graph.initializers) own[tensor.name];
    for (const ValueInfo& input : graph.inputs) own[input.port.name];
    for (const ValueInfo& output : graph.outputs) inside.push_back(output.port.name);
    for (const NodeProto& inner : graph.nodes) {
      collect_reads(inner, inside);
      for (const std::string& name : inner.outputs) own[name];
    }
    for (const std::string_view name : inside) {
      if (!own.contains(name)) reads.push_back(name);
    }
  }
}

}  // namespace

Scope::Scope(const GraphProto& graph, Builder& builder, const Context& context)
    : graph_(graph), builder_(builder), context_(context) {
  check_nesting(context.depth);
  for (const StoredTensor& tensor : graph.initializers) {
    // Exporters do repeat initializers; the last one counts, as in other engines.
    names_[tensor.name] = {.tensor = &tensor};
  }
  for (const NodeProto& node : graph.nodes) {
    for (const std::string& name : node.outputs) {
      if (!name.empty()) define(name, {.node = &node});
    }
  }
}

Definition* Scope::find(std::string_view name) {
  const auto found = names_.find(name);
  return found != names_.end() ? &found->second : nullptr;
}

Scope& Scope::holder_of(std::string_view name) {
  for (Scope* scope = this; scope != nullptr; scope = scope->context_.outer) {
    if (scope->find(name) != nullptr) return *scope;
  }
  fail(ErrorCode::bad_model, "nothing defines {}", Quoted{name});
}

void Scope::define(std::string_view name, const Definition& definition) {
  if (find(name) != nullptr) fail(ErrorCode::bad_model, "{} is defined twice", Quoted{name});
  names_[name] = definition;
}

size_t Scope::bind_inputs(const ValueIds& arguments) {
  size_t count = 0;
  for (const ValueInfo& input : graph_.inputs) {
    // Before IR version 4, initializers were listed as inputs too.
    const Definition* known = find(input.port.name);
    if (known != nullptr && known->tensor != nullptr) continue;
    define(input.port.name, {.value = count < arguments.size() ? arguments[count] : no_value});
    ++count;
  }
  return count;
}

const NodeProto* NodeOrder::next() {
  while (!stack_.empty()) {
    const Definition& definition = *scope_.find(stack_.back());
    if (definition.node == nullptr) {
      stack_.pop_back();
      continue;
    }
    if (definition.in_progress) return definition.node;
    for (const std::string& name : definition.node->outputs) {
      if (!name.empty()) scope_.find(name)->in_progress = true;
    }
    std::vector<std::string_view> reads;
    collect_reads(*definition.node, reads);
    for (auto name = reads.rbegin(); name != reads.rend(); ++name) {
      const Definition* read = scope_.find(*name);
      if (read == nullptr || read->node == nullptr) continue;
      if (read->in_progress) fail(ErrorCode::bad_model, "{} depends on itself", Quoted{*name});
      stack_.push_back(*name);
    }
  }
  return nullptr;
}

}  // namespace fourlane::onnx
