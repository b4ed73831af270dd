// Compiled once for each engine, whose name is FOURLANE_ENGINE.
#include "onnx/translate.h"

namespace fourlane::onnx {

// Each is defined in the file of its family, in lower/.
using Family = std::span<const Lowering>();
namespace FOURLANE_ENGINE {
Family activation_lowerings;
Family attention_lowerings;
Family basic_lowerings;
Family contrib_lowerings;
Family control_lowerings;
Family feature_lowerings;
Family float64_lowerings;
Family fused_lowerings;
Family language_lowerings;
Family linear_lowerings;
Family loss_lowerings;
Family map_lowerings;
Family normalization_lowerings;
Family optimizer_lowerings;
Family quantized_lowerings;
Family random_lowerings;
Family reduction_lowerings;
Family tree_lowerings;
Family withdrawn_lowerings;
}  // namespace FOURLANE_ENGINE

const std::vector<const Lowering*>& lowerings() {
  using namespace FOURLANE_ENGINE;
  static const std::vector<const Lowering*> all = [] {
    std::vector<const Lowering*> list;
    for (Family* family :
         {activation_lowerings, attention_lowerings, basic_lowerings, contrib_lowerings,
          control_lowerings, feature_lowerings, float64_lowerings, fused_lowerings,
          language_lowerings, linear_lowerings, loss_lowerings, map_lowerings,
          normalization_lowerings, optimizer_lowerings, quantized_lowerings, random_lowerings,
          reduction_lowerings, tree_lowerings, withdrawn_lowerings}) {
      for (const Lowering& lowering : family()) list.push_back(&lowering);
    }
    return list;
  }();
  return all;
}

}  // namespace fourlane::onnx
