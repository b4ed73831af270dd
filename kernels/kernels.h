// What the rest of the engine sees of the kernels: their parameters, and one table of them for
// each instruction set. Sizes and strides count elements unless they say otherwise. A kernel
// reads and writes nothing outside the arrays that it is given, and needs no alignment.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>

#include "kernels/primitives.h"
#include "kernels/simd/byte_dot.h"

namespace fourlane::kernels {

// Matrix products

// Lays B, whose element (k, n) is from[k * depth_stride + n * column_stride], out as panels of
// KernelSet::panel_width columns: [panel][k][column], the last panel padded with zeros. With
// several taps, row (tap, k) starts at tap * tap_stride + k * depth_stride.
struct Packing {
  size_t depth, columns;
  size_t depth_stride, column_stride;
  size_t taps = 1;
  size_t tap_stride = 0;
};
using PackKernel = void(const Packing&, const float* from, float* panels);

// How a product holds its sums in registers.
enum class Tile : uint8_t {
  for_host,
  broadcast,  // Loads each element of A into every lane, which x86 does at no cost.
  by_lane,    // Loads vectors of A and multiplies by their lanes, as Arm does. It needs 4 lanes.
};

// C = clamp(A B + bias + residual).
//
// A convolution is the same product, with the rows of A read in place from the image. They come
// in lines of `line_length` rows, and each consists of `taps` runs of `depth` values, which start
// at `tap_offsets` from the row.
struct Gemm {
  size_t rows, columns, depth;
  size_t a_stride, c_stride;
  size_t line_length = std::numeric_limits<size_t>::max();
  size_t line_stride = 0;
  size_t taps = 1;
  const size_t* tap_offsets = nullptr;  // May be null for one tap at 0.
  Clamp clamp = {};
  // For a part of a product: the row of A at which it starts. C starts where the part does.
  size_t first_row = 0;
  Tile tile = Tile::for_host;
  bool panels_are_cached = false;  // Then fetching them ahead would only cost time.
};
// `bias` (one per column) and `residual` (laid out as C, and apart from it or C itself) may be
// null.
using GemmKernel = void(const Gemm&, const float* a, const float* panels, const float* bias,
                        const float* residual, float* c);

// Panels of half floats are laid out to be quick to widen. Each 32-bit word of a row has a column
// of the panel's first half in its low bits, and the same column of its second half in the others.
// A float16 is multiplied by 2^10, so that none is subnormal, and its highest exponent is a number
// like any other. So its magnitude must be below float16_panel_limit.
using PackHalvesKernel = void(const Packing&, Half, const uint16_t* from, uint16_t* panels);
// Gives the panels that PackKernel would. `count` covers whole panels.
using WidenPanelsKernel = void(Half, const uint16_t* panels, float* to, size_t count);
// As GemmKernel, for a few rows in one line, and one tap. It widens the weights in registers, for
// each row again. With float16, A must have been multiplied by float16_panel_scale.
using HalfRowGemmKernel = void(const Gemm&, Half, const float* a, const uint16_t* panels,
                               const float* bias, const float* residual, float* c);

// 8-bit quantization. A value q stands for scale * (q - zero point), and is passed as a byte
// whatever its sign.

struct Quantization {
  float scale = 1;
  int32_t zero_point = 0;
  bool is_signed = false;
};
using DequantizeKernel = void(Quantization, const uint8_t* x, float* y, size_t count);
// Clamps x / scale to `bounds`, rounds it with ties to even, adds the zero point and saturates. NaN
// gives the least value.
using QuantizeKernel = void(Quantization, Clamp bounds, const float* x, uint8_t* y, size_t count);

// The weights of QuantizedGemmKernel: `matrices` matrices, each in panels of
// KernelSet::panel_width.
struct QuantizedPacking {
  Packing shape;
  size_t matrices = 1, matrix_stride = 0;
  bool is_signed = true;
  ByteDot dot = ByteDot::none;
};
// Returns the bytes that the packed weights take, and changes `dot` to none where that is faster.
// `from` may be null, for weights that are not known yet.
using MeasureQuantizedKernel = uint64_t(QuantizedPacking&, const uint8_t* from);
using PackQuantizedKernel = void(const QuantizedPacking&, const uint8_t* from, std::byte* packed);

// What becomes of exact 32-bit sums. The lists have an entry for each column.
struct QuantizedEpilogue {
  enum class Kind : uint8_t {
    sums,       // sum + offset
    floats,     // clamp((sum + offset) * scale + bias + residual)
    quantized,  // The same without a residual, then rounded, moved by the zero point and saturated.
  };

