// Products of floats by weights in blocks of 4 or 8 bits, which stay packed. A few rows read the
// codes as they are. More rows share a block of columns that is expanded into the cache.
#include <algorithm>
#include <bit>

#include "ops/common/wide.h"
#include "ops/linalg/product.h"
#include "ops/quantized/quantize.h"

namespace fourlane {
namespace {

enum Input : uint8_t { data, codes, bias, residual, scales, zero_points };

// From here on, expanding the weights once takes less time than reading their codes for each row.
constexpr size_t least_rows_to_expand = 5;
constexpr size_t expanded_floats = 24 * 1024;

kernels::BlockWeights layout_of(const Attributes& attributes) {
  const auto size = [&](const char* name, int64_t fallback) {
    const int64_t given = attributes.integer(name, fallback);
    if (given < 1) fail(ErrorCode::bad_model, "{} must be positive, but is {}", name, given);
    return checked_size(given);
  };
  const kernels::BlockWeights layout{size("K", 0), size("N", 0), size("bits", 4),
                                     size("block_size", 0)};
  if (layout.bits != 4 && layout.bits != 8) fail(ErrorCode::unsupported, "{} bits", layout.bits);
  if (layout.block_size < 16 || !std::has_single_bit(layout.block_size)) {
    fail(ErrorCode::bad_model, "block_size must be a power of two from 16, but is {}",
         layout.block_size);
  }
  return layout;
}

// Calls check(input, name, elements) for each input whose size the attributes fix.
template <class Check>
void check_sizes(const kernels::BlockWeights& layout, DataType zero_point_type,
                 const Check& check) {
  const uint64_t columns = layout.columns;
  const uint64_t blocks = (layout.depth + layout.block_size - 1) / layout.block_size;
  check(codes, "the packed weights", columns * blocks * (layout.block_size / 8 * layout.bits));
  check(scales, "the scales", columns * blocks);
  check(zero_points, "the zero points",
        columns * (zero_point_type == DataType::uint8 ? (blocks * layout.bits + 7) / 8 : blocks));
  check(bias, "the bias", columns);
}

void infer_product(Inference& inference) {
  const DataType zero_point_type = inference.node().input(zero_points) != no_value
                                       ? inference.input(zero_points).type
                                       : DataType::unknown;
  check_type(inference.input(codes).type, only(DataType::uint8));
  check_type(zero_point_type, only(DataType::uint8) | types::float32);
  check_sizes(layout_of(inference.attributes()), zero_point_type,
              [&](Input i, const char* name, uint64_t count) {
                check_constant_count(inference, i, name, count);
              });
  same_rank(inference);
}

struct BlockProduct {
  kernels::BlockWeights layout;
  size_t rows;
  bool has_real_zero_points;
  Address a, codes, scales, zero_points, bias, residual, c, scratch;
  kernels::Clamp clamp;
  Activations activations;
  // The columns that are taken together.
  size_t strip;

  kernels::BlockWeights weights(const StepContext& context) const {
    kernels::BlockWeights found = layout;
    found.codes = context.at<uint8_t>(codes);
    found.scales = context.at(scales);
    if (has_real_zero_points) found.float_zero_points = context.at(zero_points);
    if (!has_real_zero_points) found.packed_zero_points = context.at<uint8_t>(zero_points);
    return found;
  }

  void multiply_codes(const StepContext& context, size_t column, size_t count) const {
    for (size_t row = 0; row < rows; ++row) {
      const size_t at = row * layout.columns + column;
      float* const y = context.at(c) + at;
      context.kernels.block_row(
          weights(context), column, count,
          context.at(scratch) + row * kernels::prepared_row_floats(layout.depth), y);
      for (const float* added : {context.optional(bias, column), context.optional(residual, at)}) {
        if (added != nullptr) context.kernels.binary(kernels::Binary::add, {1, count}, y, added, y);
      }
      context.kernels.unary(kernels::Unary::clamp, clamp.low, clamp.high, y, y, count);
    }
  }

  void multiply_expanded(const StepContext& context, size_t column, size_t count,
                         size_t thread) const {
    float* const panels = context.at(scratch) + thread * strip * layout.depth;
    context.kernels.expand_blocks(weights(context), column, count, panels);
    context.kernels.gemm({.rows = rows,
                          .columns = count,
                          .depth = layout.depth,
                          .a_stride = layout.depth,
                          .c_stride = layout.columns,
                          .clamp = clamp},
                         context.at(a), panels, context.optional(bias, column),
                         context.optional(residual, column), context.at(c) + column);
  }

