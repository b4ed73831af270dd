// The parameters that mean the same on every device. The CPU's kernels and the descriptors of
// plan/descriptors.h share them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

namespace fourlane::kernels {

struct Clamp {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
};

// A tensor seen around one axis: [outer, length, inner].
struct AxisView {
  size_t outer, length, inner;
};

// How a window slides along one axis of an image.
struct WindowAxis {
  size_t input = 1, output = 1, kernel = 1, stride = 1, dilation = 1;
  size_t pad_begin = 0, pad_end = 0;
};

enum class Pooling : uint8_t { max, average, average_with_padding };

enum class Unary : uint8_t {
  abs,
  negate,
  sign,
  floor,
  ceil,
  round,
  sqrt,
  square,
  reciprocal,
  exp,
  log,
  tanh,
  erf,
  sigmoid,
  softplus,
  gelu,
  gelu_tanh,
  hard_swish,
  clamp,         // To [alpha, beta].
  hard_sigmoid,  // alpha x + beta, clamped to [0, 1].
  leaky_relu,    // alpha x below 0.
  selu,          // With beta as its gamma.
  swish,         // x sigmoid(alpha x).
  sine,
  cosine,
};

enum class Binary : uint8_t { add, subtract, multiply, divide, max, min, prelu };

enum class Comparison : uint8_t { equal, unequal, less, less_or_equal };

enum class Reduction : uint8_t { sum, mean, product, max, min };

enum class Half : uint8_t { float16, bfloat16 };

// The bits of 128 in float16. Only weights of a smaller magnitude can be packed in that type.
inline constexpr uint16_t float16_panel_limit = 0x5800;
// A packed float16 that is only shifted into a float32 is too small by this factor.
inline constexpr float float16_panel_scale = 0x1p102f;

}  // namespace fourlane::kernels
