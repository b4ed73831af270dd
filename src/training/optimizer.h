// The weights that train, and what the optimizer remembers of them.
#pragma once

#include "fourlane.h"
#include "plan/step.h"

namespace fourlane {

class TrainedWeights {
 public:
  // Throws `badAttribute` for a setting that is out of range.
  TrainedWeights(const Optimizer& optimizer, double max_gradient_norm);

  // Copies the elements, and returns the copy.
  const Tensor& add(const std::string& name, const Tensor& initial);
  std::span<const NamedTensor> weights() const { return weights_; }

  uint64_t steps() const { return steps_; }
  double learning_rate() const { return optimizer_.learning_rate; }
  void set_learning_rate(double rate);

  // The session's outputs are the loss, and then the gradients. If it throws, nothing has changed.
  void update(const StepContext& context, const Session& gradients);

  // In checkpoint.cpp.
  void save(const ByteSink& sink) const;
  void restore(ByteSource& checkpoint);

 private:
  // The first is empty for SGD without momentum, and the second for any SGD.
  struct Moments {
    Tensor means, squares;
  };

  // All that a checkpoint holds. The count of steps and the learning rate come first, as copies.
  std::vector<NamedTensor> checkpoint_tensors() const;

  Optimizer optimizer_;
  double max_gradient_norm_;
  uint64_t steps_ = 0;
  std::vector<NamedTensor> weights_;
  std::vector<Moments> moments_;
};

// No parameter's name may start with this.
inline constexpr std::string_view optimizer_prefix = "__optimizer__.";

}  // namespace fourlane
