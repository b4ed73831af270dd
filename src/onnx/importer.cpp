#include "onnx/importer.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "base/fail.h"
#include "graph/operator.h"
#include "onnx/reader.h"
#include "onnx/translate.h"

namespace fourlane::onnx {
namespace {

// What a name stands for: a value, or where to get one.
struct Definition {
  ValueId value = no_value;
  const StoredTensor* tensor = nullptr;
  const NodeProto* node = nullptr;
  bool in_progress = false;
};

// One graph or subgraph, while it is imported.
struct Scope {
  Scope* outer;
  Builder builder;
  std::map<std::string_view, Definition> names;

  Definition* find(std::string_view name) {
    const auto found = names.find(name);
    return found != names.end() ? &found->second : nullptr;
  }

  void define(std::string_view name, const Definition& definition) {
    if (find(name) != nullptr) fail(ErrorCode::bad_model, "{} is defined twice", Quoted{name});
    names[name] = definition;
  }
};

[[noreturn]] void throw_in(const std::string& place, const Error& error) {
  throw Error(error.code(), fill_in("{}: {}", {place, error.what()}));
}

class Importer {
 public:
  Importer(ByteSource& source, Graph& graph)
      : file_(source), model_(read_model(file_)), graph_(graph) {}

  void run() {
    const GraphProto& proto = model_.graph;
    if (proto.outputs.empty()) fail(ErrorCode::bad_model, "the graph has no outputs");
    Scope scope{nullptr, {graph_, graph_.body}, {}};
    define_names(proto, scope);
    for (const ValueInfo& input : proto.inputs) add_input(input, scope);
    for (const ValueInfo& output : proto.outputs) {
      if (output.other_kind != nullptr) lack(fill_in("an output of type {}", {output.other_kind}));
      const ValueId id = resolve(output.port.name, scope);
      graph_.body.outputs.push_back(id);
      graph_.outputs.push_back(output.port);
      graph_.outputs.back().type = graph_.values[id].type;
    }
    if (lacking_.empty()) return;
    std::string list;
    for (const std::string& item : lacking_) list += list.empty() ? item : "; " + item;
    fail(ErrorCode::unsupported, "the model needs what Fourlane lacks: {}", list);
  }

 private:
  static void define_names(const GraphProto& proto, Scope& scope) {
    for (const StoredTensor& tensor : proto.initializers) {
      // Exporters do repeat initializers; the last one counts, as in other engines.
      scope.names[tensor.name] = {.tensor = &tensor};
    }
    for (const NodeProto& node : proto.nodes) {
      for (const std::string& name : node.outputs) {
        if (!name.empty()) scope.define(name, {.node = &node});
      }
    }
  }

  void add_input(const ValueInfo& info, Scope& scope) {
    GraphInput input{info.port, no_value, {}};
    const Definition* known = scope.find(info.port.name);
    if (known != nullptr && known->tensor != nullptr) {
      // Before IR version 4, every initializer had to be listed as an input.
      if (model_.ir_version < 4) return;
      input.default_value = load(*known->tensor);
      input.port.has_default = true;
      scope.names.erase(info.port.name);
    }
    attempt(fill_in("input {}", {Quoted{info.port.name}}), [&] {
      if (info.other_kind != nullptr) fail(ErrorCode::unsupported, "type {}", info.other_kind);
      input.port.type = data_type_from_onnx(info.element_type);
    });
    const auto& shape = input.port.shape;
    if (shape && shape->size() > max_rank) {
      fail(ErrorCode::limit, "input {} has {} axes, over the limit of {}", Quoted{info.port.name},
           shape->size(), max_rank);
    }
    if (const Tensor& fallback = input.default_value;
        fallback && input.port.type != DataType::unknown &&
        (fallback.type() != input.port.type ||
         (shape && shape->size() != fallback.shape().rank()))) {
      fail(ErrorCode::bad_model, "input {} does not match its initializer, which is {}{}",
           Quoted{info.port.name}, fallback.type(), fallback.shape());
    }
    input.value =
        graph_.add_value(input.port.type, shape ? static_cast<int>(shape->size()) : unknown_rank);
    scope.define(info.port.name, {.value = input.value});
    graph_.inputs.push_back(std::move(input));
  }

  // The value of a name, after importing all that it needs. Nodes may come in any order.
  ValueId resolve(std::string_view name, Scope& innermost) {
    Scope* scope = &innermost;
    while (scope != nullptr && scope->find(name) == nullptr) scope = scope->outer;
    if (scope == nullptr) fail(ErrorCode::bad_model, "nothing defines {}", Quoted{name});
    Definition& definition = *scope->find(name);
    if (definition.value != no_value) return definition.value;
    if (definition.tensor != nullptr) {
      const Tensor tensor = load(*definition.tensor);
      return definition.value = tensor ? graph_.add_constant(tensor) : graph_.add_value();
    }
    import_with_producers(name, *scope);
    return definition.value;
  }

  // Depth first, with a stack of its own, since a chain of nodes can be very long.
  void import_with_producers(std::string_view wanted, Scope& scope) {
    std::vector<std::string_view> stack{wanted};
    while (!stack.empty()) {
      Definition& definition = *scope.find(stack.back());
      if (definition.value != no_value) {
        stack.pop_back();
      } else if (definition.in_progress) {
        import_node(*definition.node, scope);
      } else {
        for (const std::string& name : definition.node->outputs) {
          if (!name.empty()) scope.find(name)->in_progress = true;
        }
        const auto first = std::ssize(stack);
        push_unresolved_reads(*definition.node, scope, stack);
        std::reverse(stack.begin() + first, stack.end());
      }
    }
  }

