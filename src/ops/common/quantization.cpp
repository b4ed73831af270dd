#include "ops/common/quantization.h"

namespace fourlane {

kernels::Quantization QuantizationParameters::read(const StepContext& context, size_t index) const {
  const float* const given = context.at(scale);
  const auto* const zero = context.at<const uint8_t>(zero_point);
  const int32_t byte = zero != nullptr ? zero[index] : 0;
  return {given != nullptr ? given[index] : 1, is_signed && byte > 127 ? byte - 256 : byte,
          is_signed};
}

}  // namespace fourlane
