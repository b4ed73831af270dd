// Building graphs. A value crosses as its position in a list that is kept beside the builder.
#include "calls.h"

namespace fourlane::wasm {
namespace {

struct Graph {
  GraphBuilder builder;
  // The first stands for an input that is left out, so no position of a real value is 0.
  std::vector<GraphBuilder::Value> values{{}};
  // Made by newTensor(), for the next constant or tensor attribute.
  Tensor tensor;

  Result add(GraphBuilder::Value value) {
    values.push_back(value);
    return values.size() - 1;
  }
};

size_t length_of(const val& list) { return list["length"].as<size_t>(); }

Attribute to_attribute(const val& given, Graph& graph) {
  using Kind = Attribute::Kind;
  Attribute attribute;
  attribute.name = given["name"].as<std::string>();
  attribute.kind = static_cast<Kind>(given["kind"].as<std::string>()[0]);
  const Kind kind = attribute.kind;
  if (kind == Kind::tensor) attribute.tensor = std::exchange(graph.tensor, {});
  const val values = given["values"];
  for (size_t i = 0; i < length_of(values); ++i) {
    if (kind == Kind::integer || kind == Kind::integers) {
      attribute.integers.push_back(values[i].as<int64_t>());
    } else if (kind == Kind::real || kind == Kind::reals) {
      attribute.reals.push_back(static_cast<float>(values[i].as<double>()));
    } else {
      attribute.texts.push_back(values[i].as<std::string>());
    }
  }
  return attribute;
}

Result create_graph() {
  return guarded([] { return address_of(new Graph()); });
}

void free_graph(uintptr_t graph) { delete &at<Graph>(graph); }

Result add_input(uintptr_t graph, const std::string& name, size_t type, const val& sizes) {
  return guarded([&] {
    std::optional<std::vector<Dimension>> shape;
    if (!sizes.isNull()) shape.emplace(length_of(sizes));
    for (size_t axis = 0; shape && axis < shape->size(); ++axis) {
      const val size = sizes[axis];
      if (size.isNumber()) (*shape)[axis].size = size.as<size_t>();
      if (size.isString()) (*shape)[axis].name = size.as<std::string>();
    }
    auto& target = at<Graph>(graph);
    return target.add(target.builder.input(name, static_cast<DataType>(type), shape));
  });
}

// Returns the place for its elements.
Result new_tensor(uintptr_t graph, size_t type, size_t rank) {
  return guarded([&] {
    Tensor& tensor = at<Graph>(graph).tensor;
    tensor = Tensor(static_cast<DataType>(type), posted_shape(rank));
    return address_of(tensor.data());
  });
}

Result add_constant(uintptr_t graph) {
  return guarded([&] {
    auto& target = at<Graph>(graph);
    return target.add(target.builder.constant(std::exchange(target.tensor, {})));
  });
}

// The inputs are in the mailbox. Returns the first output, which the others follow.
Result add_op(uintptr_t graph, const std::string& op_type, size_t input_count, const val& given,
              size_t output_count) {
  return guarded([&] {
    auto& target = at<Graph>(graph);
    std::vector<GraphBuilder::Value> inputs(input_count);
    for (size_t i = 0; i < input_count; ++i) inputs[i] = target.values[mailbox()[i]];
    std::vector<Attribute> attributes(length_of(given));
    for (size_t i = 0; i < attributes.size(); ++i) attributes[i] = to_attribute(given[i], target);
    const Result first = target.values.size();
    for (const auto value : target.builder.op(op_type, inputs, attributes, output_count)) {
      target.add(value);
    }
    return first;
  });
}

val describe_value(uintptr_t graph, size_t value) {
  return to_js(at<Graph>(graph).builder.describe(at<Graph>(graph).values[value]));
}

// The outputs' values are in the mailbox.
Result build_model(uintptr_t graph, const val& names) {
  return guarded([&] {
    const auto& source = at<Graph>(graph);
    std::vector<GraphBuilder::Output> outputs(length_of(names));
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i] = {names[i].as<std::string>(), source.values[mailbox()[i]]};
    }
    return address_of(new Model(source.builder.build(outputs)));
  });
}

}  // namespace

EMSCRIPTEN_BINDINGS(graphs) {
  using emscripten::function;
  function("createGraph", create_graph);
  function("freeGraph", free_graph);
  function("addInput", add_input);
  function("newTensor", new_tensor);
  function("addConstant", add_constant);
  function("addOp", add_op);
  function("describeValue", describe_value);
  function("buildModel", build_model);
}

}  // namespace fourlane::wasm
