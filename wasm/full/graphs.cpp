// Building graphs.
#include "graphs.h"

#include "strings.h"

namespace fourlane::wasm {
namespace {

Attribute to_attribute(const JsValue& given, Graph& graph) {
  using Kind = Attribute::Kind;
  Attribute attribute;
  attribute.name = given["name"].text();
  attribute.kind = static_cast<Kind>(given["kind"].text()[0]);
  const Kind kind = attribute.kind;
  if (kind == Kind::tensor) attribute.tensor = std::exchange(graph.tensor, {});
  const JsValue values = given["values"];
  for (size_t i = 0; i < values.length(); ++i) {
    if (kind == Kind::integer || kind == Kind::integers) {
      attribute.integers.push_back(values[i].bigint());
    } else if (kind == Kind::real || kind == Kind::reals) {
      attribute.reals.push_back(static_cast<float>(values[i].number()));
    } else {
      attribute.texts.push_back(values[i].text());
    }
  }
  return attribute;
}

Result create_graph() {
  return guarded([] { return address_of(new Graph()); });
}

Result load_graph(JsValue files) {
  return guarded([&] {
    JavaScriptSource model(files);
    JavaScriptSource weights(files);
    const auto open = [&](const std::string& name) { return weights.open(name); };
    return address_of(new Graph{GraphBuilder(model, open)});
  });
}

void free_graph(uintptr_t graph) { delete &at<Graph>(graph); }

Result add_input(uintptr_t graph, JsValue name, size_t type, JsValue sizes) {
  return guarded([&] {
    std::optional<std::vector<Dimension>> shape;
    if (!sizes.is_null()) shape.emplace(sizes.length());
    for (size_t axis = 0; shape && axis < shape->size(); ++axis) {
      const JsValue size = sizes[axis];
      if (size.is_string()) {
        (*shape)[axis].name = size.text();
      } else if (!size.is_null()) {
        (*shape)[axis].size = size.whole_number();
      }
    }
    auto& target = at<Graph>(graph);
    return target.add(target.builder.input(name.text(), value_type_from_onnx(type), shape));
  });
}

// Returns the place for its elements.
Result new_tensor(uintptr_t graph, size_t type, size_t rank) {
  return guarded([&] {
    Tensor& tensor = at<Graph>(graph).tensor;
    tensor = Tensor(value_type_from_onnx(type), posted_shape(rank));
    return address_of(tensor.data());
  });
}

Result new_strings(uintptr_t graph, size_t rank, JsValue strings) {
  return guarded([&] {
    at<Graph>(graph).tensor = strings_of(strings, posted_shape(rank));
    return succeeded;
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
Result add_parameter(uintptr_t graph, JsValue name, int kind, size_t rank, double seed,
                     double deviation) {
  return guarded([&] {
    auto& target = at<Graph>(graph);
    if (kind < 0)
      return target.add(target.builder.parameter(name.text(), std::exchange(target.tensor, {})));
    Initialization how{static_cast<Initialization::Kind>(kind), {}, deviation};
    if (seed >= 0) how.seed = static_cast<uint64_t>(seed);
    return target.add(target.builder.parameter(name.text(), posted_shape(rank), how));
  });
}

Result find_value(uintptr_t graph, JsValue name) {
  return guarded([&] { return at<Graph>(graph).add(at<Graph>(graph).builder.value(name.text())); });
}

Result list_parameters(uintptr_t graph, JsValue names) {
  return guarded([&] {
    for (const std::string& name : at<Graph>(graph).builder.parameters()) names.push(name);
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
Result add_op(uintptr_t graph, JsValue op_type, size_t input_count, JsValue given,
              size_t output_count, JsValue name) {
  return guarded([&] {
    auto& target = at<Graph>(graph);
    const Values inputs = posted_values(*target.values, input_count);
    std::vector<Attribute> attributes(given.length());
    for (size_t i = 0; i < attributes.size(); ++i) attributes[i] = to_attribute(given[i], target);
    const Result first = target.values->size();
    for (const auto value :
         target.builder.op(op_type.text(), inputs, attributes, output_count, name.text())) {
      target.add(value);
    }
    return first;
  });
}

Result describe_value(uintptr_t graph, size_t value, JsValue list) {
  return guarded([&] {
    const auto& source = at<Graph>(graph);
    list.push(to_js(source.builder.describe((*source.values)[value])));
    return succeeded;
  });
}

Result build_model(uintptr_t graph, JsValue names) {
  return guarded([&] {
    const auto& source = at<Graph>(graph);
    return address_of(
        new Model(source.builder.build(posted_outputs(*source.values, names), model_options())));
  });
}

Result write_graph(uintptr_t graph, JsValue names, JsValue pieces) {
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

std::vector<GraphBuilder::Output> posted_outputs(const Values& all, const JsValue& names) {
  std::vector<GraphBuilder::Output> outputs(names.length());
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = {names[i].text(), all[mailbox()[i]]};
  return outputs;
}

namespace {

[[gnu::constructor]] void export_functions() {
  export_function("createGraph", create_graph);
  export_function("loadGraph", load_graph);
  export_function("addParameter", add_parameter);
  export_function("findValue", find_value);
  export_function("listParameters", list_parameters);
  export_function("addGradients", add_gradients);
  export_function("writeGraph", write_graph);
  export_function("freeGraph", free_graph);
  export_function("addInput", add_input);
  export_function("newTensor", new_tensor);
  export_function("newStrings", new_strings);
  export_function("addConstant", add_constant);
  export_function("addOp", add_op);
  export_function("describeValue", describe_value);
  export_function("buildModel", build_model);
}

}  // namespace
}  // namespace fourlane::wasm
