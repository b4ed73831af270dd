// Steps and checks that the quantized operators share.
#pragma once

#include "ops/common/quantization.h"

namespace fourlane {

// Between bytes and float32, into a scratch tensor. x / scale is clamped to `bounds`.
Operand dequantized(Planning& p, const Operand& x, const QuantizationParameters& quantization);
Operand quantized(Planning& p, const Operand& x, const QuantizationParameters& quantization,
                  kernels::Clamp bounds = {});

// These three are for a node that has the inputs and attributes of QuantizeLinear or its inverse.
// Throws `badModel` if its constants do not fit each other.
void check_parameter_shapes(const Inference& inference);
// `given` is its scale or its zero point, input `i`, in any type. The result broadcasts to input 0.
Operand spread_parameter(Planning& p, size_t i, const Operand& given);
// Input 0 over its scale, rounded to the type of the scale unless "precision" names another. The
// result is a scratch tensor of float32 or float64.
Operand divided_by_scale(Planning& p);

// Whether all of its bits are known to be 0. An operand that is left out counts as that.
bool is_known_zero(const Operand& x);

// The shape of the scales of blocks that run along `axis`.
Shape block_shape(const Shape& shape, size_t axis, size_t block_size);

// Throws `badModel` if input `i` is a constant of another size.
void check_constant_count(const Inference& inference, size_t i, const char* name, uint64_t count,
                          bool one_will_do = false);

// Takes float32 values that have been divided by their scale. Rounds them in place, ties to even,
// adds the zero point and saturates to `type`. The zero point broadcasts, and may be absent.
Operand round_and_saturate(Planning& p, const Operand& scaled, const Operand& zero_point,
                           DataType type);

}  // namespace fourlane
