// Conversions for floats of 8 and 4 bits and integers of 4 and 2, each of which takes a byte.
#pragma once

#include <cstddef>
#include <cstdint>

namespace fourlane::kernels::portable {

// A float with a sign and subnormal values. A code is the bits of one.
struct FloatFormat {
  uint8_t sign_bit, mantissa_bits, bias;
  // The codes of the largest finite value, of what a larger one becomes, and of what NaN becomes.
  uint8_t largest, overflow, nan;
  // Without one, that code is the NaN.
  bool has_negative_zero;
};

enum class PowerRounding : uint8_t { up, down, nearest };

// Fills in the value of each of the 256 bytes.
void list_values(const FloatFormat& format, float* values);
// As that, for float8e8m0, whose values are powers of two.
void list_powers(float* values);
void look_up(const float* values, const uint8_t* from, float* to, size_t count);

// Rounds to the nearest value, with ties to even.
void encode_floats(const FloatFormat& format, const float* from, uint8_t* to, size_t count);
// What is out of range, as zero and negative values are, saturates or else becomes NaN.
void encode_powers(PowerRounding rounding, bool saturates, const float* from, uint8_t* to,
                   size_t count);
// Rounds to the nearest integer, with ties away from 0, and keeps its low byte.
void round_to_bytes(const float* from, uint8_t* to, size_t count);

// Sets the last bit of each result that is not exact. Rounding that again, to fewer bits, gives
// what rounding the float64 would.
void round_to_odd(const double* from, float* to, size_t count);

// Keeps the low `bits` of each byte, and fills the others with their sign or with zeros.
void keep_low_bits(size_t bits, bool is_signed, const uint8_t* from, uint8_t* to, size_t count);

}  // namespace fourlane::kernels::portable
