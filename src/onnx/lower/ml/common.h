// What the lowerings of ai.onnx.ml share. The versions of an operator there differ only in which
// attributes they have, so one lowering reads them all.
#pragma once

#include "onnx/lower/formula.h"

namespace fourlane::onnx {

inline constexpr TypeSet feature_types = types::reals | types::indices;

// An attribute of any kind, as a list. It refers to the attribute, and is empty if that is absent.
class List {
 public:
  // The first of these space-separated attributes that the node has, and that is not empty.
  List(const Translation& t, std::string_view names);

  size_t size() const { return size_; }
  DataType type() const { return type_; }
  // Throws `badAttribute` unless the list has this size.
  const List& of_size(uint64_t size) const;

  double real(size_t i) const;
  // Throws `badAttribute` unless the element is at least 0, and less than `end`.
  uint32_t index(size_t i, size_t end = INT32_MAX) const;
  std::string_view text(size_t i) const { return attribute_->texts[i]; }

  // With one axis. Throws `badAttribute` if the node has none of the attributes.
  ValueId constant() const;

 private:
  Graph& graph_;
  std::string_view name_;
  const Attribute* attribute_ = nullptr;
  DataType type_ = DataType::unknown;
  size_t size_ = 0;
  const void* elements_ = nullptr;
};

// Input 0 as a matrix of this type. A list is one row.
ValueId input_rows(Translation& t, DataType type = DataType::float32);

// The numbers are those of TreeEnsemble's `post_transform`.
enum class PostTransform : uint8_t { none, softmax, logistic, softmax_zero, probit };

PostTransform post_transform(const Translation& t);
// A single column has no softmax, as in onnxruntime.
ValueId transformed(Builder& builder, ValueId scores, size_t columns, PostTransform transform);

// The scores of two classes, from a column that has the second's. The first's is 1 minus that if
// `is_probability`, and otherwise its negative. Only the logistic function and probit are applied.
ValueId both_classes(Builder& builder, ValueId score, bool is_probability, PostTransform transform);

// The labels of a classifier. Throws `badAttribute` if it has none.
List class_labels(const Translation& t);
// For each row, the position of its first highest score.
ValueId top_class(Builder& builder, ValueId scores);
// For each row of a column, 1 if it is above the threshold, and otherwise 0.
ValueId class_by_threshold(Builder& builder, ValueId score, float threshold);
// Sets a classifier's outputs, from the position of each row's class.
void set_classes(Translation& t, ValueId positions, ValueId scores);

}  // namespace fourlane::onnx
