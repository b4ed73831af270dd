// Products, convolutions, pooling and the normalizations.
// In formulas, a, b, c and d are the node's inputs, y is its output, and dy is y's gradient.
#include <algorithm>
#include <numeric>

#include "autodiff/quantized.h"

namespace fourlane::autodiff {
namespace {

// `x` with its last two axes exchanged. If a Transpose did just that to make `x`, it is undone.
ValueId transposed_matrices(Backward& backward, ValueId x) {
  Integers order(backward.rank(x));
  std::iota(order.begin(), order.end(), 0);
  std::swap(order.back(), order[order.size() - 2]);
  Builder& g = backward.builder();
  const Node* given = backward.producer(x);
  // Half floats are cast on their way into a product.
  if (given != nullptr && given->is("Cast") && is_half(g.value(given->inputs[0]).type))
    given = backward.producer(given->inputs[0]);
  if (given != nullptr && given->is("Transpose")) {
    const Integers& permutation = given->attributes.integers("perm");
    if (permutation == order || (permutation.empty() && order.size() == 2))
      return g.cast(given->inputs[0], g.value(x).type);
  }
  return g.transpose(x, order);
}

void derive_matmul(Backward& backward) {
  const int left = backward.rank(backward.input(0));
  const int right = backward.rank(backward.input(1));
  if (right == 2) {
    if (backward.needs_gradient(0))
      backward.derive(0, "t => MatMul(dy, t)", {transposed_matrices(backward, backward.input(1))});
    backward.derive(1, "MatMul(Transpose(Flatten(a, axis=-1), perm=[1,0]), Flatten(dy, axis=-1))");
  } else if (left >= 2 && right >= 2) {
    if (backward.needs_gradient(0))
      backward.derive(0, "t => SumLike(MatMul(dy, t), a)",
                      {transposed_matrices(backward, backward.input(1))});
    if (backward.needs_gradient(1))
      backward.derive(1, "t => SumLike(MatMul(t, dy), b)",
                      {transposed_matrices(backward, backward.input(0))});
  } else {
    // An input may be a vector, which is first made a matrix. Each of these lists has the axis that
    // a vector lacks, and is empty for a matrix.
    const ValueId row = backward.decompose("Slice([-2], [0], Sub([2], Shape(Shape(a))))");
    const ValueId column = backward.decompose("Slice([-1], [0], Sub([2], Shape(Shape(b))))");
    const ValueId g =
        backward.decompose("row column => Unsqueeze(Unsqueeze(dy, column), row)", {row, column});
    const ValueId rows = backward.decompose("row => Unsqueeze(a, row)", {row});
    const ValueId columns = backward.decompose("column => Unsqueeze(b, column)", {column});
    backward.derive(
        0, "g columns => SumLike(MatMul(g, fourlane.MoveAxis(columns, from=-1, to=-2)), a)",
        {g, columns});
    backward.derive(1,
                    "g rows columns => t = fourlane.MoveAxis(rows, from=-1, to=-2);"
                    "Reshape(SumLike(MatMul(t, g), columns), Shape(b), allowzero=1)",
                    {g, rows, columns});
  }
}

// The labels of each input of an Einsum equation, and then those of its result.
std::vector<std::string> terms_of(const std::string& equation) {
  std::vector<std::string> terms(1);
  for (const char c : equation) {
    if (c == ',' || c == '>') terms.emplace_back();
    if (c == '.' || c >= 'A') terms.back() += c;
  }
  if (equation.find('>') != equation.npos) return terms;
  terms.emplace_back("...");
  for (char label = 'A'; label <= 'z'; ++label) {
    if (std::count(equation.begin(), equation.end(), label) == 1) terms.back() += label;
  }
  return terms;
}

// An input's gradient is the same Einsum, in which that input and the result have changed places.
void derive_einsum(Backward& backward) {
  const std::vector<std::string> terms = terms_of(backward.attributes().find("equation")->texts[0]);
  const size_t count = backward.node().inputs.size();
  for (size_t i = 0; i < count && terms.size() == count + 1; ++i) {
    if (!backward.needs_gradient(i)) continue;
    ValueIds inputs = backward.node().inputs;
    inputs[i] = backward.output_gradient(0);
    std::string equation;
    for (size_t k = 0; k < count; ++k) equation += (k > 0 ? "," : "") + terms[k == i ? count : k];
    // A label that only this input has was summed over. A tensor of ones brings it back as an axis
    // of size 1, which is then expanded.
    std::string summed_labels;
    for (const char label : terms[i]) {
      if (label == '.') continue;
      if (std::count(terms[i].begin(), terms[i].end(), label) > 1)
        fail(ErrorCode::unsupported, "a diagonal");
      if (equation.find(label) == equation.npos) summed_labels += label;
    }
    if (!summed_labels.empty()) {
      equation += "," + summed_labels;
      inputs.push_back(
          backward.decompose("ones => Reshape(1, ones)",
                             {backward.builder().integers(Integers(summed_labels.size(), 1))}));
    }
    if (terms[i].find('.') != equation.npos && equation.find('.') == equation.npos)
      fail(ErrorCode::unsupported, "a sum over an ellipsis");
    const ValueId product = backward.apply(
        "Einsum", inputs, Attributes().set_text("equation", equation + "->" + terms[i]));
    backward.derive(i, "x product => SumLike(Expand(product, Shape(x)), x)",
                    {backward.input(i), product});
  }
}

void derive_convolution(Backward& backward) {
  const bool is_transposed = backward.node().is("ConvTranspose");
  ValueId filters = backward.input(1);
  if (const Node* const given = backward.producer(filters);
      given != nullptr && given->is("DequantizeLinear") && !backward.needs_gradient(1))
    filters = dequantized_in_each_run(backward, given->inputs, Attributes(given->attributes));
  backward.derive(
      0,
      is_transposed
          ? "w => fourlane.ConvTransposeInputGrad(dy, w, none, none, Shape(a), ...attributes)"
          : "w => fourlane.ConvInputGrad(dy, w, none, none, Shape(a), ...attributes)",
      {filters});
  backward.derive(1, is_transposed
                         ? "fourlane.ConvTransposeWeightGrad(a, dy, Shape(b), ...attributes)"
                         : "fourlane.ConvWeightGrad(a, dy, Shape(b), ...attributes)");
  backward.derive(2,
                  "axes = Concat([0], Range(int64(2), Size(Shape(b)), int64(1)), axis=0);"
                  "Reshape(ReduceSum(dy, axes), [-1])");
}

// The rows are normalized once more, without the scale and the bias.
void derive_layer_norm(Backward& backward) {
  const bool is_centered = backward.node().is("LayerNormalization");
  const Attributes axis =
      Attributes().set_integer("axis", backward.attributes().integer("axis", -1));
  const auto rows = [&](ValueId x) { return backward.apply("Flatten", {x}, axis); };
  const ValueIds results = backward.add_node(
      backward.node().op->name, {rows(backward.input(0))},
      Attributes().set_real("epsilon", backward.attributes().real("epsilon", 1e-5f)),
      is_centered ? 3 : 2);
  // The statistics are means over a row, so each of its elements has an equal share in them.
  const auto derive_statistic = [&](size_t output, const char* slopes) {
    if (backward.output_gradient(output) == no_value) return;
    backward.derive(0,
                    "g n slopes => share = Div(Reshape(g, [-1,1]), CastLike(Shape(n, start=1), g));"
                    "Reshape(Mul(slopes, share), Shape(a), allowzero=1)",
                    {backward.output_gradient(output), results[0],
                     backward.decompose(slopes, {results[0], results.back()})});
  };
  if (is_centered) derive_statistic(1, "n inverse => Expand(1, Shape(n))");
  derive_statistic(results.size() - 1, "n inverse => Neg(Mul(Mul(inverse, inverse), n))");
  if (backward.output_gradient(0) == no_value) {
    for (const size_t i : {1, 2}) backward.add_gradient(i, no_value);
    return;
  }
  backward.derive(1, "n => SumLike(Mul(dy, Reshape(n, Shape(a), allowzero=1)), b)", {results[0]});
  backward.derive(2, "SumLike(dy, c)");
  if (!backward.needs_gradient(0)) return;
  const ValueId g = rows(backward.decompose(backward.input(1) != no_value ? "Mul(dy, b)" : "dy"));
  backward.derive(0,
                  "g centered n inverse => along = Mul(n, ReduceMean(Mul(g, n), [1]));"
                  "Reshape(Mul(Sub(centered, along), inverse), Shape(a), allowzero=1)",
                  {g, is_centered ? backward.decompose("g => Sub(g, ReduceMean(g, [1]))", {g}) : g,
                   results[0], results.back()});
}

constexpr Rule rules[] = {
    {"MatMul", derive_matmul},
    {"Einsum", derive_einsum},
    {"Conv ConvTranspose", derive_convolution},
    {"MaxPool", {"fourlane.MaxPoolGrad(dy, CastLike(a, dy), CastLike(y, dy), ...attributes)"}},
    {"AveragePool", {"fourlane.AveragePoolGrad(dy, Shape(a), ...attributes)"}},
    {"fourlane.SumPool", {"fourlane.AveragePoolGrad(dy, Shape(a), ...attributes, sums=1)"}},
    {"LayerNormalization fourlane.RmsNormalization", derive_layer_norm},
};

}  // namespace

std::span<const Rule> layer_rules() { return rules; }

}  // namespace fourlane::autodiff
