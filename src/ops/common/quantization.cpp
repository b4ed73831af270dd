#include "ops/common/quantization.h"

namespace fourlane {

kernels::Quantization QuantizationParameters::read(const StepContext& context) const {
  const float* const given = context.at(scale);
  const auto* const zero = context.at<const uint8_t>(zero_point);
  const int32_t code = zero != nullptr ? *zero : 0;
  return {given != nullptr ? *given : 1, is_signed && code > 127 ? code - 256 : code, is_signed};
}

}  // namespace fourlane
