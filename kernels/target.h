// The kernels of the target being compiled.
#pragma once

#include "kernels/kernels.h"
#include "kernels/simd/simd.h"

namespace fourlane::kernels::FOURLANE_TARGET {

inline constexpr size_t panel_width = 2 * lanes;

PackKernel pack;
GemmKernel gemm;
PackHalvesKernel pack_halves;
WidenPanelsKernel widen_panels;
HalfRowGemmKernel half_row_gemm;
DequantizeKernel dequantize;
QuantizeKernel quantize;
MeasureQuantizedKernel measure_quantized;
PackQuantizedKernel pack_quantized;
QuantizedGemmKernel quantized_gemm;
PackQuantizedFiltersKernel pack_quantized_filters;
QuantizedWinogradKernel quantized_winograd;
QuantizedEpilogueKernel quantized_epilogue;
PrepareRowKernel prepare_row;
BlockRowKernel block_row;
ExpandBlocksKernel expand_blocks;
PackBlocksKernel pack_blocks;
RoundRowsKernel round_rows;
RoundedGemmKernel rounded_gemm;
DotRowsKernel dot_rows;
WeighRowsKernel weigh_rows;
WinogradPackKernel winograd_pack;
WinogradInputKernel winograd_input;
WinogradOutputKernel winograd_output;
DepthwiseKernel depthwise;
PoolKernel pool;
FoldTapsKernel fold_taps;
UnaryKernel unary;
SeluGradKernel selu_grad;
BinaryKernel binary;
WidenKernel widen;
NarrowKernel narrow;
ReduceKernel reduce;
SoftmaxKernel softmax;
LogSumExpKernel log_sum_exp;
SoftmaxGradKernel softmax_grad;
CrossEntropyGradKernel cross_entropy_grad;
QuantizedSoftmaxKernel quantized_softmax;
QuantizedSoftmaxKernel quantized_log_softmax;
LayerNormKernel layer_norm;
LstmCellKernel lstm_cell;
SequencePoolKernel sequence_pool;
SequencePoolGradKernel sequence_pool_grad;
AddProductsKernel add_products;
RouteMaximaKernel route_maxima;
SumSquaresKernel sum_squares;
UpdateKernel update;
MoveKernel copy_matrix;
MoveKernel transpose_matrix;

}  // namespace fourlane::kernels::FOURLANE_TARGET
