#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {

extern const KernelSet kernel_set = {
    .name = FOURLANE_TARGET_NAME,
    .panel_width = panel_width,
    .pack = pack,
    .gemm = gemm,
    .byte_dot = host_byte_dot,
    .dequantize = dequantize,
    .quantize = quantize,
    .measure_quantized = measure_quantized,
    .pack_quantized = pack_quantized,
    .quantized_gemm = quantized_gemm,
    .pack_quantized_filters = pack_quantized_filters,
    .quantized_winograd = quantized_winograd,
    .quantized_epilogue = quantized_epilogue,
    .prepare_row = prepare_row,
    .block_row = block_row,
    .expand_blocks = expand_blocks,
    .dot_rows = dot_rows,
    .weigh_rows = weigh_rows,
    .winograd_pack = winograd_pack,
    .winograd_input = winograd_input,
    .winograd_output = winograd_output,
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
    .quantized_softmax = quantized_softmax,
    .layer_norm = layer_norm,
    .lstm_cell = lstm_cell,
    .mix_rows = mix_rows,
    .add_products = add_products,
    .copy_matrix = copy_matrix,
    .transpose_matrix = transpose_matrix,
};

extern const FullOnlyKernels full_only_kernels = {
    .selu_grad = selu_grad,
    .log_sum_exp = log_sum_exp,
    .softmax_grad = softmax_grad,
    .cross_entropy_grad = cross_entropy_grad,
    .sequence_pool = sequence_pool,
    .sequence_pool_grad = sequence_pool_grad,
    .route_maxima = route_maxima,
    .sum_squares = sum_squares,
    .update = update,
};

}  // namespace fourlane::kernels::FOURLANE_TARGET
