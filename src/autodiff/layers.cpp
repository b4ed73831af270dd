// Products, convolutions, pooling and the normalizations.
// In formulas, a, b, c and d are the node's inputs, y is its output, and dy is y's gradient.
#include <algorithm>
#include <numeric>

#include "autodiff/rule.h"

namespace fourlane::autodiff {
namespace {

// `x` with its last two axes exchanged. If a Transpose did just that to make `x`, it is undone.
ValueId transposed_matrices(Backward& backward, ValueId x) {
  Integers order(backward.rank(x));
  std::iota(order.begin(), order.end(), 0);
  std::swap(order.back(), order[order.size() - 2]);
  const Node* const given = backward.producer(x);
  if (given != nullptr && given->is("Transpose") && given->attributes.integers("perm") == order)
    return given->inputs[0];
  return backward.builder().transpose(x, order);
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
  backward.derive(
      0, is_transposed
             ? "fourlane.ConvTransposeInputGrad(dy, b, none, none, Shape(a), ...attributes)"
             : "fourlane.ConvInputGrad(dy, b, none, none, Shape(a), ...attributes)");
  backward.derive(1, is_transposed
                         ? "fourlane.ConvTransposeWeightGrad(a, dy, Shape(b), ...attributes)"
                         : "fourlane.ConvWeightGrad(a, dy, Shape(b), ...attributes)");
  backward.derive(2,
                  "axes = Concat([0], Range(int64(2), Size(Shape(b)), int64(1)), axis=0);"
                  "Reshape(ReduceSum(dy, axes), [-1])");
}

// The rows are normalized once more, without the scale and the bias.
void derive_layer_norm(Backward& backward) {
  if (backward.output_gradient(0) == no_value) return;
  const bool is_centered = backward.node().is("LayerNormalization");
  const Attributes axis =
      Attributes().set_integer("axis", backward.attributes().integer("axis", -1));
  const auto rows = [&](ValueId x) { return backward.apply("Flatten", {x}, axis); };
  const ValueIds results = backward.add_node(
      backward.node().op->name, {rows(backward.input(0))},
      Attributes().set_real("epsilon", backward.attributes().real("epsilon", 1e-5f)),
      is_centered ? 3 : 2);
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
    {"MaxPool", {"fourlane.MaxPoolGrad(dy, a, y, ...attributes)"}},
    {"AveragePool", {"fourlane.AveragePoolGrad(dy, Shape(a), ...attributes)"}},
    {"fourlane.SumPool", {"fourlane.AveragePoolGrad(dy, Shape(a), ...attributes, sums=1)"}},
    {"LayerNormalization fourlane.RmsNormalization", derive_layer_norm},
};

}  // namespace

std::span<const Rule> layer_rules() { return rules; }

}  // namespace fourlane::autodiff
