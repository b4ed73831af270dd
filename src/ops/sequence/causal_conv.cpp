// CausalConvWithState: a depthwise convolution along time. Its state is the last inputs of the run
// before, which stand where the padding would be.
#include <algorithm>

#include "ops/common/copy.h"
#include "ops/elementwise/elementwise.h"

namespace fourlane {
namespace {

bool has_swish(const Attributes& attributes) {
  return attributes.choice("activation", "none silu swish") != 0;
}

void infer_causal_conv(Inference& inference) {
  has_swish(inference.attributes());
  inference.set_rank(3, 0);
  inference.set_rank(3, 1);
}

void plan_causal_conv(Planning& p) {
  enum Input : uint8_t { data, weights, bias, past };
  check_input_rank(p, data, "the input", 3);
  const Operand& x = p.input(data);
  const size_t channels = x.shape[1];
  const size_t length = x.shape[2];
  const size_t taps = std::max<size_t>(p.input(weights).shape[2], 1);
  const Shape state{x.shape[0], channels, taps - 1};
  check_input_shape(p, weights, "the weights", {channels, 1, taps});
  check_input_shape(p, bias, "the bias", {channels});
  check_input_shape(p, past, "past_state", state);
  const Operand earlier = p.input(past) ? p.input(past) : expanded(p, zero(x.type), state);
  const Operand history = concatenated(p, std::array{earlier, x}, 2);
  const Operand y =
      expanded(p, p.input(bias) ? along_axis(p.input(bias), 1, 3) : zero(x.type), x.shape);
  const size_t rows = x.shape[0] * channels;
  const Address in = history.address;
  const Address filters = p.input(weights).address;
  const Address out = y.address;
  p.step([=](const StepContext& context) {
    for (size_t row = 0; row < rows; ++row) {
      for (size_t tap = 0; tap < taps; ++tap) {
        const float weight = context.at(filters)[row % channels * taps + tap];
        const float* const from = context.at(in) + row * (length + taps - 1) + tap;
        for (size_t i = 0; i < length; ++i) context.at(out)[row * length + i] += weight * from[i];
      }
    }
  });
  if (has_swish(p.attributes())) {
    const Operand gate = p.scratch(y.type, y.shape);
    emit_unary(p, kernels::Unary::sigmoid, y, gate);
    emit_binary(p, kernels::Binary::multiply, y, gate, y);
  }
  p.set_output(0, y);
  p.set_output(1, sliced(p, history, 2, length, taps - 1));
}

constexpr Operator operators[] = {
    {.name = "CausalConvWithState",
     .inputs = "x:T weights:T bias:T? past_state:T?",
     .outputs = "y:T? present_state:T?",
     .types = types::float32,
     .attributes = "activation:string",
     .infer = infer_causal_conv,
     .plan = plan_causal_conv},
};

}  // namespace

FOURLANE_FAMILY(causal_conv_operators, operators)

}  // namespace fourlane
