// Products, convolutions, pooling and the normalizations.
#include <algorithm>
#include <numeric>

#include "autodiff/rule.h"

namespace fourlane::autodiff {
namespace {

// With its last two axes exchanged.
ValueId swapped(Backward& b, ValueId x) {
  Integers order(b.rank(x));
  std::iota(order.begin(), order.end(), 0);
  std::swap(order.back(), order[order.size() - 2]);
  const Node* const given = b.producer(x);
  if (given != nullptr && given->is("Transpose") && given->attributes.integers("perm") == order)
    return given->inputs[0];
  return b.builder().transpose(x, order);
}

void derive_matmul(Backward& b) {
  const int left = b.rank(b.input(0));
  const int right = b.rank(b.input(1));
  if (right == 2) {
    if (b.wants(0)) b.derive(0, "t => MatMul(dy, t)", {swapped(b, b.input(1))});
    b.derive(1, "MatMul(Transpose(Flatten(a, axis=-1), perm=[1,0]), Flatten(dy, axis=-1))");
  } else if (left >= 2 && right >= 2) {
    if (b.wants(0)) b.derive(0, "t => SumLike(MatMul(dy, t), a)", {swapped(b, b.input(1))});
    if (b.wants(1)) b.derive(1, "t => SumLike(MatMul(t, dy), b)", {swapped(b, b.input(0))});
  } else {
    // Each list has the axis that a vector lacks, and is empty for a matrix.
    const ValueId row = b.decompose("Slice([-2], [0], Sub([2], Shape(Shape(a))))");
    const ValueId column = b.decompose("Slice([-1], [0], Sub([2], Shape(Shape(b))))");
    const ValueId g =
        b.decompose("row column => Unsqueeze(Unsqueeze(dy, column), row)", {row, column});
    const ValueId rows = b.decompose("row => Unsqueeze(a, row)", {row});
    const ValueId columns = b.decompose("column => Unsqueeze(b, column)", {column});
    b.derive(0, "g columns => SumLike(MatMul(g, fourlane.MoveAxis(columns, from=-1, to=-2)), a)",
             {g, columns});
    b.derive(1,
             "g rows columns => t = fourlane.MoveAxis(rows, from=-1, to=-2);"
             "Reshape(SumLike(MatMul(t, g), columns), Shape(b), allowzero=1)",
             {g, rows, columns});
  }
}

// The terms of the inputs, and then that of the result.
std::vector<std::string> terms_of(const std::string& equation) {
  std::vector<std::string> terms(1);
  for (const char c : equation) {
    if (c == ',' || c == '>') terms.emplace_back();
    if (c == '.' || c >= 'A') terms.back() += c;
  }
  if (equation.find('>') != equation.npos) return terms;
  terms.emplace_back("...");
  for (char letter = 'A'; letter <= 'z'; ++letter) {
    if (std::count(equation.begin(), equation.end(), letter) == 1) terms.back() += letter;
  }
  return terms;
}

// An input changes places with the result.
void derive_einsum(Backward& b) {
  const std::vector<std::string> terms = terms_of(b.attributes().find("equation")->texts[0]);
  const size_t count = b.node().inputs.size();
  for (size_t i = 0; i < count && terms.size() == count + 1; ++i) {
    if (!b.wants(i)) continue;
    ValueIds inputs = b.node().inputs;
    inputs[i] = b.take(0);
    std::string equation;
    for (size_t k = 0; k < count; ++k) equation += (k > 0 ? "," : "") + terms[k == i ? count : k];
    // A letter that no other term has comes from ones, with an axis of size 1.
    std::string lone;
    for (const char letter : terms[i]) {
      if (letter == '.') continue;
      if (std::count(terms[i].begin(), terms[i].end(), letter) > 1)
        fail(ErrorCode::unsupported, "a diagonal");
      if (equation.find(letter) == equation.npos) lone += letter;
    }
    if (!lone.empty()) {
      equation += "," + lone;
      inputs.push_back(b.decompose("ones => Reshape(1, ones)",
                                   {b.builder().integers(Integers(lone.size(), 1))}));
    }
    if (terms[i].find('.') != equation.npos && equation.find('.') == equation.npos)
      fail(ErrorCode::unsupported, "a sum over an ellipsis");
    const ValueId product =
        b.apply("Einsum", inputs, Attributes().set_text("equation", equation + "->" + terms[i]));
    b.derive(i, "x product => SumLike(Expand(product, Shape(x)), x)", {b.input(i), product});
  }
}

void derive_convolution(Backward& b) {
  const bool is_transposed = b.node().is("ConvTranspose");
  b.derive(0, is_transposed ? "fourlane.ConvTransposeInputGrad(dy, b, _, _, Shape(a), ...)"
                            : "fourlane.ConvInputGrad(dy, b, _, _, Shape(a), ...)");
  b.derive(1, is_transposed ? "fourlane.ConvTransposeWeightGrad(a, dy, Shape(b), ...)"
                            : "fourlane.ConvWeightGrad(a, dy, Shape(b), ...)");
  b.derive(2,
           "axes = Concat([0], Range(#2, Size(Shape(b)), #1), axis=0);"
           "Reshape(ReduceSum(dy, axes), [-1])");
}

// The rows are normalized once more, without the scale and the bias.
void derive_layer_norm(Backward& b) {
  if (b.take(0) == no_value) return;
  const bool is_centered = b.node().is("LayerNormalization");
  const Attributes axis = Attributes().set_integer("axis", b.attributes().integer("axis", -1));
  const auto rows = [&](ValueId x) { return b.apply("Flatten", {x}, axis); };
  const ValueIds results = b.add(
      b.node().op->name, {rows(b.input(0))},
      Attributes().set_real("epsilon", b.attributes().real("epsilon", 1e-5f)), is_centered ? 3 : 2);
  b.derive(1, "n => SumLike(Mul(dy, Reshape(n, Shape(a), allowzero=1)), b)", {results[0]});
  b.derive(2, "SumLike(dy, c)");
  if (!b.wants(0)) return;
  const ValueId g = rows(b.decompose(b.input(1) != no_value ? "Mul(dy, b)" : "dy"));
  b.derive(0,
           "g centered n inverse => along = Mul(n, ReduceMean(Mul(g, n), [1]));"
           "Reshape(Mul(Sub(centered, along), inverse), Shape(a), allowzero=1)",
           {g, is_centered ? b.decompose("g => Sub(g, ReduceMean(g, [1]))", {g}) : g, results[0],
            results.back()});
}

constexpr Rule rules[] = {
    {"MatMul", nullptr, derive_matmul},
    {"Einsum", nullptr, derive_einsum},
    {"Conv ConvTranspose", nullptr, derive_convolution},
    {"MaxPool", "fourlane.MaxPoolGrad(dy, a, y, ...)"},
    {"AveragePool", "fourlane.AveragePoolGrad(dy, Shape(a), ...)"},
    {"fourlane.SumPool", "fourlane.AveragePoolGrad(dy, Shape(a), ..., sums=1)"},
    {"LayerNormalization fourlane.RmsNormalization", nullptr, derive_layer_norm},
};

}  // namespace

std::span<const Rule> layer_rules() { return rules; }

}  // namespace fourlane::autodiff
