// CausalConvWithState: a depthwise convolution along time. Its state is the last inputs of the run
// before, which stand where the padding would be.
#include <algorithm>

#include "ops/common/copy.h"
#include "ops/elementwise/elementwise.h"
#include "ops/sequence/state_window.h"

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
  const int64_t axes = attributes.integer("ndim", 1);
  if (axes < 1 || axes > (is_channels_last(attributes) ? 1 : 3))
    fail(ErrorCode::bad_attribute, "ndim must be from 1 to 3, and 1 with channels_last");
  if (attributes.integer("dilation", 1) < 1)
    fail(ErrorCode::bad_attribute, "dilation must be positive");
  const int rank =
      is_channels_last(attributes) ? inference.input(0).rank : static_cast<int>(axes) + 2;
  inference.set_rank(rank, 0);
  inference.set_rank(rank != unknown_rank && state_window_of(attributes) != 0 ? rank + 1 : rank, 1);
}

// The shape of the input or the state, with another length of time.
Shape with_length(const Shape& shape, size_t time_axis, size_t length) {
  return with_axis(without_axis(shape, time_axis), time_axis, length);
}

// Each row of the result runs along time. With an `ndim` above 1, a channel has a grid of them.
struct Convolve {
  // [batch, channels, depth, height, length] for the result and for the padded input, and
  // [channels, 1, depth, height, length] for the filters.
  Shape y, x, taps;
  size_t dilation;
  Address in, filters, out;

  // `channel` counts through the batch too.
  void convolve_channel(const StepContext& context, size_t channel) const {
    const float* filter = context.at(filters) + channel % y[1] * taps[2] * taps[3] * taps[4];
    for (size_t i = 0; i < taps[2]; ++i) {
      for (size_t k = 0; k < taps[3]; ++k, filter += taps[4]) {
        for (size_t depth = 0; depth < y[2]; ++depth) {
          const float* from = context.at(in) + ((channel * x[2] + depth + i) * x[3] + k) * x[4];
          float* to = context.at(out) + (channel * y[2] + depth) * y[3] * y[4];
          for (size_t row = 0; row < y[3]; ++row, from += x[4], to += y[4])
            context.kernels.weigh_rows(taps[4], y[4], filter, from, dilation, to);
        }
      }
    }
  }

  void operator()(const StepContext& context) const {
    context.split(y[0] * y[1], uint64_t{taps.elements(2, 5)} * (y.elements(2, 5) + 8),
                  [&](size_t first, size_t last, size_t /*thread*/) {
                    for (size_t channel = first; channel < last; ++channel)
                      convolve_channel(context, channel);
                  });
  }
};

Shape with_five_axes(Shape shape) {
  while (shape.rank() < 5) shape = with_axis(shape, 2, 1);
  return shape;
}

void plan_causal_conv(Planning& p) {
  enum Input : uint8_t { data, weights, bias, past };
  // Channels-last data is [batch, length, ...], where the other axes together are the channels.
  const bool is_last = is_channels_last(p.attributes());
  const size_t rank = positive_attribute(p, "ndim", 1) + 2;
  const Shape& given = p.input(data).shape;
  if (!is_last || given.rank() < 3) check_input_rank(p, data, "the input", rank);
  check_input_rank(p, weights, "the weights", rank);
  const size_t time_axis = is_last ? 1 : rank - 1;
  const size_t batch = given[0];
  const size_t channels = is_last ? given.elements(2, given.rank()) : given[1];
  const size_t length = given[time_axis];
  Shape taps{channels, 1};
  for (const size_t size : p.input(weights).shape.part(2, rank))
    taps.push_back(std::max<size_t>(size, 1));
  const size_t dilation = positive_attribute(p, "dilation", 1);
  const size_t state_length = byte_size(DataType::uint8, {taps.back() - 1, dilation});
  const size_t window = state_window_of(p.attributes());
  const Shape state = with_length(given, time_axis, state_length);
  check_input_shape(p, weights, "the weights", taps);
  check_input_shape(p, bias, "the bias", {channels});
  check_input_shape(p, past, "past_state", in_window(state, window));

  const auto channels_first = [&](const Operand& x) {
    return is_last ? moved_axis(p, x.view({batch, x.shape[1], channels}), 1, 2) : x;
  };
  const auto as_given = [&](const Operand& x) {
    return is_last ? moved_axis(p, x, 2, 1).view(with_length(given, time_axis, x.shape[2])) : x;
  };
  const Operand x = channels_first(p.input(data));
  const Operand earlier = channels_first(p.input(past) ? last_slot(p.input(past), window)
                                                       : expanded(p, zero(x.type), state));
  const Operand history = concatenated(p, std::array{earlier, x}, rank - 1);
  // The other axes keep their sizes, with the odd place of padding at the end.
  Shape before{0, 0, 0, 0, 0};
  Shape after = before;
  for (size_t axis = 2; axis + 1 < rank; ++axis) {
    before[axis] = (taps[axis] - 1) / 2;
    after[axis] = taps[axis] / 2;
  }
  const Operand in = padded(p, history, before, after, zero(x.type));
  const Operand y =
      expanded(p, p.input(bias) ? along_axis(p.input(bias), 1, rank) : zero(x.type), x.shape);
  p.step(Convolve{.y = with_five_axes(y.shape),
                  .x = with_five_axes(in.shape),
                  .taps = with_five_axes(taps),
                  .dilation = dilation,
                  .in = in.address,
                  .filters = p.input(weights).address,
                  .out = y.address});
  if (has_swish(p.attributes())) emit_unary(p, kernels::Unary::swish, y, y, 1);
  p.set_output(0, as_given(y));

  const auto state_after = [&](size_t tokens) {
    return as_given(sliced(p, history, rank - 1, tokens, state_length));
  };
  if (window == 0) return p.set_output(1, state_after(length));
  const Operand slots = expanded(p, zero(x.type), in_window(state, window));
  for (size_t later = 0; later < std::clamp<size_t>(length, 1, window); ++later)
    emit_broadcast(p, state_after(length - later), last_slot(slots, window - later));
  p.set_output(1, slots);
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
