// Formulas in the operators of ONNX, as graph/formula.h describes them.
#pragma once

#include "onnx/translate.h"

namespace fourlane::onnx {

// Adds the formula's nodes, with an argument for each of its parameters, and returns its result.
ValueId decompose(Builder& builder, const char* formula, std::initializer_list<ValueId> arguments,
                  const Attributes& attributes);
ValueId decompose(Builder& builder, const char* formula, std::initializer_list<ValueId> arguments);

// Makes the formula's result output 0. The formula can read the node's attributes.
void define(Translation& t, const char* formula, std::initializer_list<ValueId> arguments);

// The axes of `x` from `first` on, as a list. A negative `first` counts from the end.
ValueId axes_from(Builder& builder, ValueId x, int64_t first);

// `x` with its axis `from` at position `to`.
ValueId move_axis(Builder& builder, ValueId x, int64_t from, int64_t to);

// Applies Add or Mul, but lets only `operand` broadcast, so that the result has the shape of `x`.
// `name` stands for the operand in the error.
ValueId apply_to(Builder& builder, ValueId x, const char* op_type, ValueId operand,
                 const char* name);

// Input `i`. Throws `badModel` if it is left out.
ValueId required(const Translation& t, size_t i);
// Before opset 7, the attribute "is_test" chose the mode. Throws if it asks for the other one.
void check_is_test(const Translation& t, bool is_training);
// Input `i` of a Gemm, transposed if the attribute `flag` says so.
ValueId gemm_matrix(Translation& t, size_t i, const char* flag);

}  // namespace fourlane::onnx
