// CausalConvWithState: a depthwise convolution along time. Its state is the last inputs of the run
// before, which stand where the padding would be.
#include <algorithm>

#include "ops/common/copy.h"
#include "ops/common/defaults.h"
#include "ops/elementwise/elementwise.h"

namespace fourlane {
namespace {

bool has_swish(const Attributes& attributes) {
  return attributes.choice("activation", "none silu swish") != 0;
}

bool is_channels_last(const Attributes& attributes) {
  const int64_t flag = attributes.integer("channels_last");
  if (flag != 0 && flag != 1) fail(ErrorCode::bad_attribute, "channels_last must be 0 or 1");
  return flag == 1;
}

void infer_causal_conv(Inference& inference) {
  const Attributes& attributes = inference.attributes();
  has_swish(attributes);
  require_default(attributes, "ndim", 1);
  require_default(attributes, "state_window");
  if (attributes.integer("dilation", 1) < 1)
    fail(ErrorCode::bad_attribute, "dilation must be positive");
  const int rank = is_channels_last(attributes) ? inference.input(0).rank : 3;
  inference.set_rank(rank, 0);
  inference.set_rank(rank, 1);
}

// The shape of the input or the state, with another length of time.
Shape with_length(const Shape& shape, size_t time_axis, size_t length) {
  return with_axis(without_axis(shape, time_axis), time_axis, length);
}

void plan_causal_conv(Planning& p) {
  enum Input : uint8_t { data, weights, bias, past };
  // Channels-last data is [batch, length, ...], where the other axes together are the channels.
  const bool is_last = is_channels_last(p.attributes());
  const Shape& given = p.input(data).shape;
  if (!is_last || given.rank() < 3) check_input_rank(p, data, "the input", 3);
  const size_t time_axis = is_last ? 1 : 2;
  const size_t batch = given[0];
  const size_t channels = is_last ? given.elements(2, given.rank()) : given[1];
  const size_t length = given[time_axis];
  const size_t taps = std::max<size_t>(p.input(weights).shape[2], 1);
  const size_t dilation = positive_attribute(p, "dilation", 1);
  const size_t state_length = byte_size(DataType::uint8, {taps - 1, dilation});
  check_input_shape(p, weights, "the weights", {channels, 1, taps});
  check_input_shape(p, bias, "the bias", {channels});
  check_input_shape(p, past, "past_state", with_length(given, time_axis, state_length));

  const auto channels_first = [&](const Operand& x) {
    return is_last ? moved_axis(p, x.view({batch, x.shape[1], channels}), 1, 2) : x;
  };
  const auto as_given = [&](const Operand& x) {
    return is_last ? moved_axis(p, x, 2, 1).view(with_length(given, time_axis, x.shape[2])) : x;
  };
  const Operand x = channels_first(p.input(data));
  const Operand earlier = p.input(past)
                              ? channels_first(p.input(past))
                              : expanded(p, zero(x.type), {batch, channels, state_length});
  const Operand history = concatenated(p, std::array{earlier, x}, 2);
  const Operand y =
      expanded(p, p.input(bias) ? along_axis(p.input(bias), 1, 3) : zero(x.type), x.shape);
  const Address in = history.address;
  const Address filters = p.input(weights).address;
  const Address out = y.address;
  p.step([=](const StepContext& context) {
    const auto convolve = [&](size_t first, size_t last, size_t /*thread*/) {
      for (size_t row = first; row < last; ++row) {
        context.kernels.weigh_rows(taps, length, context.at(filters) + row % channels * taps,
                                   context.at(in) + row * (state_length + length), dilation,
                                   context.at(out) + row * length);
      }
    };
    context.split(batch * channels, uint64_t{taps} * (length + 8), convolve);
  });
  if (has_swish(p.attributes())) emit_unary(p, kernels::Unary::swish, y, y, 1);
  p.set_output(0, as_given(y));
  p.set_output(1, as_given(sliced(p, history, 2, length, state_length)));
}

constexpr Operator operators[] = {
    {.name = "CausalConvWithState",
     .inputs = "x:T weights:T bias:T? past_state:T?",
     .outputs = "y:T? present_state:T?",
     .types = types::float32,
     .attributes = "activation:string",
     .infer = infer_causal_conv,
     .plan = plan_causal_conv},
    {.name = "com.microsoft.CausalConvWithState",
     .inputs = "x:T weights:T bias:T? past_state:T?",
     .outputs = "y:T? present_state:T?",
     .types = types::float32,
     .attributes = "activation:string channels_last:int dilation:int ndim:int state_window:int",
     .infer = infer_causal_conv,
     .plan = plan_causal_conv},
};

}  // namespace

FOURLANE_FAMILY(causal_conv_operators, operators)

}  // namespace fourlane
