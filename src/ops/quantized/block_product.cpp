// Products of floats by weights in blocks of 4 or 8 bits, which stay packed. A few rows read the
// quantized values as they are. More rows share a strip of columns that is expanded into the cache.
#include "ops/quantized/block_product.h"

#include <algorithm>
#include <bit>

#include "ops/common/wide.h"
#include "ops/linalg/product.h"
#include "ops/quantized/quantize.h"

namespace fourlane {
namespace {

enum Input : uint8_t { data, weights, bias, residual, scales, zero_points };

// From here on, expanding the weights once takes less time than unpacking them for each row.
constexpr size_t least_rows_to_expand = 5;
constexpr size_t expanded_floats = 24 * 1024;

// Calls check(input, name, elements) for each input whose size the attributes fix.
template <class Check>
void check_sizes(const kernels::BlockWeights& layout, DataType zero_point_type,
                 const Check& check) {
  const uint64_t columns = layout.columns;
  const uint64_t blocks = (layout.depth + layout.block_size - 1) / layout.block_size;
  check(weights, "the packed weights", columns * blocks * (layout.block_size / 8 * layout.bits));
  check(scales, "the scales", columns * blocks);
  check(zero_points, "the zero points",
        columns * (zero_point_type == DataType::uint8 ? (blocks * layout.bits + 7) / 8 : blocks));
  check(bias, "the bias", columns);
}

void infer_product(Inference& inference) {
  const DataType zero_point_type = inference.node().input(zero_points) != no_value
                                       ? inference.input(zero_points).type
                                       : DataType::unknown;
  check_type(inference.input(weights).type, only(DataType::uint8));
  check_type(zero_point_type, only(DataType::uint8) | types::float32);
  check_sizes(block_layout_of(inference.attributes()), zero_point_type,
              [&](Input i, const char* name, uint64_t count) {
                check_constant_count(inference, i, name, count);
              });
  same_rank(inference);
}

struct BlockProduct {
  kernels::BlockWeights layout;
  size_t rows;
  bool has_float_zero_points;
  Address a, quantized, scales, zero_points, c, scratch;
  StepEpilogue epilogue;
  // The columns that are taken together.
  size_t strip;

  kernels::BlockWeights weights_of(const StepContext& context) const {
    kernels::BlockWeights found = layout;
    found.values = context.at<uint8_t>(quantized);
    found.scales = context.at(scales);
    if (has_float_zero_points) found.float_zero_points = context.at(zero_points);
    if (!has_float_zero_points) found.packed_zero_points = context.at<uint8_t>(zero_points);
    return found;
  }

  void multiply_quantized(const StepContext& context, size_t column, size_t count) const {
    for (size_t row = 0; row < rows; ++row) {
      const size_t at = row * layout.columns + column;
      float* const y = context.at(c) + at;
      context.kernels.block_row(
          weights_of(context), column, count,
          context.at(scratch) + row * kernels::prepared_row_floats(layout.depth), y);
      for (const float* added :
           {context.optional(epilogue.bias, column), context.optional(epilogue.residual, at)}) {
        if (added != nullptr) context.kernels.binary(kernels::Binary::add, {1, count}, y, added, y);
      }
      context.kernels.unary(kernels::Unary::clamp, epilogue.clamp.low, epilogue.clamp.high, y, y,
                            count);
    }
  }

  void multiply_expanded(const StepContext& context, size_t column, size_t count,
                         size_t thread) const {
    float* const panels = context.at(scratch) + thread * strip * layout.depth;
    context.kernels.expand_blocks(weights_of(context), column, count, panels);
    context.kernels.gemm({.rows = rows,
                          .columns = count,
                          .depth = layout.depth,
                          .a_stride = layout.depth,
                          .c_stride = layout.columns,
                          .clamp = epilogue.clamp},
                         context.at(a), panels, context.optional(epilogue.bias, column),
                         context.optional(epilogue.residual, column), context.at(c) + column);
  }

