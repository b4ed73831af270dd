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

// ONNX's MatMul, in float32: the batches broadcast, and a factor of one axis is a vector.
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

}  // namespace descriptor

// In the order of Primitive.
using Descriptor =
    std::variant<descriptor::Copy, descriptor::Elementwise, descriptor::Reduce, descriptor::MatMul,
                 descriptor::Convolution, descriptor::Pooling, descriptor::Softmax,
                 descriptor::Normalization, descriptor::Attention, descriptor::Gather,
                 descriptor::Resize, descriptor::BlockMatMul>;

inline Primitive primitive_of(const Descriptor& descriptor) {
  static_assert(static_cast<size_t>(Primitive::block_matmul) == std::variant_size_v<Descriptor>);
  return static_cast<Primitive>(descriptor.index() + 1);
}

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
