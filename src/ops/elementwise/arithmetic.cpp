// Arithmetic on two or more tensors, with broadcasting.
#include <cmath>

#include "ops/common/copy.h"
#include "ops/common/wide.h"
#include "ops/elementwise/elementwise.h"

namespace fourlane {
namespace {

using kernels::Binary;

constexpr Fault division_by_zero{ErrorCode::bad_input, "an integer is divided by zero"};

bool is_nan(Domain domain, Wide value) { return domain == Domain::real && std::isnan(value.real); }

template <Binary Function>
Fault wide_binary(Domain domain, Domain /*same*/, Wide* a, const Wide* b, size_t count) {
  const auto apply = [&](size_t i, auto function) {
    if (domain == Domain::real) {
      a[i].real = function(a[i].real, b[i].real);
    } else {
      a[i].bits = function(a[i].bits, b[i].bits);
    }
  };
  for (size_t i = 0; i < count; ++i) {
    if constexpr (Function == Binary::add) {
      apply(i, [](auto x, auto y) { return x + y; });
    } else if constexpr (Function == Binary::subtract) {
      apply(i, [](auto x, auto y) { return x - y; });
    } else if constexpr (Function == Binary::multiply) {
      apply(i, [](auto x, auto y) { return x * y; });
    } else if constexpr (Function == Binary::prelu) {
      if (is_less(domain, a[i], {})) apply(i, [](auto x, auto y) { return x * y; });
    } else if constexpr (Function == Binary::max) {
      if (is_less(domain, a[i], b[i]) || is_nan(domain, b[i])) a[i] = b[i];
    } else if constexpr (Function == Binary::min) {
      if (is_less(domain, b[i], a[i]) || is_nan(domain, b[i])) a[i] = b[i];
    } else if (domain != Domain::real && b[i].bits == 0) {
      return division_by_zero;
    } else if (domain != Domain::signed_integer) {
      apply(i, [](auto x, auto y) { return x / y; });
    } else {
      // The lowest integer over -1 would trap.
      a[i].bits = b[i].integer() == -1 ? 0 - a[i].bits : a[i].integer() / b[i].integer();
    }
  }
  return {};
}

WideFunction* wide_function(Binary function) {
  switch (function) {
    case Binary::add: return wide_binary<Binary::add>;
    case Binary::subtract: return wide_binary<Binary::subtract>;
    case Binary::multiply: return wide_binary<Binary::multiply>;
    case Binary::divide: return wide_binary<Binary::divide>;
    case Binary::max: return wide_binary<Binary::max>;
    case Binary::min: return wide_binary<Binary::min>;
    case Binary::prelu: break;
  }
  return wide_binary<Binary::prelu>;
}

// The remainder has the sign of the dividend, or else of the divisor.
template <bool FollowsDivisor>
Fault wide_remainder(Domain domain, Domain /*same*/, Wide* a, const Wide* b, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    if (domain == Domain::real) {
      const double rest = std::fmod(a[i].real, b[i].real);
      const bool crosses = FollowsDivisor && rest != 0 && (rest < 0) != (b[i].real < 0);
      a[i].real = crosses ? rest + b[i].real : rest;
    } else if (b[i].bits == 0) {
      return division_by_zero;
    } else if (domain == Domain::unsigned_integer) {
      a[i].bits %= b[i].bits;
    } else {
      const int64_t divisor = b[i].integer();
      const int64_t rest = divisor == -1 ? 0 : a[i].integer() % divisor;
      const bool crosses = FollowsDivisor && rest != 0 && (rest < 0) != (divisor < 0);
      a[i].bits = crosses ? rest + divisor : rest;
    }
  }
  return {};
}

Fault wide_power(Domain domain, Domain exponent_domain, Wide* a, const Wide* b, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    if (domain == Domain::real || exponent_domain == Domain::real ||
        is_less(exponent_domain, b[i], {})) {
      const Wide power{.real = std::pow(to_real(domain, a[i]), to_real(exponent_domain, b[i]))};
      const DataType held_as = domain == Domain::real ? DataType::float64 : DataType::int64;
      store_wide(Domain::real, &power, 1, held_as, reinterpret_cast<std::byte*>(&a[i]));
      continue;
    }
    // By squaring, since a double cannot hold every int64.
    uint64_t power = 1;
    for (uint64_t base = a[i].bits, rest = b[i].bits; rest != 0; rest >>= 1, base *= base) {
      if ((rest & 1) != 0) power *= base;
    }
    a[i].bits = power;
  }
  return {};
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

void plan_mod(Planning& p) {
  const bool follows_divisor = p.attributes().integer("fmod") == 0;
  emit_wide(p, follows_divisor ? wide_remainder<true> : wide_remainder<false>, p.input(0),
            p.input(1), broadcast_output(p));
}

void infer_pow(Inference& inference) {
  if (inference.input(1).type == DataType::boolean) {
    fail(ErrorCode::bad_type, "the exponent must be a number, but is bool");
  }
  broadcast_rank(inference);
}

void plan_pow(Planning& p) {
  const Operand& x = p.input(0);
  Operand exponent = p.input(1);
  if (is_half(exponent.type)) {
    exponent = converted(p, exponent, DataType::float32);
  } else if (x.type == DataType::float32 && exponent.is_known() && exponent.elements() == 1) {
    const double power = to_real(domain_of(exponent.type), wide_contents(p, 1));
    if (power == 2) return emit_unary(p, kernels::Unary::square, x, broadcast_output(p));
    if (power == 1) return emit_broadcast(p, x, p.output(0, broadcast(x.shape, exponent.shape)));
    if (power == 3) {
      const Operand square = p.scratch(x.type, x.shape);
      emit_unary(p, kernels::Unary::square, x, square);
      return emit_binary(p, Binary::multiply, square, x, broadcast_output(p));
    }
  }
  emit_wide(p, wide_power, x, exponent, broadcast_output(p));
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
     .plan = plan_mod,
     .traits = Trait::discontinuous,
     .layout = Layout::elementwise},
    {.name = "Pow",
     .engine = Engine::lite,
     .inputs = "base:T exponent:any",
     .outputs = "y:T",
     .types = types::numbers,
     .infer = infer_pow,
     .plan = plan_pow,
     .primitive = Primitive::elementwise,
     .layout = Layout::elementwise},
};

}  // namespace