  Kind kind = Kind::sums;
  const int32_t* offsets = nullptr;  // May be null, as may the bias and the residual.
  const float* scales = nullptr;
  const float* bias = nullptr;
  const float* residual = nullptr;  // Laid out as the result, but apart from it.
  Clamp clamp = {};
  int32_t zero_point = 0;
  bool is_signed = false;
};

// C = epilogue((A - zero point) (B - weight zero points)). The clamp and the tile of `shape` are
// unused.
struct QuantizedGemm {
  Gemm shape;
  // Where its columns start among the packed ones.
  size_t first_panel = 0;
  int32_t zero_point = 0;
  bool is_signed = false;
  // One for each column, less 128 if the weights are unsigned. May be null for zeros.
  const int32_t* weight_zero_points = nullptr;
};
// The bytes of scratch that each row of A needs, for this many values in it.
constexpr uint64_t quantized_row_bytes(uint64_t depth) { return (depth + 15) / 8 * 16; }
using QuantizedGemmKernel = void(const QuantizedGemm&, const uint8_t* a, const std::byte* packed,
                                 const QuantizedEpilogue&, std::byte* scratch, void* c);

// Some lines of a convolution of 8-bit values by 3x3 filters, [outputs, inputs, 3, 3], at stride 1.
// It is exact for up to 1,024 inputs, which must be a multiple of 16.
struct QuantizedBand {
  // Of the result. The image has two more of each, after they are rounded up to be even.
  size_t height, width;
  size_t inputs, outputs;
  int32_t zero_point = 0;
  bool is_signed = false;
};
// The bytes of the packed filters, and of the scratch for a band.
constexpr uint64_t quantized_filter_bytes(uint64_t outputs, uint64_t inputs) {
  return (outputs + 15) / 16 * 16 * (32 * inputs + 4);
}
constexpr uint64_t quantized_band_bytes(const QuantizedBand& band) {
  const uint64_t tiles = uint64_t{(band.height + 1) / 2} * ((band.width + 1) / 2) + 3;
  return tiles * (32 * band.inputs + 16 * (band.outputs + 15));
}
using PackQuantizedFiltersKernel = void(size_t outputs, size_t inputs, const int8_t* filters,
                                        std::byte* packed);
using QuantizedWinogradKernel = void(const QuantizedBand&, const uint8_t* image,
                                     const std::byte* packed, const QuantizedEpilogue&,
                                     std::byte* scratch, void* c);

// 1.5 * 2^23. A float32 that starts from this stays exact while integers that sum to within 2^22
// are added to it, and the low bits of the float then hold that sum.
inline constexpr float integer_origin = 12582912.0f;
// For a dense matrix of such sums.
using QuantizedEpilogueKernel = void(const QuantizedEpilogue&, size_t rows, size_t columns,
                                     const float* sums, void* c);

// Weights in blocks of 4- or 8-bit values, laid out as MatMulNBits has them. Each column is a row
// of whole blocks, with the low bits of a byte first, and has a scale and a zero point for each.
struct BlockWeights {
  size_t depth, columns;
  size_t bits;
  size_t block_size;  // A power of two from 16.
  const uint8_t* values = nullptr;
  const float* scales = nullptr;
  // Packed as the values are, with whole bytes for each column, or else floats. Without either, a
  // zero point is the middle of the range.
  const uint8_t* packed_zero_points = nullptr;
  const float* float_zero_points = nullptr;
};
// The floats that a row takes once it is prepared.
constexpr uint64_t prepared_row_floats(uint64_t depth) { return (depth + 63) / 64 * 80; }
// Puts a row of A in the order in which the weights come out of their words.
using PrepareRowKernel = void(const BlockWeights&, const float* a, float* prepared);
// One row of the product, from the column `first`, without expanding a weight in memory.
using BlockRowKernel = void(const BlockWeights&, size_t first, size_t count, const float* prepared,
                            float* c);
// Some columns as floats, laid out as by PackKernel.
using ExpandBlocksKernel = void(const BlockWeights&, size_t first, size_t count, float* panels);

// The same weights, by activations that are rounded to 8 bits, with a scale for each group of 32.
// A group is a block where those are shorter. The weights are laid out anew, in panels.
struct BlockPanels {
  size_t depth, columns;
  size_t bits, block_size;
  bool has_zero_points;
  ByteDot dot;

