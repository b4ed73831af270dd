#include "onnx/importer.h"

#include <algorithm>

#include "base/fail.h"
#include "graph/operator.h"
#include "onnx/functions.h"
#include "onnx/lower/narrow.h"
#include "onnx/scope.h"
#include "onnx/tensor_reader.h"
#include "onnx/translate.h"

namespace fourlane::onnx {
namespace {

// A node may have many outputs, and may be decomposed into many others.
constexpr size_t max_values = 1 << 22;

[[noreturn]] void throw_in(const std::string& place, const Error& error) {
  throw Error(error.code(), fill_in("{}: {}", {place, error.what()}));
}

class Importer {
 public:
  Importer(ByteSource& source, const ExternalData& external_data, Graph& graph, NameListener* names)
      : source_(source),
        file_(source),
        external_data_(external_data),
        model_(read_model(file_)),
        functions_(*graph.registry, model_),
        graph_(graph),
        names_(names) {}

  void run() {
    const GraphProto& proto = model_.graph;
    if (proto.outputs.empty()) fail(ErrorCode::bad_model, "the graph has no outputs");
    check_engine();
    model_.external_files.check(source_, external_data_);
    graph_.metadata.swap(model_.metadata);
    Builder builder(graph_, graph_.body);
    const Attributes no_call;
    Scope scope(proto, builder, {nullptr, 0, model_.opset, &no_call});
    for (const ValueInfo& input : proto.inputs) add_input(input, scope);
    for (const ValueInfo& output : proto.outputs) {
      const ValueId id = output_value(output.port.name, scope);
      if (output.other_kind != nullptr) {
        note_unsupported(
            fill_in("output {} of type {}", {Quoted{output.port.name}, output.other_kind}));
      }
      graph_.body.outputs.push_back(id);
      graph_.outputs.push_back(output.port);
      graph_.outputs.back().type = graph_.values[id].type;
      if (is_full_engine()) correct_container(graph_.outputs.back(), graph_.values[id]);
    }
    if (is_full_engine() && has_strings(graph_)) graph_.require_full(name_of(DataType::string));
    if (is_full_engine()) note_narrow_types(graph_);
    refuse_unsupported();
  }

 private:
  // Most models that need the full engine show it by their operators' names. Lite refuses those
  // before it reads any weight, since its memory could not shrink again.
  void check_engine() {
    note_full_operators(model_.graph);
    for (const FunctionProto& function : model_.functions) note_full_operators(function.body);
    refuse_unsupported();
  }

  void note_full_operators(const GraphProto& graph) {
    const Registry& registry = *graph_.registry;
    for (const NodeProto& node : graph.nodes) {
      for (const GraphProto& inner : node.graphs) note_full_operators(inner);
      // Lite knows only its own operators, so it takes full to have all others of these domains.
      const bool may_be_in_full = node.domain.empty() || node.domain.starts_with("ai.onnx") ||
                                  node.domain.starts_with("com.microsoft");
      if (!may_be_in_full || is_in_lite(registry, node) || functions_.find(node) != nullptr) {
        continue;
      }
      if (registry.engine() == Engine::lite) {
        note_unsupported(fill_in("operator {}", {full_type(node)}));
      } else {
        graph_.require_full(full_type(node));
      }
    }
  }

  void refuse_unsupported() const {
    if (unsupported_.empty()) return;
    std::string list;
    for (const std::string& item : unsupported_) list += list.empty() ? item : "; " + item;
    const bool is_lite = graph_.registry->engine() == Engine::lite;
    fail(ErrorCode::unsupported, "the model needs what {} lacks: {}",
         is_lite ? "the lite engine" : "Fourlane", list);
  }

  class NodeSubgraphs final : public Subgraphs {
   public:
    NodeSubgraphs(Importer& importer, const NodeProto& node, Scope& scope)
        : importer_(importer), node_(node), scope_(scope) {}

