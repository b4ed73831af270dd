#include "ops/common/wide.h"
#include "ops/elementwise/numerals.h"

namespace fourlane {
namespace {

DataType target_type(const Attributes& attributes) {
  const int64_t number = attributes.integer("to");
  const bool is_string = is_full_engine() && named_type(number) == DataType::string;
  return is_string ? DataType::string : data_type_from_onnx(number);
}

void infer_cast(Inference& inference) {
  inference.set_type(target_type(inference.attributes()));
  same_rank(inference);
}

Operand cast(Planning& p, const Operand& x, DataType to) {
  if (is_full_engine() && x.type != to && to == DataType::string) return formatted(p, x);
  if (is_full_engine() && x.type != to && x.type == DataType::string) return parsed(p, x, to);
  return converted(p, x, to);
}

void plan_cast(Planning& p) {
  Operand y = cast(p, p.input(0), target_type(p.attributes()));
  y.order = p.input(0).order;
  p.set_output(0, y);
}

void infer_bit_cast(Inference& inference) {
  const DataType from = inference.input(0).type;
  const DataType to = target_type(inference.attributes());
  check_type(to, ~types::string);
  if (from != DataType::unknown && size_of(from) != size_of(to)) {
    fail(ErrorCode::bad_type, "{} and {} differ in width", from, to);
  }
  infer_cast(inference);
}

// A bool holds only 0 or 1.
void plan_bit_cast(Planning& p) {
  if (p.output_type() == DataType::boolean) return plan_cast(p);
  Operand y = p.input(0);
  y.type = p.output_type();
  p.set_output(0, y);
}

// `saturate` and `round_mode` concern only the 8-bit float types, which have rows of their own.
constexpr Operator operators[] = {
    {.name = "Cast",
     .engine = Engine::lite,
     .inputs = "x:T",
     .outputs = "y:inferred",
     .types = (types::all & ~types::narrow) | types::nibbles,
     .attributes = "to:int! saturate:int round_mode:string",
     .infer = infer_cast,
     .plan = plan_cast,
     .primitive = Primitive::pointwise,
     .layout = Layout::elementwise,
     .cache_inputs = {0}},
    {.name = "BitCast",
     .inputs = "x:T",
     .outputs = "y:inferred",
     .types = types::numbers | types::halves | types::boolean,
     .attributes = "to:int!",
     .infer = infer_bit_cast,
     .plan = plan_bit_cast,
     .layout = Layout::elementwise},
};

}  // namespace

FOURLANE_FAMILY(cast_operators, operators)

}  // namespace fourlane
