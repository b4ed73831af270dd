#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {

extern const KernelSet kernel_set = {
    .name = FOURLANE_TARGET_NAME,
    .panel_width = panel_width,
    .pack = pack,
    .gemm = gemm,
    .winograd_pack = winograd_pack,
    .winograd_input = winograd_input,
    .winograd_output = winograd_output,
    .depthwise = depthwise,
    .pool = pool,
    .unary = unary,
    .selu_grad = selu_grad,
    .binary = binary,
    .compare = compare,
    .where = where,
    .widen = widen,
    .narrow = narrow,
    .reduce = reduce,
    .softmax = softmax,
    .log_sum_exp = log_sum_exp,
    .softmax_grad = softmax_grad,
    .cross_entropy_grad = cross_entropy_grad,
    .quantized_softmax = quantized_softmax,
    .layer_norm = layer_norm,
    .lstm_cell = lstm_cell,
    .sequence_pool = sequence_pool,
    .sequence_pool_grad = sequence_pool_grad,
    .mix_rows = mix_rows,
    .copy_matrix = copy_matrix,
    .transpose_matrix = transpose_matrix,
};

}  // namespace fourlane::kernels::FOURLANE_TARGET
