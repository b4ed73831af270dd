// Elementwise loops over dense arrays. They know nothing of broadcasting or of tails, which one
// driver handles for all of them (src/ops/common/map.h), so that each is only a few instructions.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/primitives.h"

namespace fourlane::kernels::portable::element_loops {

// The numbers are those of ONNX. A bool is a uint8.
enum class Type : uint8_t {
  float32 = 1,
  uint8,
  int8,
  uint16,
  int16,
  int32,
  int64,
  float64 = 11,
  uint32,
  uint64,
};

// A loop may read and write as far as the next multiple of this many elements.
inline constexpr size_t block = 16;

// y[i] = f(a[i], b[i], c[i]), for as many operands as f has. y may be an operand of its own width.
using ElementLoop = void(const std::byte* a, const std::byte* b, const std::byte* c, std::byte* y,
                         size_t count);

// Arithmetic. Integers wrap, and a maximum or minimum with NaN is NaN.

// Only floats are divided here.
ElementLoop* binary(Binary function, Type type);
// min(max(a, b), c)
ElementLoop* clamp(Type type);
// The same for a float, but where `a` is NaN it gives `b`.
ElementLoop* clamp_lowering_nan(Type type);
// abs, negate or sign.
ElementLoop* integer_unary(Unary function, Type type);
// For the functions that round at most once, from abs to reciprocal. Null for the others.
ElementLoop* simple_float64_unary(Unary function);

// A remainder has the sign of the dividend, and a modulus that of the divisor.
enum class Division : uint8_t { quotient, remainder, modulus };
// For int64 or uint64, where a divisor of 0 gives an unspecified result.
ElementLoop* integer_division(Division result, Type type);
// The remainder or the modulus of float64.
ElementLoop* real_remainder(Division result);

// Logic

// Gives bytes of 0 or 1.
ElementLoop* compare(Comparison comparison, Type type);
// a ? b : c, where `a` has bytes and the others have elements of `width` bytes.
ElementLoop* where(size_t width);

enum class Bits : uint8_t { both, either, differ, left, right };
// A shift by the width or more gives 0. With `is_uniform`, all of `b` must be alike.
ElementLoop* bitwise(Bits function, size_t width, bool is_uniform);

// Conversions

// Null unless one loop does it. Every type has a way to any other through int32, but for uint32 to
// a float, through int64, and float32 to uint32 or uint64, through float64. Integers wrap. A float
// is cut towards 0 and saturates, and NaN becomes 0.
ElementLoop* cast(Type from, Type to);
// From float64 to a float32 that then rounds to the same half float as the float64 would.
ElementLoop round_to_odd;

// These two convert vectors of float16 until they meet a subnormal one, an infinity or a NaN, or
// until too few are left. They return how many they have done.
size_t widen_ordinary_halves(const uint16_t* from, float* to, size_t count);
size_t narrow_ordinary_halves(const float* from, uint16_t* to, size_t count);

// Powers

// Of float64, but only so close that the result rounds to within 0.51 ULP of a float32.
ElementLoop float_power;
// Of float64, within 1.5 ULP. A whole power under 2^53 is exact.
ElementLoop double_power;
// Of float64, by products and a square root. All exponents are one small multiple of 1/2.
ElementLoop power_by_products;
// Of 64-bit integers. A negative exponent gives what the real power would be cast to.
ElementLoop* integer_power(bool base_is_signed, bool exponent_is_signed);

// Elementary functions of float64, each within 4 ULP

// NOLINTBEGIN(bugprone-dynamic-static-initializers): each is the address of a function.
extern ElementLoop *const exp, *const expm1, *const log, *const sigmoid;
extern ElementLoop *const sin, *const cos, *const tan;
extern ElementLoop *const asin, *const acos, *const atan, *const atan2;
extern ElementLoop *const sinh, *const cosh, *const tanh;
extern ElementLoop *const asinh, *const acosh, *const atanh;
// NOLINTEND(bugprone-dynamic-static-initializers)

// Within 0.51 ULP. This is no ElementLoop: it touches only `count` elements. y may be x.
void float_sine(bool is_cosine, const float* x, float* y, size_t count);

// Broadcasting. Either may write up to 15 bytes past its result.

// Writes each of `count` elements `times` times in a row.
void repeat_elements(const std::byte* from, size_t width, size_t count, size_t times,
                     std::byte* to);
// Writes a run of bytes `times` times. It writes nothing past a single copy.
void repeat_run(const std::byte* from, size_t bytes, size_t times, std::byte* to);

}  // namespace fourlane::kernels::portable::element_loops
