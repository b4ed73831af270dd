// Exporters decompose the operators that their opset lacks, and this puts them together again. Only
// the last node of each is replaced. The others go once nothing reads them.
#include <cmath>

#include "base/fail.h"
#include "passes/passes.h"
#include "passes/pattern.h"
#include "passes/queries.h"

namespace fourlane {
namespace {

// The pattern of factor * x * gate, in any order. The gate comes first, since it is what finds x.
std::string gated(const char* gate, const char* factor) {
  return fill_in("{Mul(Scale({}, {}), x) | Mul({}, Scale(x, {})) | Scale(Mul({}, x), {})}",
                 {gate, factor, gate, factor, gate, factor});
}

// The pattern of d over the root of its mean square.
std::string normalized() {
  const std::string root =
      "Sqrt(Add(variance:ReduceMean({Pow(d, 2) | Pow(d, exponent) | Mul(d, d)}, axes), epsilon))";
  return fill_in("{Div(d, {}) | Mul({Reciprocal({}) | Div(1, {})}, d)}", {root, root, root});
}

// These are put together once for the pass, and not for each node.
struct Patterns {
  std::string hard_swish = gated("Clip(Add(x, 3), 0, 6)", "0.16666667");
  std::string gelu = gated("Add(Erf(Scale(x, 0.70710678)), 1)", "0.5");
  std::string gelu_tanh = gated(
      "Add(Tanh(Scale(Add(Scale({Pow(x, 3) | Pow(x, exponent) | Mul(Mul(x, x), x)}, 0.044715), x), "
      "0.79788456)), 1)",
      "0.5");
  std::string normalization = normalized();
};

bool replace(Rewriter& r, Node node, const char* op_name, ValueId x,
             const Attributes& attributes = {}) {
  node.inputs = {x};
  node.attributes = attributes;
  r.add(std::move(node), op_name);
  return true;
}

// A number in a pattern matches only a float, so an integer exponent is matched by name.
bool has_exponent(const Rewriter& r, const Match& m, int64_t power) {
  const ValueId id = m["exponent"];
  const Tensor& given = r.constant(id);
  return id == no_value || (given.type() == DataType::int64 && given.shape().rank() == 0 &&
                            given.elements<int64_t>()[0] == power);
}

bool recompose_activation(Rewriter& r, const Node& node, const Patterns& patterns) {
  const auto find = [&](std::string_view pattern) { return Match(r, pattern, node.output()); };
  if (const Match m = find("Mul(Sigmoid(inside), x)")) {
    const Scaling scaling = m["inside"] == m["x"]
                                ? Scaling{m["x"]}
                                : scaling_of(r.graph(), r.producer(m["inside"], "Mul"));
    if (scaling.operand == m["x"])
      return replace(r, node, "Swish", m["x"], Attributes().set_real("alpha", scaling.factor));
  }
  if (const Match m = find("Mul(gate:HardSigmoid(x), x)")) {
    const Attributes& gate = r.producer(m["gate"])->attributes;
    if (std::fabs(gate.real("alpha", 0) * 6 - 1) < 1e-5f && gate.real("beta", 0.5f) == 0.5f)
      return replace(r, node, "HardSwish", m["x"]);
  }
  if (const Match m = find(patterns.hard_swish)) return replace(r, node, "HardSwish", m["x"]);
  if (const Match m = find(patterns.gelu)) return replace(r, node, "Gelu", m["x"]);
  if (const Match m = find(patterns.gelu_tanh); m && has_exponent(r, m, 3))
    return replace(r, node, "Gelu", m["x"], Attributes().set_text("approximate", "tanh"));
  return false;
}

// How many of the last axes a ReduceMean is over. It is 0 unless it keeps them, and has no others.
int64_t trailing_axes(const Rewriter& r, ValueId mean) {
  const Node& node = *r.producer(mean);
  const Tensor& axes = r.constant(node.input(1));
  if (axes.type() != DataType::int64 || axes.shape().rank() > 1 ||
      node.attributes.integer("keepdims", 1) == 0)
    return 0;
  const int rank = r.rank(node.inputs[0]);
  const auto count = static_cast<int64_t>(axes.shape().elements());
  int64_t expected = -count;
  for (const int64_t axis : axes.elements<int64_t>()) {
    if (axis != expected && (rank == unknown_rank || axis != expected + rank || axis < 0)) return 0;
    ++expected;
  }
  return count;
}

bool recompose_normalization(Rewriter& r, const Node& node, const Patterns& patterns) {
  const Match m(r, patterns.normalization, node.output());
  if (!m || !has_exponent(r, m, 2)) return false;
  const int64_t axes = trailing_axes(r, m["variance"]);
  const std::optional<float> epsilon = broadcast_scalar(r.graph(), m["epsilon"], m["d"], 1);
  if (axes == 0 || !epsilon) return false;
  const Match centered(r, "Sub(x, mean:ReduceMean(x, axes))", m["d"]);
  const bool is_centered = centered && trailing_axes(r, centered["mean"]) == axes;
  return replace(r, node, is_centered ? "fourlane.LayerNormalization" : "fourlane.RmsNormalization",
                 is_centered ? centered["x"] : m["d"],
                 Attributes()
                     .set_integer("axis", -axes)
                     .set_real("epsilon", *epsilon)
                     .set_integer("fused", 1));
}

// Makes the constant list that `node` applies to a normalization into input `position` of that. The
// scale comes before the bias, so the normalization must have no input from there on.
bool extend_normalization(Rewriter& r, const Node& node, size_t position) {
  for (size_t side = 0; side < 2; ++side) {
    const Node* const normalization = r.single_use_producer(node.inputs[side]);
    const ValueId list = node.inputs[1 - side];
    if (normalization == nullptr || !normalization->op->has(Trait::takes_scale_and_bias) ||
        normalization->outputs.size() != 1 || normalization->inputs.size() > position ||
        r.constant(list).shape().rank() != 1)
      continue;
    Node extended = *normalization;
    extended.origin = node.origin;
    extended.set_input(position, list);
    extended.outputs = node.outputs;
    extended.attributes.set_integer("fused", 1);
    r.add(std::move(extended));
    return true;
  }
  return false;
}

// PyTorch exports atan2 as an Atan, which two Wheres move to the right quadrant. That is not quite
// the function: for y = 0 and x < 0 it gives -pi, and at the origin NaN. The phase of a Fourier
// transform's first bin is just such a point.
bool recompose_atan2(Rewriter& r, const Node& node) {
  const Match m(r,
                "Where(Less(x, 0), Where(Greater(y, 0), Add(angle:Atan(Div(y, x)), "
                "3.1415927), Sub(angle, 3.1415927)), angle)",
                node.output());
  if (m) r.builder().op("fourlane.Atan2", {m["y"], m["x"]}, {}, node.output());
  return static_cast<bool>(m);
}

}  // namespace

void recompose_operators(Graph& graph) {
  constexpr size_t scale = 1, bias = 2;
  const Patterns patterns;
  Rewriter::run(graph, [&](Rewriter& r, const Node& node) {
    if (node.is("Where")) return recompose_atan2(r, node);
    if (!node.op->has(Trait::binary) || r.type(node.output()) != DataType::float32) return false;
    if (node.is("Add")) return extend_normalization(r, node, bias);
    return (node.is("Mul") && extend_normalization(r, node, scale)) ||
           recompose_activation(r, node, patterns) || recompose_normalization(r, node, patterns);
  });
}

}  // namespace fourlane
