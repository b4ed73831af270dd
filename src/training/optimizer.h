// The weights that train, and what the optimizer remembers of them.
#pragma once

#include <limits>

#include "fourlane.h"
#include "kernels/kernels.h"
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

  // Starts a step of several batches. Call it before the first one runs: sums that were allocated
  // after its arena would turn that into a hole, which no longer batch could use.
  void clear_sums();
  // Adds the gradients of batch `index` to those before it, and after the last of `count` updates
  // the weights from their mean. The session's outputs are the loss, and then the gradients. If it
  // throws, the weights and the optimizer's state have not changed.
  void take_gradients(const StepContext& context, const Session& batch, size_t index, size_t count);

  // In checkpoint.cpp.
  void save(const ByteSink& sink) const;
  void restore(ByteSource& checkpoint);

 private:
  // The first is empty for SGD without momentum, and the second for any SGD.
  struct Moments {
    Tensor means, squares;
  };

  // No weight, and no first moment, has a larger magnitude than these.
  struct Bounds {
    double weight = std::numeric_limits<double>::infinity();
    double mean = std::numeric_limits<double>::infinity();

    // Those that hold after the update. They are absent unless they prove that it cannot overflow.
    std::optional<Bounds> after(const kernels::Update& update, double largest_gradient) const;
  };

  // The largest count that JavaScript's numbers can tell from the next.
  static constexpr uint64_t max_steps = (uint64_t{1} << 53) - 1;

  Bounds measure_bounds(const kernels::KernelSet& kernels) const;
  // Updates copies, and throws `notFinite` unless all of them stay finite.
  void rehearse(const kernels::KernelSet& kernels, const kernels::Update& update) const;
  // `gradients_` are the sums over this many batches.
  void update(const StepContext& context, size_t batches);

  // All that a checkpoint holds. The count of steps and the learning rate come first, as copies.
  std::vector<NamedTensor> checkpoint_tensors() const;

  Optimizer optimizer_;
  double max_gradient_norm_;
  uint64_t steps_ = 0;
  std::vector<NamedTensor> weights_;
  std::vector<Moments> moments_;
  Bounds bounds_;
  // For each weight: its gradient in the step at hand, and the memory in which several batches add
  // that up, which only such a step allocates.
  std::vector<const float*> gradients_;
  std::vector<Tensor> sums_;
};

// No parameter's name may start with this.
inline constexpr std::string_view optimizer_prefix = "__optimizer__.";

}  // namespace fourlane
