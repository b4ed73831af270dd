// Elementwise operators on float32, one after another on strips that stay in the cache.
#pragma once

#include "ops/elementwise/elementwise.h"

namespace fourlane {

// The activations that were fused into the node, from its subgraph. It may have none.
std::span<const descriptor::Stage> fused_activations(Planning& p);

// Applies the activations of an epilogue, in place, from within a product's step.
class Activations {
 public:
  Activations() = default;
  // The stages must last as long as the plan.
  explicit Activations(std::span<const descriptor::Stage> stages) : stages_(stages) {}

  bool empty() const { return stages_.empty(); }
  void apply(const StepContext& context, float* y, size_t count) const;
  void apply(const StepContext& context, float* y, size_t rows, size_t columns,
             size_t stride) const;

 private:
  std::span<const descriptor::Stage> stages_;
};

}  // namespace fourlane
