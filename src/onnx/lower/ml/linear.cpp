// Linear models and support vector machines. They compute in float32, as their attributes are.
#include <algorithm>

#include "base/fail.h"
#include "kernels/portable/ml/svm.h"
#include "onnx/lower/ml/common.h"

namespace fourlane::onnx {
namespace {

ValueId as_matrix(Translation& t, const char* attribute, size_t rows) {
  const List list(t, attribute);
  if (list.size() == 0 || rows == 0 || list.size() % rows != 0) {
    fail(ErrorCode::bad_attribute, "the {} elements of {} do not make {} rows", list.size(),
         attribute, rows);
  }
  return t.builder.op("Reshape",
                      {list.constant(), t.builder.integers({static_cast<int64_t>(rows), -1})});
}

// The input times each row of the coefficients, plus one intercept for all, or one for each.
ValueId linear_scores(Translation& t, size_t rows) {
  const List intercepts(t, "intercepts rho");
  if (intercepts.size() > 1) intercepts.of_size(rows);
  return decompose(t.builder, "x weights bias => Gemm(x, weights, bias, transB=1)",
                   {input_rows(t), as_matrix(t, "coefficients", rows),
                    intercepts.size() > 0 ? intercepts.constant() : no_value});
}

void lower_linear_regressor(Translation& t) {
  const size_t targets = checked_size(t.integer("targets", 1));
  t.set_output(0, transformed(t.builder, linear_scores(t, targets), targets, post_transform(t)));
}

void classify_linearly(Translation& t) {
  Builder& g = t.builder;
  const size_t classes = class_labels(t).size();
  const ValueId scores = linear_scores(t, classes);
  set_classes(t, top_class(g, scores), transformed(g, scores, classes, post_transform(t)));
}

// Two classes may have a single score, which is the second's.
void lower_linear_classifier(Translation& t) {
  if (class_labels(t).size() != 2 || List(t, "intercepts").size() != 1) return classify_linearly(t);
  const ValueId score = linear_scores(t, 1);
  set_classes(t, class_by_threshold(t.builder, score, 0),
              both_classes(t.builder, score, true, post_transform(t)));
}

// The kernel's value for each row and each support vector. If there are further columns, which
// fill a block, `padding` is set to their number.
ValueId kernel_values(Translation& t, size_t count, int64_t& padding) {
  Builder& g = t.builder;
  const ValueId x = input_rows(t);
  const ValueId vectors = as_matrix(t, "support_vectors", count);
  const List parameters(t, "kernel_params");
  const auto parameter = [&](size_t i) {
    return g.real(parameters.size() > 0 ? static_cast<float>(parameters.of_size(3).real(i)) : 0);
  };
  enum Kernel : uint8_t { linear, polynomial, sigmoid, radial };
  const size_t kernel = t.node.attributes.choice("kernel_type", "LINEAR POLY SIGMOID RBF");
  if (kernel == radial) {
    constexpr int64_t block = kernels::portable::points_per_block;
    const int64_t blocks = (static_cast<int64_t>(count) + block - 1) / block;
    padding = blocks * block - static_cast<int64_t>(count);
    return decompose(g,
                     "x vectors pads shape gamma =>"
                     "blocks = Transpose(Reshape(Pad(vectors, pads), shape), perm=[0,2,1]);"
                     "Exp(Mul(fourlane.SquaredDistances(x, blocks), Neg(gamma)))",
                     {x, vectors, g.integers({0, 0, padding, 0}), g.integers({blocks, block, -1}),
                      parameter(0)});
  }
  const ValueId products = decompose(g, "x weights => Gemm(x, weights, transB=1)", {x, vectors});
  if (kernel == linear) return products;
  const ValueId affine = decompose(g, "x gamma bias => Add(Mul(x, gamma), bias)",
                                   {products, parameter(0), parameter(1)});
  return kernel == sigmoid ? g.op("Tanh", {affine}) : g.op("Pow", {affine, parameter(2)});
}

// Without support vectors, the coefficients are those of a linear model.
void lower_svm_regressor(Translation& t) {
  Builder& g = t.builder;
  const size_t vectors = checked_size(t.integer("n_supports"));
  ValueId y = no_value;
  if (vectors == 0) {
    y = linear_scores(t, 1);
  } else {
    int64_t padding = 0;
    const ValueId values = kernel_values(t, vectors, padding);
    y = decompose(g, "x weights pads bias => Gemm(x, Unsqueeze(Pad(weights, pads), [1]), bias)",
                  {values, List(t, "coefficients").of_size(vectors).constant(),
                   g.integers({0, padding}), List(t, "rho").of_size(1).constant()});
  }
  if (t.integer("one_class") != 0) return define(t, "x => Where(Greater(x, 0), 1, -1)", {y});
  t.set_output(0, transformed(g, y, 1, post_transform(t)));
}

// The votes of the pairs choose the label, even where the probabilities would choose another.
void lower_svm_classifier(Translation& t) {
  Builder& g = t.builder;
  const size_t classes = class_labels(t).size();
  const List counts(t, "vectors_per_class");
  Integers starts{0};
  for (size_t i = 0; i < counts.size(); ++i) starts.push_back(starts.back() + counts.index(i));
  const size_t vectors = checked_size(starts.back());
  if (vectors == 0) return classify_linearly(t);
  counts.of_size(classes);

  const uint64_t pairs = uint64_t{classes} * (classes - 1) / 2;
  const auto per_pair = [&](const char* name) { return List(t, name).of_size(pairs).constant(); };
  int64_t padding = 0;
  const ValueIds results =
      call(g, "fourlane.DecidePairs",
           {kernel_values(t, vectors, padding), g.cast(g.integers(starts), DataType::int32),
            List(t, "coefficients").of_size(uint64_t{vectors} * (classes - 1)).constant(),
            per_pair("rho")},
           Attributes(), 2);
  const PostTransform transform = post_transform(t);
  ValueId scores = results[0];
  if (List(t, "prob_a prob_b").size() > 0) {
    scores = decompose(
        g, "x a b => fourlane.CouplePairs(Sigmoid(Neg(Add(Mul(x, a), b))), ...attributes)",
        {scores, per_pair("prob_a"), per_pair("prob_b")},
        Attributes().set_integer("classes", static_cast<int64_t>(classes)));
  } else if (classes == 2) {
    return set_classes(t, results[1],
                       both_classes(g, scores, transform != PostTransform::none, transform));
  }
  set_classes(t, results[1], transformed(g, scores, classes, transform));
}

constexpr Lowering table[] = {
    {.op_type = "ai.onnx.ml.LinearClassifier",
     .inputs = "x",
     .outputs = "labels scores?",
     .types = feature_types,
     .attributes = "classlabels_ints:ints classlabels_strings:strings coefficients:floats! "
                   "intercepts:floats multi_class:int post_transform:string",
     .lower = lower_linear_classifier},
    {.op_type = "ai.onnx.ml.LinearRegressor",
     .inputs = "x",
     .types = feature_types,
     .attributes = "coefficients:floats! intercepts:floats post_transform:string targets:int",
     .lower = lower_linear_regressor},
    {.op_type = "ai.onnx.ml.SVMClassifier",
     .inputs = "x",
     .outputs = "labels scores?",
     .types = feature_types,
     .attributes = "classlabels_ints:ints classlabels_strings:strings coefficients:floats! "
                   "kernel_params:floats kernel_type:string post_transform:string prob_a:floats "
                   "prob_b:floats rho:floats support_vectors:floats vectors_per_class:ints",
     .lower = lower_svm_classifier},
    {.op_type = "ai.onnx.ml.SVMRegressor",
     .inputs = "x",
     .types = feature_types,
     .attributes = "coefficients:floats! kernel_params:floats kernel_type:string n_supports:int "
                   "one_class:int post_transform:string rho:floats support_vectors:floats",
     .lower = lower_svm_regressor},
};

}  // namespace

FOURLANE_FAMILY(linear_lowerings, table)

}  // namespace fourlane::onnx
