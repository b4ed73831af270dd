#pragma once

#include <mutex>

#include "plan/planning.h"

namespace fourlane {

// Whether a DequantizeLinear of constant weights runs, or is left for the rewrites to find.
enum class QuantizedWeights : uint8_t { expand, keep };

// The folded constants of several models, such as those of one builder, so that equal ones share
// their memory. It keeps none of them alive.
class SharedConstants {
 public:
  // Gives `constant` the buffer of an earlier one with the same bytes, or else remembers its own.
  void share(Tensor& constant);

 private:
  std::mutex mutex_;
  std::vector<std::weak_ptr<Buffer>> buffers_;
};

// Runs the nodes whose inputs are constants, and frees each constant when its last reader has
// run, so that raw and packed weights are never all in memory together.
void fold_constants(Graph& graph, const kernels::KernelSet& kernels, QuantizedWeights quantized,
                    SharedConstants* shared = nullptr);

}  // namespace fourlane
