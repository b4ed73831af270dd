// Matches the nodes that give a value against a small expression, written as text:
//
//   Mul(x, Sigmoid(x))        A name matches any value, but the same one each time. The inputs of
//                             a commutative operator match in either order.
//   2                         A float constant of one element that does not raise the rank of the
//                             result. With a decimal point, it may be off by 1 part in 100,000,
//                             or be rounded to a half float.
//   Scale(x, 0.5)             x times that constant, or x over its reciprocal.
//   d:Sub(x, y)               Names the result, for the rest of the pattern and for the caller.
//   {Pow(x, 2) | Mul(x, x)}   The first alternative that matches.
//
// It looks at neither types nor attributes, nor at how often a value is read.
#pragma once

#include "passes/rewriter.h"

namespace fourlane {

class Match {
 public:
  // `pattern` must outlive the match.
  Match(const Rewriter& rewriter, std::string_view pattern, ValueId root);

  explicit operator bool() const { return is_found_; }
  // The value that a name stands for, or `no_value` if the match has no such name.
  ValueId operator[](std::string_view name) const;

 private:
  // `other_operand` is what a constant at `id` would broadcast against.
  bool matches(std::string_view pattern, ValueId id, ValueId other_operand);
  bool matches_node(std::string_view op_name, std::string_view arguments, ValueId id);

  const Rewriter& rewriter_;
  std::vector<std::string_view> names_;
  ValueIds values_;
  bool is_found_;
};

}  // namespace fourlane