  void operator()(const StepContext& context) const {
    const bool expands = rows >= least_rows_to_expand;
    for (size_t row = 0; !expands && row < rows; ++row)
      context.kernels.prepare_row(
          layout, context.at(a) + row * layout.depth,
          context.at(scratch) + row * kernels::prepared_row_floats(layout.depth));
    context.split((layout.columns + strip - 1) / strip,
                  uint64_t{strip} * layout.depth * (rows + 2) / 8,
                  [&](size_t first, size_t last, size_t thread) {
                    // One row reads each weight once, so its strips need not stay in the cache.
                    const size_t each = rows == 1 ? (last - first) * strip : strip;
                    for (size_t column = first * strip; column < last * strip; column += each) {
                      const size_t count = std::min(each, layout.columns - column);
                      if (expands) multiply_expanded(context, column, count, thread);
                      if (!expands) multiply_quantized(context, column, count);
                      epilogue.activations.apply(context, context.at(c) + column, rows, count,
                                                 layout.columns);
                    }
                  });
  }
};

void emit(Planning& p, const descriptor::BlockMatMul& product) {
  const size_t rows = product.a.elements() / product.depth;
  if (rows == 0 || p.offload(product)) return;
  const size_t width = p.kernels().panel_width;
  const size_t strip =
      std::min(expanded_floats / product.depth, product.columns - 1) / width * width + width;
  const size_t row_floats =
      checked_size(static_cast<int64_t>(kernels::prepared_row_floats(product.depth)));
  const Operand scratch = p.scratch(
      DataType::float32, rows >= least_rows_to_expand ? Shape{p.threads(), strip, product.depth}
                                                      : Shape{rows, row_floats});
  p.step(BlockProduct{.layout = {product.depth, product.columns, product.bits, product.block_size},
                      .rows = rows,
                      .has_float_zero_points = product.zero_points.type == DataType::float32,
                      .a = product.a.address,
                      .quantized = product.weights.address,
                      .scales = product.scales.address,
                      .zero_points = product.zero_points.address,
                      .c = product.y.address,
                      .scratch = scratch.address,
                      .epilogue = StepEpilogue(product.epilogue),
                      .strip = strip});
}

void plan_product(Planning& p) {
  const kernels::BlockWeights layout = block_layout_of(p.attributes());
  check_block_operands(p, layout);
  Epilogue epilogue(
      p, block_product_shape(p, layout), layout.columns, true,
      /*may_add_in_place=*/p.input(data).elements() / layout.depth >= least_rows_to_expand);
  emit(p, {.depth = layout.depth,
           .columns = layout.columns,
           .bits = layout.bits,
           .block_size = layout.block_size,
           .a = p.input(data),
           .weights = p.input(weights),
           .scales = p.input(scales),
           .zero_points = p.input(zero_points),
           .epilogue = epilogue.in_kernel,
           .y = epilogue.product});
  p.set_output(0, epilogue.emit_rest());
}

// Turns the constants of a DequantizeLinear into the weights, scales and zero points of the product
// above.
struct RepackBlocks {
  kernels::BlockWeights layout;
  size_t blocks, row_bytes, zero_point_row_bytes;
  // The given matrix has the depth along this axis. Its scales are [1, 1], or have a row or a
  // column for each column of the product, with one entry for every `span` weights in it.
  size_t depth_axis, span;
  PackedIntegers given_weights, given_zero_points;
  Address given_scales;
  Strides weight_strides, scale_strides, zero_point_strides;
  Address packed_weights, packed_scales, packed_zero_points;

  // Signed values are moved up, to be unsigned.
  void put(uint8_t* row, size_t i, int32_t value) const {
    const int32_t shift = given_weights.is_signed ? 1 << (layout.bits - 1) : 0;
    row[layout.bits == 8 ? i : i / 2] |=
        static_cast<uint8_t>((value + shift) << (i % 2 * layout.bits % 8));
  }

