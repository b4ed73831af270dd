#include "tests/support/gradients.h"

#include "base/fail.h"

namespace fourlane::test {
namespace {

using Value = GraphBuilder::Value;

Floats weights_for(size_t output, size_t count) {
  return random_floats(count, 77 + static_cast<uint32_t>(output));
}

double weighted_outputs(Session& session) {
  session.run();
  double total = 0;
  for (size_t k = 0; k < session.output_count(); ++k) {
    const TensorView y = session.output(k);
    const Floats weights = weights_for(k, y.shape.elements());
    for (size_t i = 0; i < weights.size(); ++i) {
      if (y.type == DataType::float32)
        total += double{weights[i]} * static_cast<const float*>(y.data)[i];
      if (y.type == DataType::float64) total += weights[i] * static_cast<const double*>(y.data)[i];
    }
  }
  return total;
}

// For each float32 feed. `model` takes those as `Real`.
template <class Real>
std::vector<Doubles> differences(const Model& model, const std::vector<Tensor>& feeds, Real step) {
  Session session(model);
  std::vector<std::span<Real>> varied;
  for (size_t i = 0; i < feeds.size(); ++i) {
    if (feeds[i].type() != DataType::float32) {
      session.set_input(i, feeds[i].view());
      continue;
    }
    if (size_of(model.inputs()[i].type) != sizeof(Real))
      throw Error(ErrorCode::bad_type, "input " + model.inputs()[i].name + " stays float32");
    const std::span<float> given = feeds[i].elements<float>();
    varied.emplace_back(static_cast<Real*>(session.input(i, feeds[i].shape())), given.size());
    std::copy(given.begin(), given.end(), varied.back().begin());
  }
  std::vector<Doubles> all;
  for (const std::span<Real> x : varied) {
    Doubles& slopes = all.emplace_back();
    for (Real& element : x) {
      const Real middle = element;
      const double above = element = middle + step;
      const double high = weighted_outputs(session);
      const double below = element = middle - step;
      slopes.push_back((high - weighted_outputs(session)) / (above - below));
      element = middle;
    }
  }
  return all;
}

std::string in_float64(std::string model) {
  for (size_t at = 0; (at = model.find("float32", at)) != model.npos;)
    model.replace(at, 7, "float64");
  return model;
}

// The loss of weighted_outputs(), and its gradient for each float32 input of `plain`.
std::vector<GraphBuilder::Output> add_gradients(GraphBuilder& g, const Model& plain,
                                                const Session& ran) {
  std::vector<Value> terms;
  for (size_t k = 0; k < ran.output_count(); ++k) {
    const TensorView y = ran.output(k);
    if (!is_floating(y.type)) continue;
    const Value weights =
        g.constant({DataType::float32, y.shape, weights_for(k, y.shape.elements()).data()});
    const Value real = g.op("Cast", {g.value(plain.outputs()[k].name)}, {{"to", 1}});
    terms.push_back(g.op("ReduceSum", {g.op("Mul", {real, weights})}, {{"keepdims", 0}}));
  }
  std::vector<Value> xs;
  for (const Port& input : plain.inputs()) {
    if (input.type == DataType::float32) xs.push_back(g.value(input.name));
  }
  std::vector<GraphBuilder::Output> outputs;
  for (const Value gradient : g.gradients(g.op("Sum", terms), xs))
    outputs.push_back({"", gradient});
  return outputs;
}

// Feeds `model` those of the file's feeds that it takes.
Session after_run(const Model& model, const Model& plain, const OnnxFile& file) {
  Session session(model);
  for (size_t i = 0; i < model.inputs().size(); ++i) {
    for (size_t k = 0; k < file.feeds.size(); ++k) {
      if (plain.inputs()[k].name == model.inputs()[i].name)
        session.set_input(i, file.feeds[k].view());
    }
  }
  session.run();
  return session;
}

std::vector<Doubles> differences_in_float64(std::string_view model, const OnnxFile& file) {
  const OnnxFile wide = write_onnx(in_float64(std::string(model)), Literals::inputs);
  return differences(load_bytes(wide.bytes, {.optimize = false}), file.feeds, 1e-6);
}

// Describes the first of the session's gradients that differs from `expected`, or is empty.
std::string first_wrong_gradient(const Session& session, const OnnxFile& file,
                                 const std::vector<Doubles>& expected, Tolerance tolerance) {
  for (size_t input = 0, k = 0; input < file.feeds.size(); ++input) {
    if (file.feeds[input].type() != DataType::float32) continue;
    const Tensor found(session.output(k));
    const std::string fault =
        found.shape() != file.feeds[input].shape()
            ? "it has the wrong shape"
            : first_mismatch(found.elements<float>(), expected[k], tolerance).c_str();
    if (!fault.empty()) return fill_in("the gradient of input {} differs: {}", {input, fault});
    ++k;
  }
  return "";
}

std::string compare_gradients(std::string_view model, Differences precision) {
  const OnnxFile file = write_onnx(model, Literals::inputs);
  const Model plain = load_bytes(file.bytes, {.optimize = false});
  const bool is_loose = precision == Differences::loosely_in_float32;
  if (is_loose && error_of([&] { differences_in_float64(model, file); }) == "no error")
    return "it runs in float64, so it must not ask for the looser check";
  const std::vector<Doubles> expected =
      is_loose ? differences(plain, file.feeds, 0x1p-8f) : differences_in_float64(model, file);
  const Tolerance tolerance = is_loose ? Tolerance{1e-3, 1e-3} : Tolerance{2e-5, 2e-5};
  if (expected.empty()) return "it has no float32 input";

  std::vector<ModelOptions> choices{{.optimize = false}};
  for (const std::string& set : instruction_sets()) choices.push_back({set});
  for (const Literals literals :
       {Literals::constants, Literals::inputs, Literals::inputs_of_any_rank}) {
    GraphBuilder g = graph_of(model, literals);
    const auto outputs = add_gradients(g, plain, after_run(plain, plain, file));
    for (const ModelOptions& options : choices) {
      const Session session = after_run(g.build(outputs, options), plain, file);
      const std::string fault = first_wrong_gradient(session, file, expected, tolerance);
      if (fault.empty()) continue;
      return fill_in("{} (literals {}, {})",
                     {fault, static_cast<int>(literals),
                      options.optimize ? options.instruction_set : "no rewrites"});
    }
  }
  return "";
}

}  // namespace

GraphBuilder graph_of(std::string_view model, Literals literals) {
  const std::string bytes = write_onnx(model, literals).bytes;
  return GraphBuilder(std::as_bytes(std::span(bytes)));
}

std::string gradient_fault(std::string_view model, Differences precision) {
  std::string fault;
  const std::string error = error_of([&] { fault = compare_gradients(model, precision); });
  return error == "no error" ? fault : error;
}

void check_gradients(std::string_view model, Differences precision) {
  INFO(model);
  CHECK_EQ(gradient_fault(model, precision), "");
}

std::string gradient_error(std::string_view model) {
  const OnnxFile file = write_onnx(model, Literals::inputs);
  const Model plain = load_bytes(file.bytes);
  const Session ran = after_run(plain, plain, file);
  GraphBuilder g = graph_of(model, Literals::inputs);
  return error_of([&] { add_gradients(g, plain, ran); });
}

}  // namespace fourlane::test
