#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {

extern const KernelSet kernel_set = {
    .name = FOURLANE_TARGET_NAME,
    .panel_width = panel_width,
    .pack = pack,
    .gemm = gemm,
    .depthwise = depthwise,
    .pool = pool,
    .unary = unary,
    .binary = binary,
    .compare = compare,
    .where = where,
    .widen = widen,
    .narrow = narrow,
    .reduce = reduce,
    .softmax = softmax,
    .layer_norm = layer_norm,
    .lstm_cell = lstm_cell,
    .copy_matrix = copy_matrix,
    .transpose_matrix = transpose_matrix,
};

}  // namespace fourlane::kernels::FOURLANE_TARGET
