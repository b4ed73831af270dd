// Descriptors: the common primitives as plain data. An operator's `plan` checks the shapes once and
// fills one in. The CPU turns it into a step, and a second device into a kernel of its own.
//
// A descriptor is valid, so running it cannot fail. An Operand is dense, and absent where an
// optional one is left out. A result may lie in the memory of an input only where that is said.
#pragma once

#include <span>
#include <variant>
#include <vector>

#include "graph/operator.h"
#include "kernels/primitives.h"
#include "plan/operand.h"

namespace fourlane {
namespace descriptor {

// to = from. Both have the same type and shape.
struct Copy {
  View from, to;
};

struct UnaryCall {
  kernels::Unary function;
  float alpha = 0, beta = 0;
};

// One function of an elementwise expression, applied to the result of the stage before.
struct Stage {
  // The second operand of `binary`, which broadcasts. Without one, the stage is `unary`.
  Operand other = {};
  bool other_is_first = false;
  kernels::Binary binary = {};
  UnaryCall unary = {};
};

// y = the stages, applied to x in order. All are floats of one type, and x broadcasts to y. y may
// be any operand of its own size.
struct Elementwise {
  Operand x;
  std::span<const Stage> stages;
  Operand y;
};

// x is [outer, length, inner], and y is [outer, inner]. A NaN anywhere along the axis gives NaN.
struct Reduce {
  kernels::Reduction reduction;
  kernels::AxisView axis;
  Operand x, y;
};

// What follows a product: y = activations(clamp(product + bias + residual)).
struct Epilogue {
  // One for each column, or output channel.
  Operand bias = {};
  // It has the shape of y.
  Operand residual = {};
  kernels::Clamp clamp = {};
  // Their other operands are scalars.
  std::span<const Stage> activations = {};
};

// ONNX's MatMul, in float32: the batches broadcast, and a factor of one axis is a vector. Constant
// weights may be half floats, here and in a Convolution.
struct MatMul {
  View a, b;
  Epilogue epilogue;
  Operand y;
};

// Depth, height and width. An image of fewer axes has leading ones of size 1.
using WindowAxes = std::array<kernels::WindowAxis, 3>;

// In float32. x and y are [batch, spatial axes..., channels], and the weights are as in ONNX:
// [output channels, input channels of a group, kernel sizes...].
struct Convolution {
  WindowAxes axes;
  size_t groups;
  Operand x, weights;
  Epilogue epilogue;
  Operand y;
  // ONNX's ConvTranspose: an input position reaches position * stride + tap * dilation - pad_begin
  // of the output, and the weights are [input channels, output channels of a group, ...].
  bool is_transposed = false;
};

// In float32. y is [images, height, width, channels], and x is laid out likewise.
struct Pooling {
  kernels::Pooling kind;
  kernels::WindowAxis height, width;
  Operand x, y;
};

// In float32. y may be x.
struct Softmax {
  kernels::AxisView axis;
  bool logarithm;
  Operand x, y;
};

// y = (x - mean) / sqrt(variance + epsilon) * scale + bias, along each row, in float32. y may be x.
struct Normalization {
  size_t rows, length;
  float epsilon;
  // Without this the mean is taken as 0, which makes it the root-mean-square normalization.
  bool is_centered;
  Operand x;
  // Optional, with `length` elements.
  Operand scale, bias;
  Operand y;
  // Optional results, with one element for each row.
  Operand means, inverse_deviations;
};

// y = softmax(mask(cap(scale * queries . keys) + bias)) . values, in float32.
struct Attention {
  // How far the scores have come.
  enum class Scores : uint8_t { product, capped, masked, weights };

  // The weights of a query that sees no key.
  enum class EmptyRows : uint8_t {
    zero,
    not_a_number,  // As a plain softmax gives.
    zero_for_nan,  // As a softmax whose NaNs are replaced, whatever their cause.
  };

  // Several query heads may share each head of keys and values. A query's elements are adjacent.
  Heads queries, keys, values;
  // 0 stands for 1 / sqrt(depth).
  float scale = 0;
  // Unless it is 0, a score s becomes cap * tanh(s / cap).
  float cap = 0;
  // Optional. It broadcasts to [batch, heads, queries, keys].
  Operand bias;
  // Optional: an int64 for each of the batch. The keys past that count are padding.
  Operand key_counts;

  // With `is_causal`, query i sees the keys up to i + past, and at most `window` of them.
  bool is_causal = false;
  size_t past = 0;
  size_t window = SIZE_MAX;
  // Whether the queries are instead the last of each one's key count.
  bool follows_key_counts = false;

  EmptyRows empty_rows = EmptyRows::zero;

  // Optional: a score for each head that takes part in the softmax, but has no value.
  Operand sinks;

  // The elements of each of its rows are adjacent.
  Heads y;
  // An optional result, [batch, heads, queries, keys], taken at `scores_stage`.
  Operand scores;
  Scores scores_stage = Scores::product;
};

// y[outer, i, inner] = x[outer, positions[i], inner]. The positions are uint32, and all in range.
struct Gather {
  kernels::AxisView axis;
  Operand x, positions, y;
};

// Interpolation along one axis: y[outer, i, inner] is a weighted sum of some x[outer, row, inner].
// A Resize is one of these for each axis that changes, or a Gather if it takes the nearest.
struct Resize {
  // Position i of the result has counts[i] rows and weights, which start at i * most.
  struct Taps {
    size_t most;
    const uint32_t* counts;
    const uint32_t* rows;
    const double* weights;
  };