BinaryLoops make_binary_loops(Planning& p, const Shape& a, const Shape& b, const Shape& y) {
  const LoopNest nest =
      make_nest(p, y, {broadcast_strides(a, y), broadcast_strides(b, y), strides_of(y)});
  const auto row_stride = [&](size_t k) { return static_cast<size_t>(nest.rows().strides[k]); };
  return {nest,
          {nest.rows().extent, nest.columns().extent, row_stride(0), row_stride(1), row_stride(2),
           nest.columns().strides[0] == 0, nest.columns().strides[1] == 0}};
}

void emit_binary(Planning& p, Binary function, const Operand& a, const Operand& b,
                 const Operand& y) {
  if (y.elements() == 0) return;
  // Integers stay on the CPU, which can report a division by zero.
  if (is_floating(y.type) && offload_stage(p, a, {.other = b, .binary = function}, y)) return;
  if (y.type != DataType::float32) return emit_wide(p, wide_function(function), a, b, y);
  const BinaryLoops loops = make_binary_loops(p, a.shape, b.shape, y.shape);
  const Address left = a.address;
  const Address right = b.address;
  const Address out = y.address;
  p.step([=](const StepContext& context) {
    split_nest(context, loops.nest, [&](const LoopNest& piece, const Offsets& start) {
      kernels::BinaryRows rows = loops.rows;
      rows.rows = piece.rows().extent;
      rows.columns = piece.columns().extent;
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
