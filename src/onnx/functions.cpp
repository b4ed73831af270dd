#include "onnx/functions.h"

#include "base/fail.h"
#include "onnx/translate.h"

namespace fourlane::onnx {
namespace {

std::string key_of(const NodeProto& call) {
  return call.domain + '\0' + call.origin.op_type + '\0' + call.overload;
}

}  // namespace

std::string full_type(const NodeProto& node) {
  const std::string& op_type = node.origin.op_type;
  return is_default_domain(node.domain) ? op_type : fill_in("{}.{}", {node.domain, op_type});
}

bool is_builtin(const Registry& registry, const NodeProto& node) {
  // The graph builder's own operators are no part of any file format.
  return node.domain != "ai.fourlane" && node.origin.op_type.find('.') == std::string::npos &&
         can_translate(registry, full_type(node));
}

bool is_in_lite(const Registry& registry, const NodeProto& node) {
  return is_builtin(registry, node) && !is_only_in_full(registry, full_type(node));
}

Functions::Functions(const Registry& registry, const ModelProto& model) : registry_(registry) {
  for (const FunctionProto& function : model.functions) {
    Entry& entry = entries_[key_of(function.signature)];
    if (entry.function == nullptr) entry.function = &function;
  }
  if (!entries_.empty()) count_nodes(model.graph, 0);
}

Functions::Entry* Functions::entry_of(const NodeProto& call) {
  const auto found = entries_.find(key_of(call));
  return found == entries_.end() || is_in_lite(registry_, call) ? nullptr : &found->second;
}

const FunctionProto* Functions::find(const NodeProto& call) {
  const Entry* const entry = entry_of(call);
  return entry != nullptr ? entry->function : nullptr;
}

size_t Functions::count_nodes(const GraphProto& graph, size_t depth) {
  check_nesting(depth);
  size_t count = 0;
  const auto add = [&](size_t more) {
    count += more;
    if (count > max_nodes) {
      fail(ErrorCode::limit, "the model's functions make more nodes than the limit of {}",
           max_nodes);
    }
  };
  for (const NodeProto& node : graph.nodes) {
    add(1);
    for (const GraphProto& inner : node.graphs) add(count_nodes(inner, depth + 1));
    Entry* const entry = entry_of(node);
    if (entry == nullptr) continue;
    if (entry->nodes == 0) entry->nodes = count_nodes(entry->function->body, depth + 1);
    add(entry->nodes);
  }
  return count;
}

}  // namespace fourlane::onnx