  static constexpr size_t columns_in_panel(size_t panel_width) { return 2 * panel_width; }
  size_t group_size() const { return block_size < 32 ? block_size : 32; }
  size_t groups() const { return (depth + group_size() - 1) / group_size(); }
  // The bytes that a column takes, and a rounded row of A.
  uint64_t column_bytes() const {
    return uint64_t{(depth + block_size - 1) / block_size} * (has_zero_points ? 5 : 4) +
           uint64_t{groups()} * (group_size() / 8 * bits);
  }
  uint64_t row_bytes() const { return uint64_t{groups()} * 72; }
  uint64_t scratch_bytes(size_t panel_width) const { return row_bytes() * panel_width; }
};
// The zero points of `weights` must not be floats.
using PackBlocksKernel = void(const BlockPanels&, const BlockWeights& weights, std::byte* panels);
// Rounded rows are interleaved in tiles of this many, so a part of A must start at a multiple.
inline constexpr size_t rounded_tile_rows = 4;
using RoundRowsKernel = void(const BlockPanels&, size_t rows, const float* a, std::byte* rounded);
// As GemmKernel, of which it takes the rows, the columns, the stride of C and the clamp. A row's
// result does not depend on the other rows.
using RoundedGemmKernel = void(const BlockPanels&, const Gemm&, const std::byte* rounded,
                               const std::byte* panels, std::byte* scratch, const float* bias,
                               const float* residual, float* c);

// Products of one row by a matrix that is read once, and so is not worth packing.

// y[i] = x . row i
using DotRowsKernel = void(size_t rows, size_t width, const float* x, const float* matrix,
                           size_t stride, float* y);
// y += the sum of x[i] * row i
using WeighRowsKernel = DotRowsKernel;

// Winograd's convolution by 3x3 filters. A tile of `side` x `side` outputs, where `side` is 2 or 4,
// takes a product for each of its (side + 2)^2 inputs, instead of 9 for each output. The transforms
// have a row for each of those points, `stride` apart. They need at least 8 channels.

// The filters are [outputs, inputs, 3, 3]. Each point gets a matrix, as PackKernel lays it out.
using WinogradPackKernel = void(size_t side, size_t outputs, size_t inputs, const float* filters,
                                float* panels, size_t stride);
// `pixels` points at the channels of each input of a tile, row by row.
using WinogradInputKernel = void(size_t side, size_t channels, const float* const* pixels,
                                 float* points, size_t stride);
// Writes clamp(result + bias + residual) at each of the tile's `offsets`, from `residual` and from
// `image` alike. An offset of SIZE_MAX is outside the image.
using WinogradOutputKernel = void(size_t side, size_t channels, const float* points, size_t stride,
                                  const float* bias, const float* residual, Clamp,
                                  const size_t* offsets, float* image);

// Sliding windows over one [height, width, channels] image

struct Window {
  WindowAxis y, x;
  size_t channels;
  // The rows of the output to compute. The output starts with row 0 all the same.
  size_t first_row = 0;
  size_t last_row = std::numeric_limits<size_t>::max();
};

// `weights` is [kernel height, kernel width, channels]. `bias` may be null.
using DepthwiseKernel = void(const Window&, const float* image, const float* weights,
                             const float* bias, Clamp, float* out);

using PoolKernel = void(const Window&, Pooling, const float* image, float* out);

// Sliding windows over planar data

struct PlanarTap {
  size_t offset, weight;
};
// y[i] = clamp(bias + the sum of weights[tap.weight] * x[i + tap.offset]), over the taps in order.
// Where `weights` is null, it is the largest of those elements of x, or NaN if any is.
struct PlanarFilter {
  std::span<const PlanarTap> taps = {};
  const float* weights = nullptr;
  float bias = 0;
  Clamp clamp = {};
};
constexpr size_t planar_run(size_t panel_width) { return 4 * panel_width; }
// `count` is a multiple of planar_run().
using FoldTapsKernel = void(const PlanarFilter&, const float* x, float* y, size_t count);

// Elementwise. The output may be an input that is not broadcast.

using UnaryKernel = void(Unary, float alpha, float beta, const float* x, float* y, size_t count);

using SeluGradKernel = void(float alpha, float gamma, const float* x, const float* dy, float* dx,
                            size_t count);

// Element (row, column) of an operand is at row * row_stride + column, or at row * row_stride
// alone where the operand `repeats` along the row. At most one input repeats.
struct BinaryRows {
  size_t rows, columns;
  size_t a_row_stride, b_row_stride, y_row_stride;
  bool a_repeats = false, b_repeats = false;
};
using BinaryKernel = void(Binary, const BinaryRows&, const float* a, const float* b, float* y);

using WidenKernel = void(Half, const uint16_t* from, float* to, size_t count);
// Rounds to nearest, ties to even.
using NarrowKernel = void(Half, const float* from, uint16_t* to, size_t count);

// Along an axis

// Where the axis is not the last, kernels take at most this many neighbouring lines at a time.
inline constexpr size_t max_strip_width = 512;

// y is [outer, inner]. A NaN anywhere along the axis gives NaN.
using ReduceKernel = void(Reduction, const AxisView&, const float* x, float* y);

// y may be x.
using SoftmaxKernel = void(const AxisView&, bool logarithm, const float* x, float* y);

// The two parts of ln(sum(exp(x))) = peak + log_total, each [outer, inner].
using LogSumExpKernel = void(const AxisView&, const float* x, float* peaks, float* log_totals);

enum class SoftmaxGrad : uint8_t { full, diagonal, of_logarithm };
// `given` is the forward input, or else its result. dx may be `given`, and in that case dy too.
using SoftmaxGradKernel = void(const AxisView&, SoftmaxGrad, bool given_is_output,
                               const float* given, const float* dy, float* dx);

// dx = factor * (softmax(x) - 1 at the class), with a class and a factor for each of [outer,
// inner]. Where the class is negative, dx is 0. dx may be x.
using CrossEntropyGradKernel = void(const AxisView&, const float* x, const int32_t* classes,
                                    const float* factors, float* dx);

struct QuantizedSoftmax {
  AxisView view;
  bool is_signed;
  float input_scale, output_scale;
  int32_t output_zero_point;
};
// `scratch` has room for view.length * min(view.inner, max_strip_width) floats. y may be x.
using QuantizedSoftmaxKernel = void(const QuantizedSoftmax&, const uint8_t* x, float* scratch,
                                    uint8_t* y);

// y = (x - mean) / sqrt(variance + epsilon) * scale + bias, along each row. y may be x.
struct LayerNorm {
  size_t rows, length;
  float epsilon;
  const float* scale = nullptr;
  const float* bias = nullptr;
  float* means = nullptr;  // One per row, as are the inverse deviations.
  float* inverse_deviations = nullptr;
  // Without this the mean is taken as 0, which makes it the root-mean-square normalization.
  bool is_centered = true;
};
using LayerNormKernel = void(const LayerNorm&, const float* x, float* y);

// One step of one sequence. `gates` holds `size` pre-activations each for the input, output,
// forget and candidate gates; `peepholes` (may be null) weights the first three.
using LstmCellKernel = void(size_t size, const float* gates, const float* peepholes, float* cell,
                            float* hidden);

// Ragged sequences of rows

enum class SequenceMode : uint8_t { sum, average, sqrt, first, last, max };

// Sequence i is the rows from offsets[i] up to offsets[i + 1]. The offsets must be valid.
struct Sequences {
  SequenceMode mode;
  size_t count, width;
  const int32_t* offsets;
};
// `max_rows` is needed for the maximum only: the winning rows of x, or -1 for an empty sequence.
using SequencePoolKernel = void(const Sequences&, float pad, const float* x, float* y,
                                int32_t* max_rows);
using SequencePoolGradKernel = void(const Sequences&, const float* dy, const int32_t* max_rows,
                                    float* dx);

// Training

// Rows of three matrices. A stride may be 0.
struct StridedRows {
  size_t rows, columns;
  size_t a_stride, b_stride, y_stride;
};
// y += a * b, row after row.
using AddProductsKernel = void(const StridedRows&, const float* a, const float* b, float* y);
// For the gradient of MaxPool. Moves each element of `remaining` into dx and leaves 0, unless x is
// less than the window's maximum. x and dx have the stride of y, and the other two that of a.
using RouteMaximaKernel = void(const StridedRows&, const float* x, const float* maxima,
                               float* remaining, float* dx);

// It is not finite if any square is not.
using SumSquaresKernel = double(const float* x, size_t count);

// With g = gradient_scale * gradient + decay * weight:
//   SGD    mean = momentum * mean + g             weight -= rate * mean
//   Adam   mean = momentum * mean + gain * g
//          square = square_momentum * square + square_gain * g^2
//          weight = shrink * weight - rate * mean / (root_scale * sqrt(square) + epsilon)
// A mean under 1e-30 and a square under 1e-35 become 0, since subnormal numbers are slow.
struct Update {
  float rate, gradient_scale, decay, momentum;
  float gain = 1, square_momentum = 0, square_gain = 0, shrink = 1, root_scale = 1, epsilon = 0;
};
// `squares` is null for SGD, and `means` too if that has no momentum.
using UpdateKernel = void(const Update&, size_t count, const float* gradients, float* weights,
                          float* means, float* squares);

// Data movement

// Moves a matrix of any 4-byte elements, as it is or transposed. Each stride is between the rows
// of its own matrix; `rows` and `columns` are those of `from`.
using MoveKernel = void(size_t rows, size_t columns, const float* from, size_t from_stride,
                        float* to, size_t to_stride);

struct KernelSet {
  const char* name;
  size_t panel_width;
  PackKernel* pack;
  GemmKernel* gemm;
  PackHalvesKernel* pack_halves;
  WidenPanelsKernel* widen_panels;
  HalfRowGemmKernel* half_row_gemm;
  ByteDot (*byte_dot)();
  DequantizeKernel* dequantize;
  QuantizeKernel* quantize;
  MeasureQuantizedKernel* measure_quantized;
  PackQuantizedKernel* pack_quantized;
  QuantizedGemmKernel* quantized_gemm;
  PackQuantizedFiltersKernel* pack_quantized_filters;
  QuantizedWinogradKernel* quantized_winograd;
  QuantizedEpilogueKernel* quantized_epilogue;
  PrepareRowKernel* prepare_row;
  BlockRowKernel* block_row;
  ExpandBlocksKernel* expand_blocks;
  DotRowsKernel* dot_rows;
  WeighRowsKernel* weigh_rows;
  WinogradPackKernel* winograd_pack;
  WinogradInputKernel* winograd_input;
  WinogradOutputKernel* winograd_output;
  DepthwiseKernel* depthwise;
  PoolKernel* pool;
  FoldTapsKernel* fold_taps;
  UnaryKernel* unary;
  BinaryKernel* binary;
  WidenKernel* widen;
  NarrowKernel* narrow;
  ReduceKernel* reduce;
  SoftmaxKernel* softmax;
  QuantizedSoftmaxKernel* quantized_softmax;
  LayerNormKernel* layer_norm;
  LstmCellKernel* lstm_cell;
  AddProductsKernel* add_products;
  MoveKernel* copy_matrix;
  MoveKernel* transpose_matrix;
};

// The kernels that the lite engine lacks. It never calls full_only(), so the linker drops them.
struct FullOnlyKernels {
  SeluGradKernel* selu_grad;
  QuantizedSoftmaxKernel* quantized_log_softmax;
  LogSumExpKernel* log_sum_exp;
  SoftmaxGradKernel* softmax_grad;
  CrossEntropyGradKernel* cross_entropy_grad;
  SequencePoolKernel* sequence_pool;
  SequencePoolGradKernel* sequence_pool_grad;
  RouteMaximaKernel* route_maxima;
  SumSquaresKernel* sum_squares;
  UpdateKernel* update;
  PackBlocksKernel* pack_blocks;
  RoundRowsKernel* round_rows;
  RoundedGemmKernel* rounded_gemm;
};
const FullOnlyKernels& full_only(const KernelSet& set);

// The sets in this build that this processor can run, fastest first. Never empty.
std::span<const KernelSet* const> supported_sets();

}  // namespace fourlane::kernels
