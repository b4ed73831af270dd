#include "kernels/portable/narrow.h"

#include <bit>
#include <cmath>
#include <limits>

#include "kernels/portable/vector.h"

namespace fourlane::kernels::portable {
namespace {

using Floats = Vector<float>;
using Ints = Vector<int32_t>;

// Of float32.
constexpr int32_t mantissa_bits = 23;
constexpr int32_t bias = 127;
constexpr int32_t infinity_bits = 0x7f800000;

constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

constexpr int32_t bits_of_power(int32_t exponent) { return (exponent + bias) << mantissa_bits; }

// Stores the low byte of each lane of encode(bits of four floats).
template <class Encode>
void encode_each(const float* from, uint8_t* to, size_t count, Encode encode) {
  constexpr size_t lanes = lanes_of<float>;
  for (size_t i = 0; i < count; i += lanes) {
    const bool is_whole = i + lanes <= count;
    int32_t last[lanes];
    if (!is_whole) {
      store(last, Ints{});
      std::memcpy(last, from + i, (count - i) * sizeof(float));
    }
    const auto bytes = reinterpret_cast<Vector<uint8_t>>(
        encode(load<int32_t>(is_whole ? static_cast<const void*>(from + i) : last)));
    const int32_t codes = reinterpret_cast<Ints>(
        __builtin_shufflevector(bytes, bytes, 0, 4, 8, 12, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0))[0];
    if (is_whole) {
      store(to + i, codes);
    } else {
      store(last, codes);
      std::memcpy(to + i, last, count - i);
    }
  }
}

}  // namespace

void list_values(const FloatFormat& format, float* values) {
  const int32_t implicit_bit = 1 << format.mantissa_bits;
  for (int32_t byte = 0; byte < 256; ++byte) {
    const int32_t code = byte & (format.sign_bit - 1);
    const bool is_negative = (byte & format.sign_bit) != 0;
    const int32_t exponent = code < implicit_bit ? 1 : code / implicit_bit;
    const int32_t units = code - (exponent - 1) * implicit_bit;
    float value =
        static_cast<float>(units) *
        std::bit_cast<float>(bits_of_power(exponent - format.bias - format.mantissa_bits));
    if (code > format.largest) {
      const bool is_infinite = code == format.overflow && code != format.nan;
      value = is_infinite ? std::numeric_limits<float>::infinity() : not_a_number;
    }
    if (is_negative) value = code == 0 && !format.has_negative_zero ? not_a_number : -value;
    values[byte] = value;
  }
}

void list_powers(float* values) {
  values[0] = 0x1p-127f;
  for (int32_t code = 1; code < 255; ++code)
    values[code] = std::bit_cast<float>(code << mantissa_bits);
  values[255] = not_a_number;
}

void look_up(const float* values, const uint8_t* from, float* to, size_t count) {
  for (; count >= 4; count -= 4, from += 4, to += 4)
    store(to, Floats{values[from[0]], values[from[1]], values[from[2]], values[from[3]]});
  for (size_t i = 0; i < count; ++i) to[i] = values[from[i]];
}

void encode_floats(const FloatFormat& format, const float* from, uint8_t* to, size_t count) {
  const int32_t dropped_bits = mantissa_bits - format.mantissa_bits;
  // It changes the exponent's bias, and adds just under half of the last bit that is kept.
  const int32_t offset = (1 << (dropped_bits - 1)) - 1 - bits_of_power(-format.bias);
  const int32_t least_normal = bits_of_power(1 - format.bias);
  // The last bit of this float is worth the least subnormal value, so a sum with it rounds to
  // those.
  const int32_t anchor = bits_of_power(1 - format.bias + dropped_bits);
  const int32_t largest = format.largest;
  const Ints overflow = splat<int32_t>(format.overflow);
  const Ints nan = splat<int32_t>(format.nan);
  const int32_t sign_bit = format.sign_bit;
  const int32_t least_signed = format.has_negative_zero ? 0 : 1;
  encode_each(from, to, count, [=](Ints bits) {
    const Ints magnitude = bits & INT32_MAX;
    const Ints normal = (magnitude + offset + (magnitude >> dropped_bits & 1)) >> dropped_bits;
    const Floats sum = reinterpret_cast<Floats>(magnitude) + std::bit_cast<float>(anchor);
    Ints code = magnitude < least_normal ? reinterpret_cast<Ints>(sum) - anchor : normal;
    code = code > largest ? overflow : code;
    code = magnitude > infinity_bits ? nan : code;
    return code | ((bits < 0) & (code >= least_signed) & sign_bit);
  });
}

void encode_powers(PowerRounding rounding, bool saturates, const float* from, uint8_t* to,
                   size_t count) {
  constexpr int32_t whole = 1 << mantissa_bits;
  // 2^-127 is subnormal in float32.
  constexpr int32_t least = whole / 2;
  constexpr int32_t largest = bits_of_power(127);
  const int32_t offset = rounding == PowerRounding::up     ? whole - 1
                         : rounding == PowerRounding::down ? 0
                                                           : whole / 2;
  const int32_t out_of_range = saturates ? 0 : 255;
  encode_each(from, to, count, [=](Ints bits) {
    Ints held = bits < least ? splat(least) : bits;
    held = held > largest ? splat(largest) : held;
    // With this, the fraction of a subnormal value counts from 2^-127, as that of any other does.
    const Ints spread = held < whole ? (held - least) * 2 : held;
    const Ints is_nan = (bits & INT32_MAX) > infinity_bits;
    return (spread + offset) >> mantissa_bits | ((held != bits) & out_of_range) | is_nan;
  });
}

void round_to_bytes(const float* from, uint8_t* to, size_t count) {
  encode_each(from, to, count, [](Ints bits) {
    // With a whole half, the float before 0.5 would be rounded up.
    constexpr auto almost_half = std::bit_cast<int32_t>(0.5f) - 1;
    // The low byte of a larger float is 0 too.
    const Ints held = bits & ((bits & INT32_MAX) < bits_of_power(31));
    const Floats sum =
        reinterpret_cast<Floats>(held) + reinterpret_cast<Floats>((held & INT32_MIN) | almost_half);
    return __builtin_convertvector(sum, Ints);
  });
}

void round_to_odd(const double* from, float* to, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const auto nearest = static_cast<float>(from[i]);
    const double exact = std::abs(from[i]);
    const double rounded = std::abs(nearest);
    const uint32_t towards_zero = std::bit_cast<uint32_t>(nearest) - (rounded > exact ? 1 : 0);
    to[i] = std::bit_cast<float>(towards_zero | (rounded != exact ? 1 : 0));
  }
}

void keep_low_bits(size_t bits, bool is_signed, const uint8_t* from, uint8_t* to, size_t count) {
  const auto mask = static_cast<uint8_t>((1 << bits) - 1);
  const auto sign = static_cast<uint8_t>(is_signed ? 1 << (bits - 1) : 0);
  for (; count >= vector_bytes; count -= vector_bytes, from += vector_bytes, to += vector_bytes)
    store(to, ((load<uint8_t>(from) & mask) ^ sign) - sign);
  for (size_t i = 0; i < count; ++i) to[i] = static_cast<uint8_t>(((from[i] & mask) ^ sign) - sign);
}

}  // namespace fourlane::kernels::portable
