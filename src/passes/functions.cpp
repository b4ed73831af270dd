// Only the last node of a function is replaced. The others go once nothing reads them.
#include <cmath>

#include "base/fail.h"
#include "passes/passes.h"
#include "passes/pattern.h"

namespace fourlane {
namespace {

// factor x gate, in any order. The gate comes first, since it is what finds x.
std::string gated(const char* gate, const char* factor) {
  return fill_in("{Mul(Scale({}, {}), x) | Mul({}, Scale(x, {})) | Scale(Mul({}, x), {})}",
                 {gate, factor, gate, factor, gate, factor});
}

// d over the root of its mean square.
std::string normalized() {
  const std::string root =
      "Sqrt(Add(variance:ReduceMean({Pow(d, 2) | Pow(d, exponent) | Mul(d, d)}, axes), epsilon))";
  return fill_in("{Div(d, {}) | Mul({Reciprocal({}) | Div(1, {})}, d)}", {root, root, root});
}

class Recognizer {
 public:
  explicit Recognizer(Graph& graph) : graph_(graph), producers_(graph) {}

  void run(Subgraph& block) {
    producers_.enter(block);
    for (Node& node : block.nodes) {
      if (!node.is("Mul") && !node.is("Div") && !node.is("Add")) continue;
      if (graph_.values[node.output()].type != DataType::float32) continue;
      if (!extend_normalization(node) && !node.is("Add") && !recognize_activation(node))
        recognize_normalization(node);
    }
  }

 private:
  bool replace(Node& node, const char* op_name, ValueId x,
               const Attributes& attributes = {}) const {
    node.op = graph_.registry->find(op_name);
    node.inputs = {x};
    node.attributes = attributes;
    return true;
  }

  bool recognize_activation(Node& node) const {
    const auto find = [&](std::string_view pattern) {
      return Match(producers_, pattern, node.output());
    };
    if (const Match m = find("Mul(Sigmoid(inside), x)")) {
      const Scaling scaling = m["inside"] == m["x"]
                                  ? Scaling{m["x"]}
                                  : scaling_of(graph_, producers_.find(m["inside"], "Mul"));
      if (scaling.operand == m["x"])
        return replace(node, "Swish", m["x"], Attributes().set_real("alpha", scaling.factor));
    }
    if (const Match m = find("Mul(gate:HardSigmoid(x), x)")) {
      const Attributes& gate = producers_.find(m["gate"], "HardSigmoid")->attributes;
      if (std::fabs(gate.real("alpha", 0) * 6 - 1) < 1e-5f && gate.real("beta", 0.5f) == 0.5f)
        return replace(node, "HardSwish", m["x"]);
    }
    if (const Match m = find(hard_swish_)) return replace(node, "HardSwish", m["x"]);
    if (const Match m = find(gelu_)) return replace(node, "Gelu", m["x"]);
    if (const Match m = find(gelu_tanh_); m && has_exponent(m, 3))
      return replace(node, "Gelu", m["x"], Attributes().set_text("approximate", "tanh"));
    return false;
  }

  // An exponent may also be an integer.
  bool has_exponent(const Match& m, int64_t power) const {
    const ValueId id = m["exponent"];
    const Tensor& given = graph_.constant(id);
    return id == no_value || (given.type() == DataType::int64 && given.shape().rank() == 0 &&
                              given.elements<int64_t>()[0] == power);
  }

  // How many of the last axes a mean is over. It is 0 unless it keeps them, and has no others.
  int64_t trailing_axes(ValueId mean) const {
    const Node& node = *producers_.find(mean, "ReduceMean");
    const Tensor& axes = graph_.constant(node.input(1));
    if (axes.type() != DataType::int64 || axes.shape().rank() > 1 ||
        node.attributes.integer("keepdims", 1) == 0)
      return 0;
    const int rank = graph_.values[node.inputs[0]].rank;
    const auto count = static_cast<int64_t>(axes.shape().elements());
    int64_t expected = -count;
    for (const int64_t axis : axes.elements<int64_t>()) {
      if (axis != expected && (rank == unknown_rank || axis != expected + rank || axis < 0))
        return 0;
      ++expected;
    }
    return count;
  }

  void recognize_normalization(Node& node) const {
    const Match m(producers_, normalization_, node.output());
    if (!m || !has_exponent(m, 2)) return;
    const int64_t axes = trailing_axes(m["variance"]);
    const std::optional<float> epsilon = scalar_beside(graph_, m["epsilon"], m["d"], 1);
    if (axes == 0 || !epsilon) return;
    const Match centered(producers_, "Sub(x, mean:ReduceMean(x, axes))", m["d"]);
    const bool is_centered = centered && trailing_axes(centered["mean"]) == axes;
    replace(node, is_centered ? "fourlane.LayerNormalization" : "fourlane.RmsNormalization",
            is_centered ? centered["x"] : m["d"],
            Attributes()
                .set_integer("axis", -axes)
                .set_real("epsilon", *epsilon)
                .set_integer("fused", 1));
  }

  // A constant list that multiplies a normalization, and then one that is added, become its own.
  bool extend_normalization(Node& node) const {
    for (size_t side = 0; side < 2 && !node.is("Div"); ++side) {
      const ValueId other = node.inputs[1 - side];
      const Tensor& list = graph_.constant(other);
      for (const char* name : {"fourlane.LayerNormalization", "fourlane.RmsNormalization"}) {
        const Node* const norm = producers_.find_private(node.inputs[side], name);
        const size_t input = node.is("Mul") ? 1 : 2;
        if (norm == nullptr || !list || list.shape().rank() != 1 || norm->inputs.size() > input)
          continue;
        node.op = norm->op;
        node.inputs = norm->inputs;
        node.set_input(input, other);
        node.attributes = norm->attributes;
        node.attributes.set_integer("fused", 1);
        return true;
      }
    }
    return false;
  }

  Graph& graph_;
  Producers producers_;
  const std::string hard_swish_ = gated("Clip(Add(x, 3), 0, 6)", "0.16666667");
  const std::string gelu_ = gated("Add(Erf(Scale(x, 0.70710678)), 1)", "0.5");
  const std::string gelu_tanh_ = gated(
      "Add(Tanh(Scale(Add(Scale({Pow(x, 3) | Pow(x, exponent) | Mul(Mul(x, x), x)}, 0.044715), x), "
      "0.79788456)), 1)",
      "0.5");
  const std::string normalization_ = normalized();
};

}  // namespace

void recognize_functions(Graph& graph) {
  Recognizer recognizer(graph);
  for_each_subgraph(graph.body, [&](Subgraph& block) { recognizer.run(block); });
}

}  // namespace fourlane
