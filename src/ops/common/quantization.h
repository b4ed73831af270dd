#pragma once

#include "ops/common/loop_nest.h"

namespace fourlane {

// Where a step finds the one scale and the one zero point of some bytes. Either may be absent.
struct QuantizationParameters {
  bool is_signed = false;
  Address scale, zero_point;

  QuantizationParameters() = default;
  QuantizationParameters(DataType type, const Operand& given_scale, const Operand& given_zero_point)
      : is_signed(type == DataType::int8),
        scale(given_scale.address),
        zero_point(given_zero_point.address) {}

  // `index` is for lists of scales and zero points.
  kernels::Quantization read(const StepContext& context, size_t index = 0) const;
};

}  // namespace fourlane
