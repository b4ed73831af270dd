// Elementwise operators on float32, one after another on strips that stay in the cache.
#pragma once

#include "ops/elementwise/elementwise.h"

namespace fourlane {

struct ChainStage {
  // How the other operand of a binary function lies beside the value that flows.
  enum class Other : uint8_t { none, scalar, row, whole };

  UnaryCall unary;
  kernels::Binary binary;
  Other other;
  bool other_is_first;
  Address address;
};

// What follows a product: the block of its node, if it has one. Any other operands are scalars.
class Activations {
 public:
  Activations() = default;
  explicit Activations(Planning& p);

  bool empty() const { return links_.empty(); }
  // In place.
  void apply(const StepContext& context, float* y, size_t count) const;
  void apply(const StepContext& context, float* y, size_t rows, size_t columns,
             size_t stride) const;

 private:
  std::span<const ChainStage> links_;
};

}  // namespace fourlane
