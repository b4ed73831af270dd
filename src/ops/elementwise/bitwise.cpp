#include "ops/common/wide.h"

namespace fourlane {
namespace {

enum class Bits : uint8_t { both, either, differ, left, right };

template <Bits Function>
Fault wide_bits(Domain /*integers*/, Domain /*same*/, Wide* a, const Wide* b, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    uint64_t& x = a[i].bits;
    const uint64_t y = b[i].bits;
    if constexpr (Function == Bits::both) x &= y;
    if constexpr (Function == Bits::either) x |= y;
    if constexpr (Function == Bits::differ) x ^= y;
    if constexpr (Function == Bits::left) x = y < 64 ? x << y : 0;
    if constexpr (Function == Bits::right) x = y < 64 ? x >> y : 0;
  }
  return {};
}

Bits function_of(const Node& node) {
  const auto function = static_cast<Bits>(node.op->variant);
  return node.attributes.choice("direction", "LEFT RIGHT") == 0 ? function : Bits::right;
}

void infer_bits(Inference& inference) {
  function_of(inference.node());
  broadcast_rank(inference);
}

void plan_bits(Planning& p) {
  static constexpr WideFunction* functions[] = {wide_bits<Bits::both>, wide_bits<Bits::either>,
                                                wide_bits<Bits::differ>, wide_bits<Bits::left>,
                                                wide_bits<Bits::right>};
  emit_wide(p, functions[static_cast<size_t>(function_of(p.node()))], p.input(0), p.input(1),
            p.output_in_place(0, broadcast(p.input(0).shape, p.input(1).shape), 2));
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