    ValueIds import(size_t i, Builder& builder, const ValueIds& arguments) override {
      was_used = true;
      const GraphProto& graph = node_.graphs[i];
      Scope inner(graph, builder, scope_.inside());
      const size_t count = inner.bind_inputs(arguments);
      if (count != arguments.size()) {
        fail(ErrorCode::bad_model, "its subgraph must have {} inputs, but has {}", arguments.size(),
             count);
      }
      const Origin origin = builder.origin();
      ValueIds results;
      for (const ValueInfo& output : graph.outputs) {
        results.push_back(importer_.output_value(output.port.name, inner));
      }
      builder.set_origin(origin);
      return results;
    }

    Integers declared_shapes(size_t i) const override {
      Integers shapes;
      const std::vector<ValueInfo>& outputs = node_.graphs[i].outputs;
      for (auto output = outputs.rbegin(); output != outputs.rend(); ++output) {
        const auto& shape = output->port.shape;
        shapes.push_back(shape ? std::ssize(*shape) : -1);
        if (!shape) continue;
        for (const Dimension& dimension : *shape) shapes.push_back(dimension.size.value_or(0));
      }
      return shapes;
    }

    int declared_rank(size_t i, size_t input) const override {
      const GraphProto& graph = node_.graphs[i];
      for (const ValueInfo& info : graph.inputs) {
        // Before IR version 4, initializers were listed as inputs too.
        const auto is_it = [&](const StoredTensor& each) { return each.name == info.port.name; };
        if (std::ranges::any_of(graph.initializers, is_it) || input-- > 0) continue;
        return info.port.shape ? static_cast<int>(info.port.shape->size()) : unknown_rank;
      }
      return unknown_rank;
    }

    bool was_used = false;

   private:
    Importer& importer_;
    const NodeProto& node_;
    Scope& scope_;
  };

  // Packed constants do not leave a graph, a subgraph or a function.
  ValueId output_value(std::string_view name, Scope& scope) {
    const ValueId id = resolve(name, scope);
    if (id == no_value) fail(ErrorCode::bad_model, "an output is an input that was left out");
    if (const DataType type = graph_.values[id].type; is_nibble(type)) {
      if (is_full_engine()) return unpacked(scope.builder(), id);
      note_unsupported(fill_in("an output of type {}", {type}));
      return graph_.add_value();
    }
    return id;
  }

