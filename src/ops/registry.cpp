#include "ops/registry.h"

namespace fourlane {

// Each is defined in the file of its family.
using Family = std::span<const Operator>();
Family activation_operators;
Family arithmetic_operators;
Family cast_operators;
Family control_operators;
Family conv_operators;
Family conv_transpose_operators;
Family gather_operators;
Family logic_operators;
Family loss_operators;
Family matmul_operators;
Family movement_operators;
Family normalization_operators;
Family pack_operators;
Family pad_operators;
Family pool_operators;
Family quantize_operators;
Family recurrent_operators;
Family reduce_operators;
Family resize_operators;
Family sequence_operators;
Family shape_operators;
Family softmax_operators;

const Registry& builtin_operators() {
  static const Registry registry = [] {
    Registry all;
    for (Family* family : {activation_operators, arithmetic_operators, cast_operators,
                           control_operators,    conv_operators,       conv_transpose_operators,
                           gather_operators,     logic_operators,      loss_operators,
                           matmul_operators,     movement_operators,   normalization_operators,
                           pack_operators,       pad_operators,        pool_operators,
                           quantize_operators,   recurrent_operators,  reduce_operators,
                           resize_operators,     sequence_operators,   shape_operators,
                           softmax_operators}) {
      all.add(family());
    }
    return all;
  }();
  return registry;
}

}  // namespace fourlane
