// Plain code for any type. Elements are widened to 64 bits, a run at a time, so that one loop for
// each domain serves every type in it.
#pragma once

#include "ops/common/loop_nest.h"

namespace fourlane {

enum class Domain : uint8_t { signed_integer, unsigned_integer, real };

// bool counts as unsigned.
Domain domain_of(DataType type);

// Integers of either sign are held in two's complement, so sums and products wrap.
union Wide {
  uint64_t bits;
  double real;

  int64_t integer() const { return static_cast<int64_t>(bits); }
};

inline constexpr size_t wide_run = 128;

// Neither of these takes half floats. `stride` counts elements.
void load_wide(DataType type, const std::byte* from, ptrdiff_t stride, size_t count, Wide* to);
// Integers wrap. A real is cut towards 0 and saturates, and NaN becomes 0.
void store_wide(Domain domain, const Wide* from, size_t count, DataType type, std::byte* to);

// Element `index` of input `i`, which then decides the plan: see Planning::contents().
Wide wide_contents(Planning& p, size_t i, size_t index = 0);
// Throws `badShape` unless input `i` has one element.
void check_scalar(const Planning& p, size_t i, const char* what);

// The one element of input `i`, of any number type, cut to a whole number. It decides the plan.
int64_t scalar_integer(Planning& p, size_t i, const char* what, int64_t fallback = 0);
// A known scalar of `type`, which is no half float.
Operand scalar(Planning& p, double value, DataType type);

// Calls body(Real{}) with float, or with double for float64.
template <class Body>
void by_real(DataType type, Body body) {
  if (type == DataType::float64) return body(double{});
  body(float{});
}

double to_real(Domain domain, Wide value);
bool is_less(Domain domain, Wide a, Wide b);

// Integers of up to 8 bits, with the first of a byte in its low bits.
struct PackedIntegers {
  Address address;
  size_t bits;
  bool is_signed;

  explicit PackedIntegers(const Operand& x)
      : address(x.address), bits(is_nibble(x.type) ? 4 : 8), is_signed(is_signed_integer(x.type)) {}

  int32_t at(const StepContext& context, size_t i) const {
    const uint64_t first = uint64_t{i} * bits;
    const int32_t value = context.at<uint8_t>(address)[first / 8] >> first % 8 & ((1 << bits) - 1);
    return is_signed && value >> (bits - 1) != 0 ? value - (1 << bits) : value;
  }
};

using Pointwise = descriptor::Pointwise::Function;

// As Planning::offload(), for y = function(a, b, c).
bool offload_pointwise(Planning& p, Pointwise function, const Operand& y, const Operand& a,
                       const Operand& b = {}, const Operand& c = {});

// y = condition ? yes : no, with broadcasting. `y` may be any of them that has its size and width.
void emit_where(Planning& p, const Operand& condition, const Operand& yes, const Operand& no,
                const Operand& y);

// `x` as another type: a scratch tensor, or `x` itself.
Operand converted(Planning& p, const Operand& x, DataType type);

}  // namespace fourlane
