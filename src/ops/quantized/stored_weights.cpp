#include "ops/quantized/stored_weights.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "ops/elementwise/elementwise.h"

namespace fourlane {
namespace {

using Format = StoredWeights::Format;
using kernels::Binary;

// From here on, laying a strip out in panels takes less time than reading it for each row.
constexpr size_t least_rows_for_panels = 5;
// A strip of about this many weights stays in the cache.
constexpr size_t strip_weights = 24 * 1024;

using Codebook = std::array<float, 16>;

// What bitsandbytes' codes stand for, as fractions of their block's largest magnitude.
constexpr Codebook fp4_codes = {0.0f,      1.0f / 192, 2.0f / 3,  1.0f,        1.0f / 3,  0.5f,
                                1.0f / 6,  0.25f,      -0.0f,     -1.0f / 192, -2.0f / 3, -1.0f,
                                -1.0f / 3, -0.5f,      -1.0f / 6, -0.25f};
constexpr Codebook nf4_codes = {-1.0f,        -0.6961928f,  -0.52507305f,  -0.39491749f,
                                -0.28444138f, -0.18477343f, -0.091050036f, 0.0f,
                                0.0795803f,   0.1609302f,   0.2461123f,    0.33791524f,
                                0.44070983f,  0.562617f,    0.72295684f,   1.0f};

// The two values of each byte, so that one load gives both.
using CodePairs = std::array<std::array<float, 2>, 256>;

CodePairs pairs_of(const Codebook& codes) {
  CodePairs pairs;
  for (size_t byte = 0; byte < pairs.size(); ++byte)
    pairs[byte] = {codes[byte / 16], codes[byte % 16]};
  return pairs;
}

[[gnu::noinline]] void look_up_pairs(Format format, const uint8_t* from, size_t bytes, float* to) {
  static const CodePairs fp4_pairs = pairs_of(fp4_codes);
  static const CodePairs nf4_pairs = pairs_of(nf4_codes);
  const CodePairs& pairs = format == Format::fp4 ? fp4_pairs : nf4_pairs;
  for (size_t i = 0; i < bytes; ++i) std::memcpy(to + 2 * i, &pairs[from[i]], 2 * sizeof(float));
}

// Moves each of sixteen 2-bit values into 4 bits of its own.
uint64_t spread_to_nibbles(uint64_t word) {
  word = (word | word << 16) & 0x0000ffff0000ffff;
  word = (word | word << 8) & 0x00ff00ff00ff00ff;
  word = (word | word << 4) & 0x0f0f0f0f0f0f0f0f;
  return (word | word << 2) & 0x3333333333333333;
}

// `to` has room for whole words of 8 bytes.
[[gnu::noinline]] void widen_two_bits(const uint8_t* from, size_t bytes, uint8_t* to) {
  const auto widen = [&](size_t first, size_t count) {
    uint32_t word = 0;
    std::memcpy(&word, from + first, count);
    const uint64_t nibbles = spread_to_nibbles(word);
    std::memcpy(to + 2 * first, &nibbles, sizeof nibbles);
  };
  size_t i = 0;
  for (; i + 4 <= bytes; i += 4) widen(i, 4);
  if (i < bytes) widen(i, bytes - i);
}

size_t divided_up(size_t size, size_t unit) { return (size + unit - 1) / unit; }

}  // namespace

Operand decoded(Planning& p, const StoredWeights& weights) {
  const size_t blocks = weights.scales.elements();
  const Operand floats = p.scratch(DataType::float32, {blocks, weights.block_size});
  const Format format = weights.format;
  const size_t bytes = weights.values.elements();
  const Address in = weights.values.address;
  const Address out = floats.address;
  p.step([=](const StepContext& context) {
    look_up_pairs(format, context.at<uint8_t>(in), bytes, context.at(out));
  });
  emit_binary(p, Binary::multiply, floats, weights.scales.view({blocks, 1}), floats);
  return floats.view({weights.columns, weights.depth});
}

// Neighbouring columns, and the thread that takes them.
struct StoredProduct::Strip {
  // `first` counts through the columns of all the matrices.
  size_t first, count, thread;
};

StoredProduct::StoredProduct(Planning& p, const StoredWeights& weights, size_t most_rows)
    : format_(weights.format),
      depth_(weights.depth),
      columns_(weights.columns),
      bits_(weights.bits),
      column_bytes_(weights.column_bytes),
      block_size_(weights.block_size),
      values_(weights.values.address),
      scales_(weights.scales.address),
      zero_points_(weights.zero_points.address),
      bias_(weights.bias.address),
      zero_point_type_(weights.zero_points.type) {
  const size_t width = p.kernels().panel_width;
  strip_columns_ = std::min(strip_weights / depth_, columns_ - 1) / width * width + width;
  const auto for_each_thread = [&](DataType type, const Shape& shape) {
    return p.scratch(type, with_axis(shape, 0, p.threads())).address;
  };
  if (most_rows >= least_rows_for_panels)
    panels_ = for_each_thread(DataType::float32, {strip_columns_, depth_});
  if (format_ == Format::floats) return;

  if (format_ == Format::integers) {
    // Without blocks, any size will do. One that divides the depth needs no padding.
    const size_t block_size =
        block_size_ != 0 ? block_size_ : size_t{1} << std::max(std::countr_zero(depth_), 4);
    layout_ = {depth_, strip_columns_, std::max<size_t>(bits_, 4), block_size};
    blocks_ = divided_up(depth_, block_size);
    padded_column_bytes_ = byte_size(DataType::uint8, {blocks_, block_size / 8, layout_.bits});
    staged_floats_each_ = byte_size(DataType::uint8, {2, strip_columns_, blocks_});
    staged_bytes_ = for_each_thread(DataType::uint8, {strip_columns_, padded_column_bytes_});
    const size_t row_floats =
        checked_size(static_cast<int64_t>(kernels::prepared_row_floats(depth_)));
    prepared_rows_ = p.scratch(DataType::float32, {least_rows_for_panels - 1, row_floats}).address;
  } else {
    // A strip may start and end in the middle of a byte.
    staged_floats_each_ = byte_size(DataType::uint8, {strip_columns_, depth_}) + 2;
  }
  staged_floats_ = for_each_thread(DataType::float32, {staged_floats_each_});
}

// The strip as floats, [columns, depth].
const float* StoredProduct::decoded(const StepContext& context, const Strip& strip) const {
  size_t first = strip.first * depth_;
  if (format_ == Format::floats) return context.at(values_) + first;
  const size_t last = first + strip.count * depth_;
  float* const staged = context.at(staged_floats_) + strip.thread * staged_floats_each_;
  look_up_pairs(format_, context.at<uint8_t>(values_) + first / 2, (last + 1) / 2 - first / 2,
                staged);
  float* const result = staged + first % 2;
  // The rest of a block, then all the whole ones, then the start of another.
  for (float* at = result; first < last;) {
    const size_t length = std::min(block_size_ - first % block_size_, last - first);
    const size_t blocks = length == block_size_ ? (last - first) / length : 1;
    context.kernels.binary(Binary::multiply, {blocks, length, length, 1, length, false, true}, at,
                           context.at(scales_) + first / block_size_, at);
    at += blocks * length;
    first += blocks * length;
  }
  return result;
}

// Gives each block of the strip a scale and a zero point, both floats.
void StoredProduct::stage_quantization(const StepContext& context, const Strip& strip,
                                       float* scales, float* zero_points) const {
  const size_t per_byte = 8 / bits_;
  const auto zero_point = [&](size_t line, size_t line_length, size_t i) {
    if (zero_point_type_ == DataType::unknown) return static_cast<float>(1 << (bits_ - 1));
    if (zero_point_type_ == DataType::float32)
      return context.at(zero_points_)[line * line_length + i];
    const size_t bit = i * bits_;
    const uint8_t byte =
        context.at<uint8_t>(zero_points_)[line * divided_up(line_length, per_byte) + bit / 8];
    return static_cast<float>(byte >> bit % 8 & ((1 << bits_) - 1));
  };
  for (size_t column = strip.first; column < strip.first + strip.count; ++column) {
    if (block_size_ == 0) {
      std::fill_n(scales, blocks_, context.at(scales_)[column]);
      std::fill_n(zero_points, blocks_, zero_point(column / columns_, columns_, column % columns_));
    } else {
      std::copy_n(context.at(scales_) + column * blocks_, blocks_, scales);
      for (size_t i = 0; i < blocks_; ++i) zero_points[i] = zero_point(column, blocks_, i);
    }
    scales += blocks_;
    zero_points += blocks_;
  }
}

// The strip as a matrix of its own. Only what the kernels cannot read in place is copied.
kernels::BlockWeights StoredProduct::blocks_of(const StepContext& context,
                                               const Strip& strip) const {
  kernels::BlockWeights blocks = layout_;
  blocks.values = context.at<uint8_t>(values_) + strip.first * column_bytes_;
  if (bits_ == 2 || column_bytes_ != padded_column_bytes_) {
    uint8_t* const staged =
        context.at<uint8_t>(staged_bytes_) + strip.thread * strip_columns_ * padded_column_bytes_;
    for (size_t i = 0; i < strip.count; ++i) {
      const uint8_t* const from = blocks.values + i * column_bytes_;
      uint8_t* const to = staged + i * padded_column_bytes_;
      if (bits_ == 2) widen_two_bits(from, column_bytes_, to);
      if (bits_ != 2) std::copy_n(from, column_bytes_, to);
    }
    blocks.values = staged;
  }
  if (bits_ == 2 || block_size_ == 0 || zero_point_type_ == DataType::float32) {
    float* const scales = context.at(staged_floats_) + strip.thread * staged_floats_each_;
    float* const zero_points = scales + strip_columns_ * blocks_;
    stage_quantization(context, strip, scales, zero_points);
    blocks.scales = scales;
    blocks.float_zero_points = zero_points;
    return blocks;
  }
  blocks.scales = context.at(scales_) + strip.first * blocks_;
  if (zero_point_type_ == DataType::uint8) {
    blocks.packed_zero_points =
        context.at<uint8_t>(zero_points_) + strip.first * divided_up(blocks_, 8 / bits_);
  }
  return blocks;
}

void StoredProduct::multiply_rows(const StepContext& context, const Strip& strip, const float* a,
                                  size_t rows, float* y) const {
  if (format_ == Format::integers) {
    const kernels::BlockWeights blocks = blocks_of(context, strip);
    for (size_t row = 0; row < rows; ++row) {
      context.kernels.block_row(
          blocks, 0, strip.count,
          context.at(prepared_rows_) + row * kernels::prepared_row_floats(depth_),
          y + row * columns_);
    }
  } else {
    const float* const floats = decoded(context, strip);
    for (size_t row = 0; row < rows; ++row) {
      context.kernels.dot_rows(strip.count, depth_, a + row * depth_, floats, depth_,
                               y + row * columns_);
    }
  }
  if (const float* bias = context.optional(bias_, strip.first))
    context.kernels.binary(Binary::add, {rows, strip.count, columns_, 0, columns_}, y, bias, y);
}

void StoredProduct::multiply_panels(const StepContext& context, const Strip& strip, const float* a,
                                    size_t rows, float* y) const {
  float* const panels = context.at(panels_) + strip.thread * strip_columns_ * depth_;
  if (format_ == Format::integers) {
    context.kernels.expand_blocks(blocks_of(context, strip), 0, strip.count, panels);
  } else {
    context.kernels.pack({depth_, strip.count, 1, depth_}, decoded(context, strip), panels);
  }
  context.kernels.gemm({rows, strip.count, depth_, depth_, columns_}, a, panels,
                       context.optional(bias_, strip.first), nullptr, y);
}

void StoredProduct::run(const StepContext& context, size_t matrix, const float* a, size_t rows,
                        float* y) const {
  if (rows == 0) return;
  const bool uses_panels = rows >= least_rows_for_panels;
  for (size_t row = 0; format_ == Format::integers && !uses_panels && row < rows; ++row) {
    context.kernels.prepare_row(
        layout_, a + row * depth_,
        context.at(prepared_rows_) + row * kernels::prepared_row_floats(depth_));
  }
  const auto multiply_strips = [&](size_t first, size_t last, size_t thread) {
    for (size_t i = first; i < last; ++i) {
      const size_t column = i * strip_columns_;
      const Strip strip{matrix * columns_ + column, std::min(strip_columns_, columns_ - column),
                        thread};
      if (uses_panels) multiply_panels(context, strip, a, rows, y + column);
      if (!uses_panels) multiply_rows(context, strip, a, rows, y + column);
    }
  };
  context.split(divided_up(columns_, strip_columns_),
                uint64_t{strip_columns_} * depth_ * (rows + 2) / 8, multiply_strips);
}

}  // namespace fourlane
