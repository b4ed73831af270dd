// Spells an operator in others. A formula reads like its definition, and takes a fraction of the
// download that the same calls would in C++:
//
//   x alpha => gate = Sigmoid(Mul(x, alpha)); Mul(x, gate)
//
// The arguments of an operator are:
//   a name, or another call       _      an input that is left out
//   2, 0.5      a scalar of the type of the first parameter
//   @alpha(1)   likewise, from a float among `attributes` or else this default
//   #2          an int64 scalar   [0,1]  an int64 list
//   axis=1, perm=[1,0], mode='add'       ...    all of `attributes`
#pragma once

#include <span>

#include "graph/builder.h"

namespace fourlane {

class Decomposer {
 public:
  // Formulas are the engine's own, so they are taken to be well formed.
  ValueId evaluate(std::string_view formula, std::span<const ValueId> arguments,
                   const Attributes& attributes);

  Builder& builder() const { return builder_; }
  // Adds what a name in a formula stands for.
  virtual ValueId apply(std::string_view op_type, const ValueIds& inputs,
                        const Attributes& attributes) = 0;

 protected:
  explicit Decomposer(Builder& builder) : builder_(builder) {}
  ~Decomposer() = default;

 private:
  Builder& builder_;
};

}  // namespace fourlane
