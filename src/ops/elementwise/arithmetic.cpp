// Arithmetic on two or more tensors, with broadcasting.
#include <cmath>
#include <cstring>

#include "ops/common/copy.h"
#include "ops/common/map.h"
#include "ops/common/wide.h"
#include "ops/elementwise/elementwise.h"

namespace fourlane {
namespace {

using element_loops::Division;
using kernels::Binary;
using kernels::Unary;

// The float32 kernel reads broadcasts in place, but pays for each row. Below this, laying an
// operand out in full costs less.
constexpr size_t least_kernel_row = 32;

// Holds every value of an integer type.
DataType widest_integer(DataType type) { return type == DataType::uint64 ? type : DataType::int64; }

void emit_divisor_check(Planning& p, const Operand& divisors) {
  const Operand is_zero = p.scratch(DataType::boolean, divisors.shape);
  emit_map(p, {element_loops::compare(kernels::Comparison::equal, loop_type(divisors.type))},
           is_zero, divisors, zero(divisors.type));
  const Address flags = is_zero.address;
  const size_t count = is_zero.elements();
  p.step({.reads = flags}, [=](const StepContext& context) {
    if (std::memchr(context.at<std::byte>(flags), 1, count) == nullptr) return Fault{};
    return Fault{ErrorCode::bad_input, "an integer is divided by zero"};
  });
}

void emit_integer_division(Planning& p, Division result, const Operand& a, const Operand& b,
                           const Operand& y) {
  const DataType type = widest_integer(y.type);
  emit_divisor_check(p, b);
  emit_map(p, computed_in(type, element_loops::integer_division(result, loop_type(type))), y, a, b);
}

Operand broadcast_output(Planning& p) {
  Shape shape = p.input(0).shape;
  for (size_t i = 1; i < p.input_count(); ++i) shape = broadcast(shape, p.input(i).shape);
  return p.output_in_place(0, shape, 2);
}

void plan_binary(Planning& p) {
  if (p.input_count() == 1) return p.set_output(0, p.input(0));
  const auto function = p.variant<Binary>();
  if (function == Binary::prelu)
    check_broadcasts_to(p.input(1).shape, p.input(0).shape, "the slope");
  const Operand y = broadcast_output(p);
  // A kernel needs one of its inputs to run along the output, which the first two may not do.
  Operand first = p.input(0);
  if (p.input_count() > 2 && broadcast(first.shape, p.input(1).shape).elements() != y.elements()) {
    emit_broadcast(p, first, y);
    first = y;
  }
  for (size_t i = 1; i < p.input_count(); ++i) {
    emit_binary(p, function, i == 1 ? first : y, p.input(i), y);
  }
}

Division division_of_mod(const Planning& p) {
  return p.attributes().integer("fmod") == 0 ? Division::modulus : Division::remainder;
}

void plan_integer_mod(Planning& p) {
  emit_integer_division(p, division_of_mod(p), p.input(0), p.input(1), broadcast_output(p));
}

void plan_real_mod(Planning& p) {
  emit_map(p, computed_in(DataType::float64, element_loops::real_remainder(division_of_mod(p))),
           broadcast_output(p), p.input(0), p.input(1));
}

void infer_pow(Inference& inference) {
  if (inference.input(1).type == DataType::boolean) {
    fail(ErrorCode::bad_type, "the exponent must be a number, but is bool");
  }
  broadcast_rank(inference);
}

// Plans the powers that plain arithmetic in the type of the base gives, and returns false for any
// other.
bool plan_simple_power(Planning& p, double exponent) {
  const Operand& x = p.input(0);
  const bool is_real = is_floating(x.type);
  // An integer wraps only under an integer exponent.
  if (!is_real && is_floating(p.input(1).type)) return false;
  if (exponent == 1) {
    emit_broadcast(p, x, p.output(0, broadcast(x.shape, p.input(1).shape)));
  } else if (is_real && (exponent == 2 || exponent == -1)) {
    emit_unary(p, exponent == 2 ? Unary::square : Unary::reciprocal, x, broadcast_output(p));
  } else if (exponent == 2) {
    emit_binary(p, Binary::multiply, x, x, broadcast_output(p));
  } else if (exponent == 3) {
    const Operand square = combined(p, Binary::multiply, x, x);
    emit_binary(p, Binary::multiply, square, x, broadcast_output(p));
  } else {
    return false;
  }
  return true;
}

// In float64, more products would add up their errors, or overflow before a reciprocal. Neither
// shows in a float32.
bool suits_products(double exponent, DataType type) {
  const bool is_small =
      type == DataType::float32 ? std::fabs(exponent) <= 8 : exponent >= -1 && exponent <= 4;
  return is_small && std::floor(2 * exponent) == 2 * exponent;
}

// Plans a power by `general`, which is computed in `type`, unless its exponent allows a faster way.
void plan_power(Planning& p, DataType type, element_loops::ElementLoop* general) {
  const Operand& x = p.input(0);
  const Operand& exponent = p.input(1);
  Mapping mapping = computed_in(type, general);
  if (exponent.is_known() && exponent.elements() == 1) {
    const double value = to_real(domain_of(exponent.type), wide_contents(p, 1));
    if (plan_simple_power(p, value)) return;
    if (is_floating(type) && suits_products(value, x.type))
      mapping.loop = element_loops::power_by_products;
  }
  if (is_floating(type) && !is_floating(x.type)) {
    // The power saturates as an int64, and wraps from there.
    const Operand powers = p.scratch(DataType::int64, broadcast(x.shape, exponent.shape));
    emit_map(p, mapping, powers, x, exponent);
    return p.set_output(0, converted(p, powers, x.type));
  }
  emit_map(p, mapping, broadcast_output(p), x, exponent);
}

void plan_float32_pow(Planning& p) { plan_power(p, DataType::float64, element_loops::float_power); }

void plan_other_pow(Planning& p) {
  const DataType base = p.input(0).type;
  const DataType exponent = p.input(1).type;
  if (is_floating(base) || is_floating(exponent))
    return plan_power(p, DataType::float64, element_loops::double_power);
  plan_power(p, DataType::int64,
             element_loops::integer_power(is_signed_integer(base), is_signed_integer(exponent)));
}

constexpr Operator arithmetic(const char* name, Binary function, Signature inputs, Trait traits,
                              const char* quantized_form = nullptr) {
  return {.name = name,
          .engine = Engine::lite,
          .inputs = inputs,
          .outputs = "y:T",
          .types = types::numbers,
          .infer = broadcast_rank,
          .plan = plan_binary,
          .variant = variant_of(function),
          .primitive = Primitive::elementwise,
          .traits = traits,
          .layout = Layout::elementwise,
          .quantized_form = quantized_form};
}

constexpr Operator operators[] = {
    arithmetic("Add", Binary::add, "a:T b:T", Trait::binary | Trait::commutative,
               "fourlane.QuantizedBinary"),
    arithmetic("Sub", Binary::subtract, "a:T b:T", Trait::binary, "fourlane.QuantizedBinary"),
    arithmetic("Mul", Binary::multiply, "a:T b:T", Trait::binary | Trait::commutative,
               "fourlane.QuantizedBinary"),
    arithmetic("Div", Binary::divide, "a:T b:T", Trait::binary),
    // Only its slope broadcasts, which a fused chain would not check.
    arithmetic("PRelu", Binary::prelu, "x:T slope:T", Trait::none),
    arithmetic("Sum", Binary::add, "terms:T...", Trait::binary),
    arithmetic("Max", Binary::max, "terms:T...", Trait::binary),
    arithmetic("Min", Binary::min, "terms:T...", Trait::binary),
    {.name = "Mod",
     .engine = Engine::lite,
     .inputs = "a:T b:T",
     .outputs = "y:T",
     .types = types::numbers,
     .attributes = "fmod:int",
     .infer = broadcast_rank,
     .plan = plan_integer_mod,
     .only_full = {.types = types::reals, .plan = plan_real_mod},
     .traits = Trait::discontinuous,
     .layout = Layout::elementwise},
    {.name = "Pow",
     .engine = Engine::lite,
     .inputs = "base:T exponent:any",
     .outputs = "y:T",
     .types = types::numbers,
     .infer = infer_pow,
     .plan = plan_float32_pow,
     .only_full = {.types = types::numbers & ~types::float32, .plan = plan_other_pow},
     .primitive = Primitive::elementwise,
     .layout = Layout::elementwise},
};

}  // namespace

void emit_binary(Planning& p, Binary function, const Operand& a, const Operand& b,
                 const Operand& y) {
  if (y.elements() == 0) return;
  // Integers stay on the CPU, which can report a division by zero.
  if (is_floating(y.type) && offload_stage(p, a, {.other = b, .binary = function}, y)) return;
  if (function == Binary::divide && !is_floating(y.type))
    return emit_integer_division(p, Division::quotient, a, b, y);
  const Mapping mapping{element_loops::binary(function, loop_type(y.type))};
  if (y.type != DataType::float32) return emit_map(p, mapping, y, a, b);
  const LoopNest nest = make_nest(p, y.shape,
                                  {broadcast_strides(a.shape, y.shape),
                                   broadcast_strides(b.shape, y.shape), strides_of(y.shape)});
  if (nest.columns().extent < least_kernel_row && y.elements() >= 8 * least_kernel_row)
    return emit_map(p, mapping, y, a, b);
  const Address left = a.address;
  const Address right = b.address;
  const Address out = y.address;
  p.step([=](const StepContext& context) {
    split_nest(context, nest, [&](const LoopNest& piece, const Offsets& start) {
      const auto row_stride = [&](size_t k) {
        return static_cast<size_t>(piece.rows().strides[k]);
      };
      const kernels::BinaryRows rows{.rows = piece.rows().extent,
                                     .columns = piece.columns().extent,
                                     .a_row_stride = row_stride(0),
                                     .b_row_stride = row_stride(1),
                                     .y_row_stride = row_stride(2),
                                     .a_repeats = piece.columns().strides[0] == 0,
                                     .b_repeats = piece.columns().strides[1] == 0};
      for_each_matrix(piece, [&](const Offsets& at) {
        context.kernels.binary(function, rows, context.at(left) + start[0] + at[0],
                               context.at(right) + start[1] + at[1],
                               context.at(out) + start[2] + at[2]);
      });
    });
  });
}

Operand combined(Planning& p, Binary function, const Operand& a, const Operand& b) {
  const Operand y = p.scratch(a.type, broadcast(a.shape, b.shape));
  emit_binary(p, function, a, b, y);
  return y;
}

FOURLANE_FAMILY(arithmetic_operators, operators)

}  // namespace fourlane
