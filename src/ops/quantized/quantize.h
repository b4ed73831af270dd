// Steps and checks that the quantized operators share.
#pragma once

#include "ops/common/quantization.h"

namespace fourlane {

// Between bytes and float32, into a scratch tensor. x / scale is clamped to `bounds`.
Operand dequantized(Planning& p, const Operand& x, const QuantizationParameters& quantization);
Operand quantized(Planning& p, const Operand& x, const QuantizationParameters& quantization,
                  kernels::Clamp bounds = {});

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