  void operator()(const StepContext& context) const {
    const bool expands = rows >= least_rows_to_expand;
    for (size_t row = 0; !expands && row < rows; ++row)
      context.kernels.prepare_row(
          layout, context.at(a) + row * layout.depth,
          context.at(scratch) + row * kernels::prepared_row_floats(layout.depth));
    context.split(
        (layout.columns + strip - 1) / strip, uint64_t{strip} * layout.depth * (rows + 2) / 8,
        [&](size_t first, size_t last, size_t thread) {
          // One row reads each code once, so its strips need not stay in the cache.
          const size_t each = rows == 1 ? (last - first) * strip : strip;
          for (size_t column = first * strip; column < last * strip; column += each) {
            const size_t count = std::min(each, layout.columns - column);
            if (expands) multiply_expanded(context, column, count, thread);
            if (!expands) multiply_codes(context, column, count);
            activations.apply(context, context.at(c) + column, rows, count, layout.columns);
          }
        });
  }
};

void plan_product(Planning& p) {
  const kernels::BlockWeights layout = layout_of(p.attributes());
  check_sizes(layout, p.input(zero_points).type, [&](Input i, const char* name, uint64_t count) {
    if (p.input(i) && p.input(i).elements() != count)
      fail(ErrorCode::bad_shape, "{} must have {} elements, but has {}", name, count,
           p.input(i).elements());
  });
  const Operand& a = p.input(data);
  if (a.rank() == 0) fail(ErrorCode::bad_shape, "a scalar is not a matrix");
  if (a.shape.back() != layout.depth)
    fail(ErrorCode::bad_shape, "the inner sizes must agree, but are {} and {}", a.shape.back(),
         layout.depth);
  Shape shape = a.shape;
  shape[shape.rank() - 1] = layout.columns;
  Epilogue epilogue(p, shape, layout.columns);
  const size_t rows = a.elements() / layout.depth;
  const size_t width = p.kernels().panel_width;
  const size_t strip =
      std::min(expanded_floats / layout.depth, layout.columns - 1) / width * width + width;
  const Operand scratch = p.scratch(
      DataType::float32,
      rows >= least_rows_to_expand
          ? Shape{p.threads(), strip, layout.depth}
          : Shape{rows,
                  checked_size(static_cast<int64_t>(kernels::prepared_row_floats(layout.depth)))});
  if (rows > 0) {
    p.step(BlockProduct{layout, rows, p.input(zero_points).type == DataType::float32, a.address,
                        p.input(codes).address, p.input(scales).address,
                        p.input(zero_points).address, epilogue.bias, epilogue.residual,
                        epilogue.product.address, scratch.address, epilogue.clamp,
                        epilogue.activations, strip});
  }
  p.set_output(0, epilogue.finish());
}

// Turns the constants of a DequantizeLinear into the codes, scales and zero points of the product
// above. Its matrix has the depth along "depth_axis". The scales are [1, 1], or have a row or a
// column for each column of the product, with one entry for every "span" weights in it.
void plan_repack(Planning& p) {
  const kernels::BlockWeights layout = layout_of(p.attributes());
  const size_t blocks = (layout.depth + layout.block_size - 1) / layout.block_size;
  const size_t zero_bytes = (blocks * layout.bits + 7) / 8;
  const size_t row_bytes = blocks * (layout.block_size / 8 * layout.bits);
  const size_t depth_axis = checked_size(p.attributes().integer("depth_axis"));
  const auto strides = [&](const Operand& x) {
    return x.elements() == 1 ? Strides{} : x.rank() == 1 ? Strides{1, 1} : strides_of(x.shape);
  };
  p.step([=, span = positive_attribute(p, "span"), weights = PackedIntegers(p.input(0)),
          weight_strides = strides(p.input(0)),
          given_scales = converted(p, p.input(1), DataType::float32).address,
          scale_strides = strides(p.input(1)), zeros = PackedIntegers(p.input(2)),
          zero_strides = strides(p.input(2)),
          round_and_saturate = p.output(0, {layout.columns, row_bytes}).address,
          to_scales = p.output(1, {layout.columns, blocks}).address,
          to_zeros =
              p.output(2, {layout.columns, zero_bytes}).address](const StepContext& context) {
    const int32_t shift = weights.is_signed ? 1 << (layout.bits - 1) : 0;
    const auto put = [&](uint8_t* row, size_t i, int32_t code) {
      row[layout.bits == 8 ? i : i / 2] |=
          static_cast<uint8_t>((code + shift) << (i % 2 * layout.bits % 8));
    };
    for (size_t n = 0; n < layout.columns; ++n) {
      const auto at = [&](const Strides& apart, size_t k) {
        return k * apart[depth_axis] + n * apart[1 - depth_axis];
      };
      uint8_t* const row = context.at<uint8_t>(round_and_saturate) + n * row_bytes;
      uint8_t* const zero_row = context.at<uint8_t>(to_zeros) + n * zero_bytes;
      std::fill_n(row, row_bytes, 0);
      std::fill_n(zero_row, zero_bytes, 0);
      for (size_t k = 0; k < layout.depth; ++k)
        put(row, k, weights.at(context, at(weight_strides, k)));
      for (size_t block = 0; block < blocks; ++block) {
        const size_t entry = block * layout.block_size / span;
        context.at(to_scales)[n * blocks + block] =
            context.at(given_scales)[at(scale_strides, entry)];
        put(zero_row, block,
            context.at(zeros.address) != nullptr ? zeros.at(context, at(zero_strides, entry)) : 0);
      }
    }
  });
}

void infer_repack(Inference& inference) {
  inference.set_type(DataType::uint8, 0);
  inference.set_type(DataType::uint8, 2);
}

constexpr Operator operators[] = {
    {.name = "fourlane.BlockMatMul",
     .inputs = "x:T weights:any bias:T? residual:T? scales:T zero_points:any?",
     .outputs = "y:T",
     .types = types::float32,
     .attributes = "K:int! N:int! bits:int block_size:int! high:float low:float",
     .infer = infer_product,
     .plan = plan_product,
     .traits = Trait::takes_epilogue | Trait::takes_activations | Trait::quantized_weights |
               Trait::checks_constants},
    {.name = "fourlane.RepackBlocks",
     .inputs = "weights:T scales:any zero_points:T?",
     .outputs = "weights:inferred scales:float32 zero_points:inferred",
     .types = types::bytes | types::nibbles,
     .attributes = "K:int! N:int! bits:int! block_size:int! depth_axis:int! span:int!",
     .infer = infer_repack,
     .plan = plan_repack},
};

}  // namespace

std::span<const Operator> block_product_operators() { return operators; }

}  // namespace fourlane