  kernels::AxisView axis;
  size_t output_length;
  Taps taps;
  Operand x, y;
};

// A product of float32 rows by quantized weights, laid out as in ONNX Runtime's MatMulNBits.
struct BlockMatMul {
  size_t depth, columns;
  size_t bits;  // 4 or 8.
  size_t block_size;
  Operand a, weights, scales;
  // Optional: float32, or else packed as the weights are. The default is the middle of the range.
  Operand zero_points;
  Epilogue epilogue;
  Operand y;
};

// An elementwise function that is no Stage, mostly since it mixes types. Its operands broadcast to
// y, which may be any of them that has its size.
struct Pointwise {
  enum class Function : uint8_t {
    // These four compare a with b, and are in the order of kernels::Comparison.
    equal,
    unequal,
    less,
    less_or_equal,
    // Integers wrap. A float is cut towards 0 and saturates, and NaN becomes 0.
    cast,
    where,       // a ? b : c
    quantize,    // round(a / b) + c, saturated, with ties to even. c is optional.
    dequantize,  // (a - c) * b. c is optional.
  };

  Function function;
  Operand a, b = {}, c = {};
  Operand y;
};

// ONNX's DynamicQuantizeLinear. All but x are results.
struct DynamicQuantization {
  Operand x, y, scale, zero_point;
};

// What makes a product one of 8-bit values. Its sums are exact, and its epilogue starts from
//   (sum of (x - zero_point) * (weight - weight_zero_point) + offset) * scale.
// A result of 8 bits is then rounded, moved by `y_zero_point` and saturated. One of int32 has
// neither a scale nor an epilogue.
struct IntegerScaling {
  // All are optional. The first is a scalar, and the others have one element, or one a column.
  Operand zero_point, weight_zero_points, offsets, scales;
  int32_t y_zero_point = 0;
};

struct IntegerMatMul {
  IntegerScaling scaling;
  MatMul product;
};

// If it is depthwise, its weights may be whole numbers in float32.
struct IntegerConvolution {
  IntegerScaling scaling;
  Convolution product;
};

// A softmax of x * x_scale, quantized to the type of x.
struct QuantizedSoftmax {
  float x_scale, y_scale;
  int32_t y_zero_point;
  Softmax softmax;
};

// Rotates the first `pairs` pairs of elements in each row of x, and copies the others.
struct Rotary {
  Heads x;
  // Tables with a row of at least `pairs` for each position. Token i has row i, or positions[i].
  Operand cos, sin;
  // Optional: int64, and all in range.
  Operand positions;
  // Whether the tokens are counted on through the batch. Otherwise its sequences share their rows.
  bool is_batched;
  size_t pairs;
  // Whether a pair is two neighbours. Otherwise its elements lie `pairs` apart.
  bool is_interleaved;
  Heads y;
};

// The negative log-likelihood of the class at each position, in float32.
struct Loss {
  // The mean is weighted.
  enum class Reduction : uint8_t { mean, sum, none };

  Reduction reduction;
  // Around the axis of the classes.
  kernels::AxisView axis;
  Operand log_probabilities;
  // An int32 for each position, which is in range, or -1 where the position is ignored.
  Operand classes;
  // Optional, with one for each class.
  Operand weights;
  Operand y;
};

}  // namespace descriptor

// In the order of Primitive.
using Descriptor =
    std::variant<descriptor::Copy, descriptor::Elementwise, descriptor::Reduce, descriptor::MatMul,
                 descriptor::Convolution, descriptor::Pooling, descriptor::Softmax,
                 descriptor::Normalization, descriptor::Attention, descriptor::Gather,
                 descriptor::Resize, descriptor::BlockMatMul, descriptor::Pointwise,
                 descriptor::DynamicQuantization, descriptor::IntegerMatMul,
                 descriptor::IntegerConvolution, descriptor::QuantizedSoftmax, descriptor::Rotary,
                 descriptor::Loss>;

inline Primitive primitive_of(const Descriptor& descriptor) {
  static_assert(static_cast<size_t>(Primitive::loss) == std::variant_size_v<Descriptor>);
  return static_cast<Primitive>(descriptor.index() + 1);
}

// Is shown the fields of a descriptor, with all that it reads before any that it writes.
class FieldVisitor {
 public:
  // A size, a flag or an enumerator.
  virtual void number(size_t /*value*/) {}
  virtual void real(float /*value*/) {}
  // `view` is null for a dense operand, which may be absent.
  virtual void tensor(const Operand& operand, const View* view, bool writes) = 0;

 protected:
  ~FieldVisitor() = default;
};

// web/webgpu/descriptors.ts reads the fields in the same order.
void visit_fields(const Descriptor& descriptor, FieldVisitor& visitor);

// How a descriptor uses one of its operands.
struct Access {
  // Points into the descriptor.
  const Operand* operand;
  // The memory from its lowest element to its highest, which strides may put before the first.
  Address start;
  size_t bytes;
  bool writes;
  // Whether strides skip some of that memory.
  bool has_gaps;
};

// The operands that have any elements: first those that are read, then those that are written.
std::vector<Access> accesses_of(const Descriptor& descriptor);

}  // namespace fourlane
