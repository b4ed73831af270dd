// MatMulBnb4, and MatMulNBits of 2 bits. Their weights stay quantized.
#include "ops/common/copy.h"
#include "ops/linalg/product.h"
#include "ops/quantized/block_product.h"
#include "ops/quantized/quantize.h"
#include "ops/quantized/stored_weights.h"

namespace fourlane {
namespace {

using Format = StoredWeights::Format;

// In the order of MatMulNBits. MatMulBnb4 has the first three.
enum Input : uint8_t { data, weights, scales, zero_points, groups, bias, end };

enum class Form : uint8_t { bitsandbytes, two_bits };

// What the attributes say of the weights, and how many elements each input then has.
struct ProductLayout {
  StoredWeights weights;
  std::array<uint64_t, end> elements{};
};

constexpr const char* input_names[end] = {
    "", "the packed weights", "the scales", "the zero points", "", "the bias"};

ProductLayout layout_of(const Node& node, DataType zero_point_type) {
  const Attributes& attributes = node.attributes;
  if (attributes.integer("K") < 1 || attributes.integer("N") < 1)
    fail(ErrorCode::bad_model, "K and N must be positive");
  StoredWeights stored{.depth = checked_size(attributes.integer("K")),
                       .columns = checked_size(attributes.integer("N")),
                       .block_size = block_size_in(attributes)};
  const uint64_t columns = stored.columns;
  if (node.op->variant == variant_of(Form::bitsandbytes)) {
    const int64_t type = attributes.integer("quant_type");
    if (type != 0 && type != 1) fail(ErrorCode::unsupported, "quant_type={}", type);
    stored.format = type == 0 ? Format::fp4 : Format::nf4;
    const uint64_t count = columns * stored.depth;
    return {stored, {0, (count + 1) / 2, (count + stored.block_size - 1) / stored.block_size}};
  }
  const size_t blocks = (stored.depth + stored.block_size - 1) / stored.block_size;
  stored.format = Format::integers;
  stored.bits = 2;
  stored.column_bytes = blocks * (stored.block_size / 4);
  const size_t zeros_each = zero_point_type == DataType::uint8 ? (blocks + 3) / 4 : blocks;
  return {stored,
          {0, columns * stored.column_bytes, columns * blocks, columns * zeros_each, 0, columns}};
}

void infer_product(Inference& inference) {
  const Node& node = inference.node();
  const DataType zero_point_type =
      node.input(zero_points) != no_value ? inference.input(zero_points).type : DataType::unknown;
  check_type(inference.input(weights).type, only(DataType::uint8));
  check_type(zero_point_type, only(DataType::uint8) | types::float32);
  const ProductLayout layout = layout_of(node, zero_point_type);
  for (size_t i = weights; i < end; ++i)
    check_constant_count(inference, i, input_names[i], layout.elements[i]);
  same_rank(inference);
}

void plan_product(Planning& p) {
  auto [stored, elements] = layout_of(p.node(), p.input(zero_points).type);
  for (size_t i = weights; i < end; ++i) {
    if (p.input(i) && p.input(i).elements() != elements[i])
      fail(ErrorCode::bad_shape, "{} must have {} elements, but has {}", input_names[i],
           elements[i], p.input(i).elements());
  }
  stored.values = p.input(weights);
  stored.scales = p.input(scales);
  stored.zero_points = p.input(zero_points);
  stored.bias = p.input(bias);

  if (p.attributes().integer("transB", 1) == 0) {
    const Shape shape = block_product_shape(p, {stored.columns, stored.depth});
    const Operand rows = p.input(data).view({shape.elements(0, shape.rank() - 1), stored.columns});
    return p.set_output(0, multiplied_floats(p, rows, permuted(decoded(p, stored))).view(shape));
  }
  const Shape shape = block_product_shape(p, {stored.depth, stored.columns});
  const size_t rows = shape.elements(0, shape.rank() - 1);
  const Address in = p.input(data).address;
  const Address out = p.output(0, shape).address;
  const StoredProduct product(p, stored, rows);
  p.step([=](const StepContext& context) {
    product.run(context, 0, context.at(in), rows, context.at(out));
  });
}

// `training_mode` does not change the result.
constexpr Operator operators[] = {
    {.name = "com.microsoft.MatMulBnb4",
     .inputs = "x:T weights:any absmax:T",
     .outputs = "y:T",
     .types = types::float32,
     .attributes = "K:int! N:int! block_size:int! quant_type:int! training_mode:int transB:int",
     .infer = infer_product,
     .plan = plan_product,
     .variant = variant_of(Form::bitsandbytes),
     .traits = Trait::checks_constants},
    {.name = "fourlane.TwoBitMatMul",
     .inputs = "x:T weights:any scales:T zero_points:any? unused:any? bias:T?",
     .outputs = "y:T",
     .types = types::float32,
     .attributes = "K:int! N:int! bits:int! block_size:int!",
     .infer = infer_product,
     .plan = plan_product,
     .variant = variant_of(Form::two_bits),
     .traits = Trait::checks_constants},
};

}  // namespace

FOURLANE_FAMILY(stored_product_operators, operators)

}  // namespace fourlane
