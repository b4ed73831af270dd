// The kernels of the target being compiled.
#pragma once

#include "kernels/kernels.h"
#include "kernels/simd/simd.h"

namespace fourlane::kernels::FOURLANE_TARGET {

inline constexpr size_t panel_width = 2 * lanes;

PackKernel pack;
GemmKernel gemm;
DepthwiseKernel depthwise;
PoolKernel pool;
UnaryKernel unary;
BinaryKernel binary;
CompareKernel compare;
WhereKernel where;
WidenKernel widen;
NarrowKernel narrow;
ReduceKernel reduce;
SoftmaxKernel softmax;
LayerNormKernel layer_norm;
LstmCellKernel lstm_cell;
MoveKernel copy_matrix;
MoveKernel transpose_matrix;

}  // namespace fourlane::kernels::FOURLANE_TARGET
