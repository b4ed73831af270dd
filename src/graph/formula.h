// A formula is a few nodes written as text. It reads like an operator's definition, and takes a
// fraction of the download that the same calls would in C++:
//
//   x alpha => gate = Sigmoid(Mul(x, alpha)); Mul(x, gate)
//
// The names before "=>" are its parameters, and the last expression is its result. An argument of
// an operator is a name, another call, or one of these:
//
//   2, -0.5                       a scalar that has the type of the first parameter
//   attribute(alpha, default=1)   the same, from a float attribute of the node being decomposed
//   int64(2)                      an int64 scalar
//   [0,1]                         an int64 list
//   none                          an optional input that is left out
//   axis=1, perm=[1,0], mode='add', to=float32     an attribute
//   ...attributes                 all attributes of the node being decomposed; any others follow it
#pragma once

#include <span>

#include "graph/builder.h"

namespace fourlane {

// Turns formulas into nodes. A subclass decides what the name of an operator stands for.
class Decomposer {
 public:
  // Adds the formula's nodes, and returns its result. Formulas are the engine's own, so they are
  // taken to be well formed.
  ValueId evaluate(std::string_view formula, std::span<const ValueId> arguments,
                   const Attributes& attributes);

  Builder& builder() const { return builder_; }
  // Adds the nodes for one call in a formula, and returns its first output.
  virtual ValueId apply(std::string_view op_type, const ValueIds& inputs,
                        const Attributes& attributes) = 0;

 protected:
  explicit Decomposer(Builder& builder) : builder_(builder) {}
  ~Decomposer() = default;

 private:
  Builder& builder_;
};

}  // namespace fourlane
