#include "onnx/lower/ml/common.h"

#include "base/fail.h"
#include "base/float16.h"

namespace fourlane::onnx {

List::List(const Translation& t, std::string_view names) : graph_(t.builder.graph()), name_(names) {
  for (const Attribute& attribute : t.node.attributes.all()) {
    if (size_ > 0 || !is_among(names, attribute.name)) continue;
    attribute_ = &attribute;
    name_ = attribute.name;
    switch (attribute.kind) {
      case Attribute::Kind::tensor:
        type_ = attribute.tensor.type();
        size_ = attribute.tensor.shape().elements();
        elements_ = attribute.tensor.data();
        break;
      case Attribute::Kind::text:
      case Attribute::Kind::texts:
        type_ = DataType::string;
        size_ = attribute.texts.size();
        break;
      case Attribute::Kind::real:
      case Attribute::Kind::reals:
        type_ = DataType::float32;
        size_ = attribute.reals.size();
        elements_ = attribute.reals.data();
        break;
      default:
        type_ = DataType::int64;
        size_ = attribute.integers.size();
        elements_ = attribute.integers.data();
    }
  }
}

const List& List::of_size(uint64_t size) const {
  if (size_ != size)
    fail(ErrorCode::bad_attribute, "{} must have {} elements, but has {}", name_, size, size_);
  return *this;
}

double List::real(size_t i) const {
  switch (type_) {
    case DataType::float32: return static_cast<const float*>(elements_)[i];
    case DataType::float64: return static_cast<const double*>(elements_)[i];
    case DataType::float16: return from_float16(static_cast<const uint16_t*>(elements_)[i]);
    case DataType::uint8: return static_cast<const uint8_t*>(elements_)[i];
    case DataType::int64: return static_cast<double>(static_cast<const int64_t*>(elements_)[i]);
    default: fail(ErrorCode::bad_attribute, "{} cannot be of type {}", name_, type_);
  }
}

uint32_t List::index(size_t i, size_t end) const {
  const double number = real(i);
  if (number >= 0 && number < static_cast<double>(end)) return static_cast<uint32_t>(number);
  fail(ErrorCode::bad_attribute, "element {} of {} must be at least 0, and less than {}", i, name_,
       end);
}

ValueId List::constant() const {
  if (attribute_ == nullptr) fail(ErrorCode::bad_attribute, "it needs an attribute: {}", name_);
  check_type(type_, types::numbers | types::string);
  return graph_.add_constant(type_ == DataType::string && !attribute_->tensor
                                 ? Tensor::of_strings({size_}, attribute_->texts)
                                 : Tensor({type_, {size_}, elements_}));
}

ValueId input_rows(Translation& t, DataType type) {
  const ValueId x = t.builder.cast(t.input(0), type);
  return t.rank() == 2 ? x : decompose(t.builder, "x => Flatten(x, axis=-1)", {x});
}

PostTransform post_transform(const Translation& t) {
  return static_cast<PostTransform>(
      t.node.attributes.choice("post_transform", "NONE SOFTMAX LOGISTIC SOFTMAX_ZERO PROBIT"));
}

ValueId transformed(Builder& builder, ValueId scores, size_t columns, PostTransform transform) {
  static constexpr const char* formulas[] = {
      "x => x",
      "x => Softmax(x)",
      "x => Sigmoid(x)",
      "x => e = Where(Greater(Abs(x), 0.0000001), Exp(Sub(x, ReduceMax(x, [1]))), 0);"
      "Div(e, ReduceSum(e, [1]))",
      // Winitzki's approximation of the inverse error function, which onnxruntime and ONNX's
      // reference use too. Its constant a is 0.147, and 2 / (pi a) is 4.33075.
      "p => x = Sub(Add(p, p), 1); log = Log(Mul(Sub(1, x), Add(1, x)));"
      "v = Add(Mul(log, 0.5), 4.33075);"
      "Mul(Sign(x), Sqrt(Mul(Sub(Sqrt(Sub(Mul(v, v), Div(log, 0.147))), v), 2)))",
  };
  if (columns == 1 &&
      (transform == PostTransform::softmax || transform == PostTransform::softmax_zero))
    return scores;
  return decompose(builder, formulas[static_cast<size_t>(transform)], {scores});
}

ValueId both_classes(Builder& builder, ValueId score, bool is_probability,
                     PostTransform transform) {
  const bool is_complement = transform == PostTransform::probit ||
                             (is_probability && transform != PostTransform::logistic);
  const ValueId scores = decompose(
      builder,
      is_complement ? "x => Concat(Sub(1, x), x, axis=1)" : "x => Concat(Neg(x), x, axis=1)",
      {score});
  return transformed(builder, scores, 1, transform);
}

List class_labels(const Translation& t) {
  const List labels(t, "classlabels_ints classlabels_int64s classlabels_strings");
  if (labels.size() == 0) fail(ErrorCode::bad_attribute, "it has no class labels");
  return labels;
}

ValueId top_class(Builder& builder, ValueId scores) {
  return decompose(builder, "x => ArgMax(x, axis=1, keepdims=0)", {scores});
}

ValueId class_by_threshold(Builder& builder, ValueId score, float threshold) {
  return decompose(builder, "x threshold => Cast(Squeeze(Greater(x, threshold), [1]), to=int64)",
                   {score, builder.real(threshold, builder.value(score).type)});
}

void set_classes(Translation& t, ValueId positions, ValueId scores) {
  t.set_output(0, t.builder.op("Gather", {class_labels(t).constant(), positions}));
  t.set_output(1, t.builder.cast(scores, DataType::float32));
}

}  // namespace fourlane::onnx