  void operator()(const StepContext& context) const {
    const bool has_zero_points = context.at(given_zero_points.address) != nullptr;
    for (size_t column = 0; column < layout.columns; ++column) {
      const auto at = [&](const Strides& strides, size_t k) {
        return k * strides[depth_axis] + column * strides[1 - depth_axis];
      };
      uint8_t* const row = context.at<uint8_t>(packed_weights) + column * row_bytes;
      uint8_t* const zero_point_row =
          context.at<uint8_t>(packed_zero_points) + column * zero_point_row_bytes;
      std::fill_n(row, row_bytes, 0);
      std::fill_n(zero_point_row, zero_point_row_bytes, 0);
      for (size_t k = 0; k < layout.depth; ++k)
        put(row, k, given_weights.at(context, at(weight_strides, k)));
      for (size_t block = 0; block < blocks; ++block) {
        const size_t entry = block * layout.block_size / span;
        context.at(packed_scales)[column * blocks + block] =
            context.at(given_scales)[at(scale_strides, entry)];
        put(zero_point_row, block,
            has_zero_points ? given_zero_points.at(context, at(zero_point_strides, entry)) : 0);
      }
    }
  }
};

Strides matrix_strides(const Operand& x) {
  return x.elements() == 1 ? Strides{} : x.rank() == 1 ? Strides{1, 1} : strides_of(x.shape);
}

void plan_repack(Planning& p) {
  const kernels::BlockWeights layout = block_layout_of(p.attributes());
  const size_t blocks = (layout.depth + layout.block_size - 1) / layout.block_size;
  const size_t row_bytes = blocks * (layout.block_size / 8 * layout.bits);
  const size_t zero_point_row_bytes = (blocks * layout.bits + 7) / 8;
  const Operand& given_weights = p.input(0);
  const Operand given_scales = converted(p, p.input(1), DataType::float32);
  const Operand& given_zero_points = p.input(2);
  const Operand packed_weights = p.output(0, {layout.columns, row_bytes});
  const Operand packed_scales = p.output(1, {layout.columns, blocks});
  const Operand packed_zero_points = p.output(2, {layout.columns, zero_point_row_bytes});
  p.step(RepackBlocks{.layout = layout,
                      .blocks = blocks,
                      .row_bytes = row_bytes,
                      .zero_point_row_bytes = zero_point_row_bytes,
                      .depth_axis = checked_size(p.attributes().integer("depth_axis")),
                      .span = positive_attribute(p, "span"),
                      .given_weights = PackedIntegers(given_weights),
                      .given_zero_points = PackedIntegers(given_zero_points),
                      .given_scales = given_scales.address,
                      .weight_strides = matrix_strides(given_weights),
                      .scale_strides = matrix_strides(given_scales),
                      .zero_point_strides = matrix_strides(given_zero_points),
                      .packed_weights = packed_weights.address,
                      .packed_scales = packed_scales.address,
                      .packed_zero_points = packed_zero_points.address});
}

void infer_repack(Inference& inference) {
  inference.set_type(DataType::uint8, 0);
  inference.set_type(DataType::uint8, 2);
}

constexpr Operator operators[] = {
    {.name = "fourlane.BlockMatMul",
     .engine = Engine::lite,
     .inputs = "x:T weights:any bias:T? residual:T? scales:T zero_points:any?",
     .outputs = "y:T",
     .types = types::float32,
     .attributes = "K:int! N:int! bits:int block_size:int! high:float low:float",
     .infer = infer_product,
     .plan = plan_product,
     .primitive = Primitive::block_matmul,
     .traits = Trait::takes_epilogue | Trait::takes_activations | Trait::quantized_weights |
               Trait::checks_constants},
    {.name = "fourlane.RepackBlocks",
     .engine = Engine::lite,
     .inputs = "weights:T scales:any zero_points:T?",
     .outputs = "weights:inferred scales:float32 zero_points:inferred",
     .types = types::bytes | types::nibbles,
     .attributes = "K:int! N:int! bits:int! block_size:int! depth_axis:int! span:int!",
     .infer = infer_repack,
     .plan = plan_repack},
};

}  // namespace

size_t block_size_in(const Attributes& attributes) {
  const int64_t size = attributes.integer("block_size");
  if (size < 16 || !std::has_single_bit(static_cast<uint64_t>(size)))
    fail(ErrorCode::bad_model, "block_size must be a power of two from 16, but is {}", size);
  return checked_size(size);
}

kernels::BlockWeights block_layout_of(const Attributes& attributes) {
  const auto size = [&](const char* name, int64_t fallback) {
    const int64_t given = attributes.integer(name, fallback);
    if (given < 1) fail(ErrorCode::bad_model, "{} must be positive, but is {}", name, given);
    return checked_size(given);
  };
  const kernels::BlockWeights layout{size("K", 0), size("N", 0), size("bits", 4),
                                     block_size_in(attributes)};
  if (layout.bits != 4 && layout.bits != 8) fail(ErrorCode::unsupported, "{} bits", layout.bits);
  return layout;
}

void check_block_operands(const Planning& p, const kernels::BlockWeights& layout) {
  check_sizes(layout, p.input(zero_points).type, [&](Input i, const char* name, uint64_t count) {
    if (p.input(i) && p.input(i).elements() != count)
      fail(ErrorCode::bad_shape, "{} must have {} elements, but has {}", name, count,
           p.input(i).elements());
  });
}

Shape block_product_shape(const Planning& p, const kernels::BlockWeights& layout) {
  const Operand& a = p.input(data);
  if (a.rank() == 0) fail(ErrorCode::bad_shape, "a scalar is not a matrix");
  if (a.shape.back() != layout.depth)
    fail(ErrorCode::bad_shape, "the inner sizes must agree, but are {} and {}", a.shape.back(),
         layout.depth);
  Shape shape = a.shape;
  shape[shape.rank() - 1] = layout.columns;
  return shape;
}

FOURLANE_FAMILY(block_product_operators, operators)

}  // namespace fourlane