  void add_input(const ValueInfo& info, Scope& scope) {
    GraphInput input{info.port, no_value, {}};
    const Definition* known = scope.find(info.port.name);
    if (known != nullptr && known->tensor != nullptr) {
      // Before IR version 4, every initializer had to be listed as an input. Weights of 4 bits
      // stay constants, and so stay packed.
      const DataType type = named_type(info.element_type);
      if (model_.ir_version < 4 || is_nibble(type) ||
          (is_full_engine() && names_ != nullptr &&
           names_->defaults == Defaults::become_constants && type == DataType::float32))
        return;
      input.default_value = load(*known->tensor);
      input.port.has_default = true;
      scope.forget(info.port.name);
    }
    attempt(fill_in("input {}", {Quoted{info.port.name}}), [&] {
      if (info.other_kind != nullptr) fail(ErrorCode::unsupported, "type {}", info.other_kind);
      input.port.type = value_type_from_onnx(info.element_type);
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
    if (is_full_engine() && info.port.container != Container::none && info.other_kind == nullptr)
      make_container(input);
    scope.define(info.port.name, {.value = input.value});
    note_name(scope, info.port.name, input.value);
    graph_.inputs.push_back(std::move(input));
  }

  void make_container(const GraphInput& input) {
    const Port& port = input.port;
    if (input.default_value) {
      fail(ErrorCode::bad_model, "input {} is {}, but has an initializer", Quoted{port.name},
           name_of(port.container));
    }
    Value& value = graph_.values[input.value];
    value.rank = unknown_rank;
    value.container = port.container;
    value.key_type = port.key_type;
    graph_.require_full(name_of(port.container));
    constexpr TypeSet keys = only(DataType::int64) | types::string;
    if (is_map(port.container) &&
        ((only(port.key_type) & keys) == 0 || (only(port.type) & (keys | types::reals)) == 0)) {
      note_unsupported(fill_in("input {} of type map from {} to {}",
                               {Quoted{port.name}, port.key_type, port.type}));
    }
  }

  // Like its type, what an output is comes from the graph, and not from its declaration.
  void correct_container(Port& port, const Value& value) {
    // Lite goes by the declaration.
    if (port.container != Container::none) graph_.require_full(name_of(port.container));
    port.container = value.container;
    port.key_type = value.key_type;
    if (is_map(port.container)) port.shape.emplace();
  }

  void note_name(const Scope& scope, std::string_view name, ValueId id) {
    if (names_ != nullptr && scope.context().depth == 0) names_->note_value(name, id);
  }

  // The value of a name, after importing all that it needs. Nodes may come in any order.
  ValueId resolve(std::string_view name, Scope& innermost) {
    Scope& scope = innermost.holder_of(name);
    Definition& definition = *scope.find(name);
    if (definition.tensor != nullptr) {
      const StoredTensor& stored = *definition.tensor;
      const Tensor tensor = load(stored);
      definition = {.value = tensor ? graph_.add_constant(tensor) : graph_.add_value()};
      if (names_ != nullptr && scope.context().depth == 0)
        names_->note_initializer(name, definition.value, {file_, stored.range});
    }
    for (NodeOrder order(scope, name); const NodeProto* node = order.next();) {
      const ValueIds results = import_node(*node, scope);
      for (size_t i = 0; i < results.size(); ++i) {
        if (node->outputs[i].empty()) continue;
        *scope.find(node->outputs[i]) = {.value = results[i]};
        note_name(scope, node->outputs[i], results[i]);
      }
    }
    return definition.value;
  }

  // Returns a value for each output.
  ValueIds import_node(const NodeProto& proto, Scope& scope) {
    if (graph_.values.size() > max_values) {
      fail(ErrorCode::limit, "the model has more values than the limit of {}", max_values);
    }
    NodeSubgraphs subgraphs(*this, proto, scope);
    Translation t{scope.builder(), full_type(proto), scope.context().opset, {}, &subgraphs};
    const FunctionProto* function = functions_.find(proto);
    const bool is_known = function == nullptr && is_builtin(*graph_.registry, proto);
    if (!is_known && function == nullptr) note_unsupported(fill_in("operator {}", {t.op_type}));
    for (const std::string& name : proto.inputs) {
      t.node.inputs.push_back(name.empty() ? no_value : resolve(name, scope));
    }
    for (const std::string& name : proto.outputs) {
      t.node.outputs.push_back(name.empty() ? no_value : graph_.add_value());
    }
    ValueIds results = t.node.outputs;

    try {
      if (is_known || function != nullptr) {
        t.node.attributes = attributes_of(proto, scope, scope.context().depth == 0);
        if (is_known) translate_node(proto, t);
        if (!is_known) inline_function(*function, proto, scope, t.node);
        std::copy(t.node.outputs.begin(), t.node.outputs.end(), results.begin());
      }
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported) throw_in(proto.origin.describe(), error);
      note_unsupported(fill_in("{} with {}", {proto.origin.op_type, error.what()}));
      // The full engine will start over, so more weights would only fill this one's memory.
      if (graph_.registry->engine() == Engine::lite) refuse_unsupported();
    }
    if (!subgraphs.was_used) check_unused_subgraphs(proto, scope);
    return results;
  }

  // A forest's attributes are most of its file, so they are not copied if this is their last use.
  Attributes attributes_of(const NodeProto& proto, const Scope& scope, bool is_last_use) {
    if (!proto.unreadable_attribute.empty()) {
      fail(ErrorCode::unsupported, "attribute {}", Quoted{proto.unreadable_attribute});
    }
    Attributes attributes = is_last_use ? std::move(proto.attributes) : proto.attributes;
    for (const StoredTensor& stored : proto.tensors) attributes.set({stored.name, read(stored)});
    for (const AttributeReference& reference : proto.references) {
      if (const Attribute* given = scope.context().call->find(reference.source)) {
        Attribute attribute = *given;
        attribute.name = reference.name;
        attributes.set(std::move(attribute));
      }
    }
    return attributes;
  }

  void translate_node(const NodeProto& proto, Translation& t) {
    if (t.opset < 1 && is_default_domain(proto.domain)) {
      fail(ErrorCode::bad_model, "the file names no opset for it, and may be cut short");
    }
    if (names_ != nullptr) names_->note_node(proto.origin.op_type, t.node.inputs);
    t.builder.set_origin(proto.origin);
    translate(t);
  }

  // Replaces the outputs of `call` with those of a copy of the function's body.
  void inline_function(const FunctionProto& function, const NodeProto& proto, Scope& caller,
                       Node& call) {
    const GraphProto& body = function.body;
    if (!proto.graphs.empty() || !function.signature.graphs.empty()) {
      fail(ErrorCode::unsupported, "a subgraph");
    }
    if (call.inputs.size() > body.inputs.size() || call.outputs.size() > body.outputs.size()) {
      fail(ErrorCode::bad_model, "it has {} inputs and {} outputs, but takes at most {} and {}",
           call.inputs.size(), call.outputs.size(), body.inputs.size(), body.outputs.size());
    }
    Attributes attributes = attributes_of(function.signature, caller, false);
    attributes.merge(call.attributes);
    Scope scope(body, caller.builder(),
                {nullptr, caller.context().depth + 1,
                 function.opset != 0 ? function.opset : model_.opset, &attributes});
    scope.bind_inputs(call.inputs);
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      ValueId& output = call.outputs[i];
      if (output != no_value) output = output_value(body.outputs[i].port.name, scope);
    }
  }

