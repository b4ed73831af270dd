#include "onnx/lower/formula.h"

#include <algorithm>

#include "base/fail.h"
#include "graph/formula.h"

namespace fourlane::onnx {
namespace {

class Translator final : public Decomposer {
 public:
  explicit Translator(Builder& builder) : Decomposer(builder) {}

  ValueId apply(std::string_view op_type, const ValueIds& inputs,
                const Attributes& attributes) override {
    return call(builder(), op_type, inputs, attributes)[0];
  }
};

}  // namespace

ValueId decompose(Builder& builder, const char* formula, std::initializer_list<ValueId> arguments,
                  const Attributes& attributes) {
  return Translator(builder).evaluate(formula, arguments, attributes);
}

ValueId decompose(Builder& builder, const char* formula, std::initializer_list<ValueId> arguments) {
  return decompose(builder, formula, arguments, Attributes());
}

void define(Translation& t, const char* formula, std::initializer_list<ValueId> arguments) {
  t.set_output(0, decompose(t.builder, formula, arguments, t.node.attributes));
}

ValueId axes_from(Builder& builder, ValueId x, int64_t first) {
  const int rank = builder.value(x).rank;
  if (rank == unknown_rank && first >= 0) {
    return decompose(builder, "x first => Range(first, Size(Shape(x)), int64(1))",
                     {x, builder.integer(first)});
  }
  // One that is out of range is refused where it is used.
  const int64_t end = first < 0 ? std::min<int64_t>(0, first + int64_t{max_rank} + 1) : rank;
  Integers axes;
  for (int64_t axis = first; axis < end; ++axis) axes.push_back(axis);
  return builder.integers(axes);
}

ValueId move_axis(Builder& builder, ValueId x, int64_t from, int64_t to) {
  if (from == to) return x;
  return builder.op("fourlane.MoveAxis", {x},
                    Attributes().set_integer("from", from).set_integer("to", to));
}

ValueId apply_to(Builder& builder, ValueId x, const char* op_type, ValueId operand,
                 const char* name) {
  x = builder.op("fourlane.NoLarger", {x, operand}, Attributes().set_text("of", name));
  return builder.op(op_type, {x, operand});
}

ValueId required(const Translation& t, size_t i) {
  if (!t.has_input(i)) fail(ErrorCode::bad_model, "input {} is missing", i);
  return t.input(i);
}

void check_is_test(const Translation& t, bool is_training) {
  const int64_t is_test = t.integer("is_test", is_training ? 0 : 1);
  if ((is_test == 0) != is_training) fail(ErrorCode::unsupported, "is_test {}", is_test);
}

ValueId gemm_matrix(Translation& t, size_t i, const char* flag) {
  if (t.integer(flag) != 0) return t.builder.transpose(t.input(i), {1, 0});
  // A Transpose that moves nothing checks, in the run, that the input is a matrix.
  return t.rank(i) == 2 ? t.input(i) : t.builder.transpose(t.input(i), {0, 1});
}

}  // namespace fourlane::onnx
