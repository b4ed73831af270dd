#include "ops/common/map.h"

namespace fourlane {
namespace {

using element_loops::Bits;

Bits function_of(const Node& node) {
  const auto function = static_cast<Bits>(node.op->variant);
  return node.attributes.choice("direction", "LEFT RIGHT") == 0 ? function : Bits::right;
}

void infer_bits(Inference& inference) {
  function_of(inference.node());
  broadcast_rank(inference);
}

void plan_bits(Planning& p) {
  const Operand& a = p.input(0);
  const Operand& b = p.input(1);
  ElementLoop* const loop =
      element_loops::bitwise(function_of(p.node()), size_of(a.type), b.elements() == 1);
  emit_map(p, {loop}, p.output_in_place(0, broadcast(a.shape, b.shape), 2), a, b);
}

constexpr Operator bitwise(const char* name, Bits function, TypeSet types = types::integers,
                           const char* attributes = "") {
  return {.name = name,
          .inputs = "a:T b:T",
          .outputs = "y:T",
          .types = types,
          .attributes = attributes,
          .infer = infer_bits,
          .plan = plan_bits,
          .variant = variant_of(function),
          .layout = Layout::elementwise};
}

constexpr TypeSet unsigned_integers = only(DataType::uint8) | only(DataType::uint16) |
                                      only(DataType::uint32) | only(DataType::uint64);

constexpr Operator operators[] = {
    bitwise("BitwiseAnd", Bits::both),
    bitwise("BitwiseOr", Bits::either),
    bitwise("BitwiseXor", Bits::differ),
    bitwise("BitShift", Bits::left, unsigned_integers, "direction:string!"),
};

}  // namespace

FOURLANE_FAMILY(bitwise_operators, operators)

}  // namespace fourlane