  // Imports the subgraphs of a node that was not translated, only to list what they lack.
  void check_unused_subgraphs(const NodeProto& proto, Scope& outer) {
    for (const GraphProto& graph : proto.graphs) {
      Subgraph unused;
      Builder builder(graph_, unused);
      Scope scope(graph, builder, outer.inside());
      scope.bind_inputs(ValueIds(graph.inputs.size(), graph_.add_value()));
      for (const ValueInfo& output : graph.outputs) resolve(output.port.name, scope);
    }
  }

  Tensor read(const StoredTensor& stored) {
    return (stored.is_sparse ? read_sparse_tensor : read_tensor)(file_, stored.range,
                                                                 external_data_);
  }

  // Empty if the tensor is of a kind that the engine lacks.
  Tensor load(const StoredTensor& stored) {
    try {
      return read(stored);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported) {
        throw_in(fill_in("initializer {}", {Quoted{stored.name}}), error);
      }
      note_unsupported(error.what());
      return {};
    }
  }

  // Calls work(). What is `unsupported` is noted, and any other error is thrown with its place.
  template <class Work>
  void attempt(const std::string& place, Work work) {
    try {
      work();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported) throw_in(place, error);
      note_unsupported(fill_in("{} of {}", {place, error.what()}));
    }
  }

  // Importing goes on after what is unsupported, so that one error can list all of it.
  void note_unsupported(const std::string& item) {
    constexpr size_t most_listed = 200;
    if (unsupported_.size() < most_listed &&
        std::count(unsupported_.begin(), unsupported_.end(), item) == 0) {
      unsupported_.push_back(item);
    }
  }

  ByteSource& source_;
  File file_;
  const ExternalData& external_data_;
  ModelProto model_;
  Functions functions_;
  Graph& graph_;
  NameListener* names_;
  std::vector<std::string> unsupported_;
};

}  // namespace

void import_model(ByteSource& source, const ExternalData& external_data, Graph& graph,
                  NameListener* names) {
  Importer(source, external_data, graph, names).run();
}

}  // namespace fourlane::onnx
