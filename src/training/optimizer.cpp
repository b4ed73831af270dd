#include "training/optimizer.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"

namespace fourlane {
namespace {

// V8 optimizes a function only between calls, so a long array takes many calls.
constexpr size_t call_length = 4096;

void check_setting(const char* name, bool holds, const char* range) {
  if (!holds) fail(ErrorCode::bad_attribute, "{} must be {}", name, range);
}

void check_not_negative(const char* name, double value) {
  check_setting(name, value >= 0 && value < 1e30, "at least 0 and less than 1e30");
}

void check_fraction(const char* name, double value) {
  check_setting(name, value >= 0 && value < 1, "at least 0 and less than 1");
}

Tensor zeros_like(const Tensor& tensor) {
  Tensor zeros(DataType::float32, tensor.shape());
  std::ranges::fill(zeros.elements<float>(), 0.0f);
  return zeros;
}

float* part_of(const Tensor& tensor, size_t first) {
  return tensor ? tensor.elements<float>().data() + first : nullptr;
}

[[gnu::noinline]] void add_to(float* __restrict sums, const float* terms, size_t count) {
  for (size_t i = 0; i < count; ++i) sums[i] += terms[i];
}

// Infinite if an element is too large to square.
double sum_of_squares(const kernels::KernelSet& kernels, const float* x, size_t count) {
  double sum = 0;
  for (size_t first = 0; first < count; first += call_length)
    sum += full_only(kernels).sum_squares(x + first, std::min(call_length, count - first));
  return sum;
}

// A little more than the norm, so it is never 0, and covers elements too small to square.
double norm_of(double sum_of_squares) { return std::sqrt(sum_of_squares) + 1e-6; }

// `step` counts from 1.
kernels::Update update_for(const Optimizer& o, uint64_t step, double gradient_scale) {
  using Kind = Optimizer::Kind;
  const auto narrow = [](double value) { return static_cast<float>(value); };
  const double decay = o.weight_decay.value_or(o.kind == Kind::adamw ? 0.01 : 0);
  if (o.kind == Kind::sgd)
    return {narrow(o.learning_rate), narrow(gradient_scale), narrow(decay), narrow(o.momentum)};
  const auto count = static_cast<double>(step);
  return {.rate = narrow(o.learning_rate / (1 - std::pow(o.beta1, count))),
          .gradient_scale = narrow(gradient_scale),
          .decay = narrow(o.kind == Kind::adam ? decay : 0),
          .momentum = narrow(o.beta1),
          .gain = narrow(1 - o.beta1),
          .square_momentum = narrow(o.beta2),
          .square_gain = narrow(1 - o.beta2),
          .shrink = narrow(o.kind == Kind::adam ? 1 : 1 - o.learning_rate * decay),
          .root_scale = narrow(1 / std::sqrt(1 - std::pow(o.beta2, count))),
          .epsilon = narrow(o.epsilon)};
}

}  // namespace

TrainedWeights::TrainedWeights(const Optimizer& optimizer, double max_gradient_norm)
    : optimizer_(optimizer), max_gradient_norm_(max_gradient_norm) {
  set_learning_rate(optimizer.learning_rate);
  check_not_negative("the weight decay", optimizer.weight_decay.value_or(0));
  check_fraction("the momentum", optimizer.momentum);
  check_fraction("beta1", optimizer.beta1);
  check_fraction("beta2", optimizer.beta2);
  check_setting("epsilon", optimizer.epsilon >= 1e-16 && optimizer.epsilon < 1e30,
                "at least 1e-16 and less than 1e30");
  check_setting("the largest norm of the gradients", max_gradient_norm > 0, "positive");
}

const Tensor& TrainedWeights::add(const std::string& name, const Tensor& initial) {
  if (name.starts_with(optimizer_prefix) || name == "__metadata__")
    fail(ErrorCode::bad_input, "the name {} is reserved for checkpoints", Quoted{name});
  const bool is_adam = optimizer_.kind != Optimizer::Kind::sgd;
  moments_.push_back({is_adam || optimizer_.momentum > 0 ? zeros_like(initial) : Tensor(),
                      is_adam ? zeros_like(initial) : Tensor()});
  gradients_.emplace_back();
  sums_.emplace_back();
  weights_.push_back({name, Tensor(initial.view())});
  return weights_.back().tensor;
}

void TrainedWeights::set_learning_rate(double rate) {
  check_not_negative("the learning rate", rate);
  optimizer_.learning_rate = rate;
}

// It follows the formulas of kernels::Update.
std::optional<TrainedWeights::Bounds> TrainedWeights::Bounds::after(const kernels::Update& update,
                                                                    double largest_gradient) const {
  constexpr double safe_to_square = 1e18;
  constexpr double rounding = 1.001;
  const double gradient = largest_gradient * update.gradient_scale + weight * update.decay;
  const double next_mean = (mean * update.momentum + gradient * update.gain) * rounding;
  // Only Adam has an epsilon, and it divides by no less.
  const double change = update.epsilon > 0 ? next_mean / update.epsilon : next_mean;
  const double next_weight = (weight * std::abs(update.shrink) + change * update.rate) * rounding;
  if (gradient < safe_to_square && next_mean < safe_to_square && next_weight < safe_to_square)
    return Bounds{next_weight, next_mean};
  return std::nullopt;
}

TrainedWeights::Bounds TrainedWeights::measure_bounds(const kernels::KernelSet& kernels) const {
  double weights = 0;
  double means = 0;
  for (size_t i = 0; i < weights_.size(); ++i) {
    const size_t count = weights_[i].tensor.shape().elements();
    weights += sum_of_squares(kernels, part_of(weights_[i].tensor, 0), count);
    if (moments_[i].means) means += sum_of_squares(kernels, part_of(moments_[i].means, 0), count);
  }
  return {norm_of(weights), norm_of(means)};
}

void TrainedWeights::rehearse(const kernels::KernelSet& kernels,
                              const kernels::Update& update) const {
  constexpr size_t part_length = 512;
  float copies[3][part_length];
  for (size_t i = 0; i < weights_.size(); ++i) {
    const Tensor* const originals[] = {&weights_[i].tensor, &moments_[i].means,
                                       &moments_[i].squares};
    const size_t count = weights_[i].tensor.shape().elements();
    for (size_t first = 0; first < count; first += part_length) {
      const size_t length = std::min(part_length, count - first);
      float* parts[3] = {};
      for (size_t k = 0; k < 3 && *originals[k]; ++k) {
        parts[k] = copies[k];
        std::copy_n(part_of(*originals[k], first), length, parts[k]);
      }
      full_only(kernels).update(update, length, gradients_[i] + first, parts[0], parts[1],
                                parts[2]);
      for (size_t k = 0; k < 3 && parts[k] != nullptr; ++k) {
        if (std::all_of(parts[k], parts[k] + length, [](float x) { return std::isfinite(x); }))
          continue;
        fail(ErrorCode::not_finite, "{}{} would become infinite or NaN. The step was not taken",
             k == 0 ? "the weight " : "the optimizer's state for ", Quoted{weights_[i].name});
      }
    }
  }
}

void TrainedWeights::clear_sums() {
  for (size_t i = 0; i < weights_.size(); ++i) {
    if (!sums_[i]) sums_[i] = Tensor(DataType::float32, weights_[i].tensor.shape());
    std::ranges::fill(sums_[i].elements<float>(), 0.0f);
  }
}

void TrainedWeights::take_gradients(const StepContext& context, const Session& batch, size_t index,
                                    size_t count) {
  for (size_t i = 0; i < weights_.size(); ++i) {
    const auto& [name, tensor] = weights_[i];
    const TensorView gradient = batch.output(i + 1);
    if (gradient.shape != tensor.shape())
      fail(ErrorCode::bad_shape, "the gradient of {} has shape {}", Quoted{name}, gradient.shape);
    const float* const terms = gradients_[i] = static_cast<const float*>(gradient.data);
    if (count == 1) continue;
    float* const sums = part_of(sums_[i], 0);
    const size_t length = tensor.shape().elements();
    for (size_t at = 0; at < length; at += call_length)
      add_to(sums + at, terms + at, std::min(call_length, length - at));
    gradients_[i] = sums;
  }
  if (index + 1 == count) update(context, count);
}

void TrainedWeights::update(const StepContext& context, size_t batches) {
  if (steps_ == max_steps) fail(ErrorCode::limit, "a trainer takes at most {} steps", max_steps);
  double squares = 0;
  for (size_t i = 0; i < weights_.size(); ++i) {
    const auto& [name, tensor] = weights_[i];
    squares += sum_of_squares(context.kernels, gradients_[i], tensor.shape().elements());
    if (!std::isfinite(squares)) {
      fail(ErrorCode::not_finite,
           "the gradient of {} is NaN, or too large to square. The step was not taken",
           Quoted{name});
    }
  }
  const double norm = norm_of(squares);
  const kernels::Update update =
      update_for(optimizer_, steps_ + 1,
                 std::min(1.0 / static_cast<double>(batches), max_gradient_norm_ / norm));
  // The update is in place, so it must be known to succeed. Each way to know is slower than the
  // last, and nearly every step needs only the first, which reads no weight.
  std::optional<Bounds> bounds = bounds_.after(update, norm);
  if (!bounds) bounds = measure_bounds(context.kernels).after(update, norm);
  if (!bounds) rehearse(context.kernels, update);
  bounds_ = bounds.value_or(Bounds());
  ++steps_;
  for (size_t i = 0; i < weights_.size(); ++i) {
    const Tensor& tensor = weights_[i].tensor;
    const float* const gradient = gradients_[i];
    const size_t count = tensor.shape().elements();
    context.split((count + call_length - 1) / call_length, 4 * call_length,
                  [&](size_t first, size_t last, size_t /*thread*/) {
                    for (size_t at = first * call_length; at < last * call_length;
                         at += call_length) {
                      full_only(context.kernels)
                          .update(update, std::min(call_length, count - at), gradient + at,
                                  part_of(tensor, at), part_of(moments_[i].means, at),
                                  part_of(moments_[i].squares, at));
                    }
                  });
  }
}

}  // namespace fourlane