  static void push_unresolved_reads(const NodeProto& node, Scope& scope,
                                    std::vector<std::string_view>& stack) {
    std::vector<std::string_view> reads;
    collect_reads(node, reads);
    for (const std::string_view name : reads) {
      const Definition* read = scope.find(name);
      if (read == nullptr || read->node == nullptr || read->value != no_value) continue;
      if (read->in_progress) fail(ErrorCode::bad_model, "{} depends on itself", Quoted{name});
      stack.push_back(name);
    }
  }

  // The names that a node takes from around it, through its subgraphs too.
  static void collect_reads(const NodeProto& node, std::vector<std::string_view>& reads) {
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

  void import_node(const NodeProto& proto, Scope& scope) {
    const std::string& op_type = proto.origin.op_type;
    Translation t{
        scope.builder,
        is_default_domain(proto.domain) ? op_type : fill_in("{}.{}", {proto.domain, op_type}),
        model_.opset,
        {}};
    // The engine's own operators are no part of any file format.
    const bool is_known = (is_default_domain(proto.domain) || proto.domain == "com.microsoft") &&
                          op_type.find('.') == std::string::npos &&
                          can_translate(*graph_.registry, t.op_type);
    if (!is_known) lack(fill_in("operator {}", {t.op_type}));
    for (const std::string& name : proto.inputs) {
      t.node.inputs.push_back(name.empty() ? no_value : resolve(name, scope));
    }
    for (const std::string& name : proto.outputs) {
      t.node.outputs.push_back(name.empty() ? no_value : graph_.add_value());
    }
    for (const GraphProto& graph : proto.graphs) {
      import_subgraph(graph, scope, t.node.blocks.emplace_back(), is_known);
    }
    ValueIds results = t.node.outputs;

    if (is_known) {
      try {
        translate_node(proto, t);
        std::copy(t.node.outputs.begin(), t.node.outputs.end(), results.begin());
      } catch (const Error& error) {
        if (error.code() != ErrorCode::unsupported) throw_in(proto.origin.describe(), error);
        lack(fill_in("{} with {}", {proto.origin.op_type, error.what()}));
      }
    }
    for (size_t i = 0; i < results.size(); ++i) {
      if (!proto.outputs[i].empty()) scope.find(proto.outputs[i])->value = results[i];
    }
  }

  void translate_node(const NodeProto& proto, Translation& t) {
    if (model_.opset < 1 && is_default_domain(proto.domain)) {
      fail(ErrorCode::bad_model, "the file names no opset for it, and may be cut short");
    }
    if (!proto.unreadable_attribute.empty()) {
      fail(ErrorCode::unsupported, "attribute {}", Quoted{proto.unreadable_attribute});
    }
    // An attribute that is repeated or obsolete is dropped unchecked, but its block would stay.
    if (!proto.graphs.empty()) {
      const Operator* op = graph_.registry->find(t.op_type);
      if (op == nullptr || std::strstr(op->attributes, ":g") == nullptr) {
        fail(ErrorCode::unsupported, "a subgraph");
      }
    }
    t.node.attributes = proto.attributes;
    for (const StoredTensor& stored : proto.tensors) {
      Attribute attribute;
      attribute.name = stored.name;
      attribute.kind = Attribute::Kind::tensor;
      attribute.tensor = read_tensor(file_, stored.range);
      t.node.attributes.set(std::move(attribute));
    }
    t.builder.set_origin(proto.origin);
    translate(t);
  }

  // The subgraph of an unknown operator is imported only to learn what else is lacking.
  void import_subgraph(const GraphProto& proto, Scope& outer, Block& block, bool will_run) {
    Scope scope{&outer, {graph_, block}, {}};
    define_names(proto, scope);
    for (const ValueInfo& input : proto.inputs) {
      if (scope.find(input.port.name) != nullptr) continue;
      if (will_run)
        fail(ErrorCode::bad_model, "a branch has an input, {}", Quoted{input.port.name});
      scope.define(input.port.name, {.value = graph_.add_value()});
    }
    for (const ValueInfo& output : proto.outputs) {
      block.outputs.push_back(resolve(output.port.name, scope));
    }
  }

  // Empty if the tensor is of a kind that the engine lacks.
  Tensor load(const StoredTensor& stored) {
    try {
      return read_tensor(file_, stored.range);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported) {
        throw_in(fill_in("initializer {}", {Quoted{stored.name}}), error);
      }
      lack(error.what());
      return {};
    }
  }

  template <class Work>
  void attempt(const std::string& place, Work work) {
    try {
      work();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported) throw_in(place, error);
      lack(fill_in("{} of {}", {place, error.what()}));
    }
  }

  void lack(const std::string& item) {
    constexpr size_t most_listed = 200;
    if (lacking_.size() < most_listed && std::count(lacking_.begin(), lacking_.end(), item) == 0) {
      lacking_.push_back(item);
    }
  }

  File file_;
  ModelProto model_;
  Graph& graph_;
  std::vector<std::string> lacking_;
};

}  // namespace

void import_model(ByteSource& source, Graph& graph) { Importer(source, graph).run(); }

}  // namespace fourlane::onnx
