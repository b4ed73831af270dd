// Spells an operator in others. A formula reads like its definition, and takes a fraction of the
// download that the same calls would in C++:
//
//   spell(g, "x alpha => gate = Sigmoid(Mul(x, alpha)); Mul(x, gate)", {x, alpha})
//
// The arguments of an operator are:
//   a name, or another call       _      an input that is left out
//   2     a scalar of the type of the first parameter
//   #2    an int64 scalar         [0,1]  an int64 list
//   axis=1, perm=[1,0]            ...    all of `attributes`
#pragma once

#include "onnx/translate.h"

namespace fourlane::onnx {

ValueId spell(Builder& builder, const char* formula, std::initializer_list<ValueId> arguments,
              const Attributes& attributes);
ValueId spell(Builder& builder, const char* formula, std::initializer_list<ValueId> arguments);

// Makes the formula output 0, with the node's own attributes.
void define(Translation& t, const char* formula, std::initializer_list<ValueId> arguments);

// The axes of `x` from `first` on, as a list. A negative `first` counts from the end.
ValueId axes_from(Builder& builder, ValueId x, int64_t first);

// `x` with its axis `from` at position `to`.
ValueId move_axis(Builder& builder, ValueId x, int64_t from, int64_t to);

}  // namespace fourlane::onnx
