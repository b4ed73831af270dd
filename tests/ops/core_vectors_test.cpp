// tests/data/core-vectors.json through the graph builder, on every instruction set.
// docs/development.md describes the file.
#include <cmath>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

#include "tests/support/models.h"

namespace fourlane::test {
namespace {

using Json = nlohmann::json;
using Value = GraphBuilder::Value;

struct Call {
  const char* op_type;
  // Each is an input of the case, or one of its attributes. "x" may also be "y".
  const char* inputs;
};

Call call_for(const std::string& op) {
  const char* const quantized = "x inputScale inputZeroPoint outputScale outputZeroPoint";
  const std::map<std::string, Call> calls{
      {"softmax", {"Softmax", "x"}},
      {"logSoftmax", {"LogSoftmax", "x"}},
      {"softmaxGrad", {"ai.fourlane.SoftmaxGrad", "x dy"}},
      {"logSoftmaxGrad", {"ai.fourlane.LogSoftmaxGrad", "x dy"}},
      {"quantizedSoftmax", {"ai.fourlane.QuantizedSoftmax", quantized}},
      {"quantizedLogSoftmax", {"ai.fourlane.QuantizedLogSoftmax", quantized}},
      {"selu", {"Selu", "x"}},
      {"seluGrad", {"ai.fourlane.SeluGrad", "x dy"}},
      {"softmaxCrossEntropy", {"SoftmaxCrossEntropyLoss", "x labels weights"}},
      {"nllLoss", {"NegativeLogLikelihoodLoss", "x labels weights"}},
      {"softmaxCrossEntropyGrad",
       {"ai.fourlane.SoftmaxCrossEntropyGrad", "x labels weights dLoss"}},
      {"nllLossGrad", {"ai.fourlane.NllLossGrad", "x labels weights dLoss"}},
      {"sequencePool", {"ai.fourlane.SequencePool", "x offsets"}},
      {"sequencePoolGrad", {"ai.fourlane.SequencePoolGrad", "dy offsets maxIndex"}},
  };
  return calls.at(op);
}

double number_in(const Json& value) {
  return value.is_string() ? std::strtod(value.get<std::string>().c_str(), nullptr)
                           : value.get<double>();
}

Tensor cast(const TensorView& tensor, DataType type) {
  GraphBuilder g;
  Session session(
      g.build({{"y", g.op("Cast", {g.constant(tensor)}, {{"to", static_cast<int>(type)}})}}));
  session.run();
  return Tensor(session.output(0));
}

// As float64, which holds every value of the file.
Tensor exact_tensor(const Json& tensor) {
  Shape shape;
  for (const Json& size : tensor["shape"]) shape.push_back(size.get<size_t>());
  Doubles values;
  for (const Json& value : tensor["data"]) values.push_back(number_in(value));
  return Tensor({DataType::float64, shape, values.data()});
}

Tensor stored_tensor(const Json& tensor) {
  const std::map<std::string, DataType> types{
      {"f32", DataType::float32}, {"f16", DataType::float16}, {"bf16", DataType::bfloat16},
      {"uint8", DataType::uint8}, {"int8", DataType::int8},   {"int32", DataType::int32},
      {"int64", DataType::int64}};
  return cast(exact_tensor(tensor).view(), types.at(tensor["type"].get<std::string>()));
}

std::vector<Attribute> attributes_of(const Json& one) {
  std::vector<Attribute> attributes;
  for (const auto& item : one["attrs"].items()) {
    const std::string& name = item.key();
    const Json& value = item.value();
    if (name == "axis") attributes.emplace_back(name, value.get<int64_t>());
    if (name == "ignoreIndex") attributes.emplace_back("ignore_index", value.get<int64_t>());
    if (name == "flatten") attributes.emplace_back(name, value.get<bool>());
    if (name == "jacobian")
      attributes.emplace_back("diagonal", value.get<std::string>() == "diagonal");
    if (name == "alpha" || name == "gamma") attributes.emplace_back(name, number_in(value));
    if (name == "padValue") attributes.emplace_back("pad_value", number_in(value));
    if (name == "mode" || name == "reduction")
      attributes.emplace_back(name, value.get<std::string>());
  }
  if (one["inputs"].contains("y")) attributes.emplace_back("from_output", 1);
  return attributes;
}

void check_output(const TensorView& actual, const Json& expected) {
  const Tensor stored = stored_tensor(expected);
  REQUIRE(actual.type == stored.type());
  REQUIRE(actual.shape == stored.shape());
  const Tolerance tolerance{expected["atol"].get<double>(), expected["rtol"].get<double>()};
  const bool is_copy = tolerance.absolute == 0 && tolerance.relative == 0;
  const Tensor wanted = is_copy ? cast(stored.view(), DataType::float64) : exact_tensor(expected);
  const auto values = wanted.elements<double>();
  CHECK_CLOSE(cast(actual, DataType::float32).elements<float>(),
              Doubles(values.begin(), values.end()), tolerance);
}

void run_case(const Json& one, const std::string& set) {
  const Call call = call_for(one["op"].get<std::string>());
  GraphBuilder g;
  std::vector<Value> inputs;
  std::vector<Tensor> feeds;
  for (std::string name : split(call.inputs, " ")) {
    if (name == "x" && one["inputs"].contains("y")) name = "y";
    Value& input = inputs.emplace_back();
    if (one["inputs"].contains(name)) {
      input = g.input(name, feeds.emplace_back(stored_tensor(one["inputs"][name])).type());
    } else if (one["attrs"].contains(name)) {
      const double number = number_in(one["attrs"][name]);
      input = g.constant(cast({DataType::float64, {}, &number},
                              name.ends_with("Scale") ? DataType::float32 : DataType::int32));
    }
  }
  std::vector<std::string> names;
  for (const char* name : {"y", "dx", "loss", "logProb", "maxIndex"}) {
    if (one["outputs"].contains(name)) names.emplace_back(name);
  }
  REQUIRE_EQ(names.size(), one["outputs"].size());
  std::vector<GraphBuilder::Output> outputs;
  for (const Value value :
       g.op(call.op_type, inputs, attributes_of(one), std::max<size_t>(names.size(), 1))) {
    outputs.push_back({std::to_string(outputs.size()), value});
  }
  Session session(g.build(outputs, {.instruction_set = set}));
  for (size_t i = 0; i < feeds.size(); ++i) session.set_input(i, feeds[i].view());
  session.run();
  for (size_t i = 0; i < names.size(); ++i)
    check_output(session.output(i), one["outputs"][names[i]]);
}

TEST_CASE("the core operators' test vectors") {
  const Json cases = Json::parse(std::ifstream(FOURLANE_TEST_DATA "/core-vectors.json"));
  REQUIRE_EQ(cases.size(), 120);
  for (const std::string& set : instruction_sets()) {
    for (const Json& one : cases) {
      INFO(doctest::String((one["name"].get<std::string>() + " on " + set).c_str()));
      check_mentions(error_of([&] { run_case(one, set); }), one.value("error", "no error"));
    }
  }
}

}  // namespace
}  // namespace fourlane::test
