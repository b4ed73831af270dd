// Building graphs.
#include "graphs.h"

namespace fourlane::wasm {
namespace {

size_t length_of(const val& list) { return list["length"].as<size_t>(); }

Attribute to_attribute(const val& given, Graph& graph) {
  using Kind = Attribute::Kind;
  Attribute attribute;
  attribute.name = text_of(given["name"]);
  attribute.kind = static_cast<Kind>(text_of(given["kind"])[0]);
  const Kind kind = attribute.kind;
  if (kind == Kind::tensor) attribute.tensor = std::exchange(graph.tensor, {});
  const val values = given["values"];
  for (size_t i = 0; i < length_of(values); ++i) {
    if (kind == Kind::integer || kind == Kind::integers) {
      attribute.integers.push_back(values[i].as<int64_t>());
    } else if (kind == Kind::real || kind == Kind::reals) {
      attribute.reals.push_back(static_cast<float>(values[i].as<double>()));
    } else {
      attribute.texts.push_back(text_of(values[i]));
    }
  }
  return attribute;
}

Result create_graph() {
  return guarded([] { return address_of(new Graph()); });
}

Result load_graph(const val& files) {
  return guarded([&] {
    JavaScriptSource model(files);
    JavaScriptSource weights(files);
    const auto open = [&](const std::string& name) { return weights.open(name); };
    return address_of(new Graph{GraphBuilder(model, open)});
  });
}

void free_graph(uintptr_t graph) { delete &at<Graph>(graph); }

Result add_input(uintptr_t graph, const val& name, size_t type, const val& sizes) {
  return guarded([&] {
    std::optional<std::vector<Dimension>> shape;
    if (!sizes.isNull()) shape.emplace(length_of(sizes));
    for (size_t axis = 0; shape && axis < shape->size(); ++axis) {
      const val size = sizes[axis];
      if (size.isNumber()) (*shape)[axis].size = size.as<size_t>();
      if (size.isString()) (*shape)[axis].name = text_of(size);
    }
    auto& target = at<Graph>(graph);
    return target.add(target.builder.input(text_of(name), static_cast<DataType>(type), shape));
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

// With a negative `kind` it takes the new tensor, and otherwise the shape in the mailbox. A
// negative seed is left out.
Result add_parameter(uintptr_t graph, const val& name, int kind, size_t rank, double seed,
                     double deviation) {
  return guarded([&] {
    auto& target = at<Graph>(graph);
    if (kind < 0)
      return target.add(target.builder.parameter(text_of(name), std::exchange(target.tensor, {})));
    Initialization how{static_cast<Initialization::Kind>(kind), {}, deviation};
    if (seed >= 0) how.seed = static_cast<uint64_t>(seed);
    return target.add(target.builder.parameter(text_of(name), posted_shape(rank), how));
  });
}

Result find_value(uintptr_t graph, const val& name) {
  return guarded(
      [&] { return at<Graph>(graph).add(at<Graph>(graph).builder.value(text_of(name))); });
}

Result list_parameters(uintptr_t graph, const val& names) {
  return guarded([&] {
    for (const std::string& name : at<Graph>(graph).builder.parameters())
      names.call<void>("push", to_js(name));
    return succeeded;
  });
}

// The xs are in the mailbox, and `dy` may be 0. Returns the first gradient, which the others
// follow.
Result add_gradients(uintptr_t graph, size_t y, size_t count, size_t dy) {
  return guarded([&] {
    auto& target = at<Graph>(graph);
    const Values& values = *target.values;
    const Result first = values.size();
    for (const auto value :
         target.builder.gradients(values[y], posted_values(values, count),
                                  dy != 0 ? std::optional(values[dy]) : std::nullopt))
      target.add(value);
    return first;
  });
}

// The inputs are in the mailbox. Returns the first output, which the others follow.
Result add_op(uintptr_t graph, const val& op_type, size_t input_count, const val& given,
              size_t output_count) {
  return guarded([&] {
    auto& target = at<Graph>(graph);
    const Values inputs = posted_values(*target.values, input_count);
    std::vector<Attribute> attributes(length_of(given));
    for (size_t i = 0; i < attributes.size(); ++i) attributes[i] = to_attribute(given[i], target);
    const Result first = target.values->size();
    for (const auto value : target.builder.op(text_of(op_type), inputs, attributes, output_count)) {
      target.add(value);
    }
    return first;
  });
}

Result describe_value(uintptr_t graph, size_t value, const val& list) {
  return guarded([&] {
    const auto& source = at<Graph>(graph);
    list.call<void>("push", to_js(source.builder.describe((*source.values)[value])));
    return succeeded;
  });
}

Result build_model(uintptr_t graph, const val& names) {
  return guarded([&] {
    const auto& source = at<Graph>(graph);
    return address_of(
        new Model(source.builder.build(posted_outputs(*source.values, names), model_options())));
  });
}

Result write_graph(uintptr_t graph, const val& names, const val& pieces) {
  return guarded([&] {
    const auto& source = at<Graph>(graph);
    source.builder.to_onnx(posted_outputs(*source.values, names), sink_to(pieces));
    return succeeded;
  });
}

}  // namespace

Values posted_values(const Values& all, size_t count) {
  Values values(count);
  for (size_t i = 0; i < count; ++i) values[i] = all[mailbox()[i]];
  return values;
}

std::vector<GraphBuilder::Output> posted_outputs(const Values& all, const val& names) {
  std::vector<GraphBuilder::Output> outputs(length_of(names));
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = {text_of(names[i]), all[mailbox()[i]]};
  return outputs;
}

EMSCRIPTEN_BINDINGS(graphs) {
  using emscripten::function;
  function("createGraph", create_graph);
  function("loadGraph", load_graph);
  function("addParameter", add_parameter);
  function("findValue", find_value);
  function("listParameters", list_parameters);
  function("addGradients", add_gradients);
  function("writeGraph", write_graph);
  function("freeGraph", free_graph);
  function("addInput", add_input);
  function("newTensor", new_tensor);
  function("addConstant", add_constant);
  function("addOp", add_op);
  function("describeValue", describe_value);
  function("buildModel", build_model);
}

}  // namespace fourlane::wasm
