// Gathering from a quantized table. Only the entries that are asked for become floats.
#include "ops/common/indices.h"
#include "ops/common/wide.h"
#include "ops/quantized/quantize.h"

namespace fourlane {
namespace {

enum Input : uint8_t { table, indices, scales, zero_points };

// `dequantize_linear` is a DequantizeLinear fused with the Gather after it. There a block size of 0
// means one scale for each position along the axis.
enum class Form : uint8_t { block_quantized, dequantize_linear };

// The shapes of a table's parts.
struct TableShapes {
  // This counts quantized values, and not the bytes that hold them.
  Shape values;
  Shape scales, zero_points;
  size_t bits, axis, block_size;
  // Whether the table is uint8 in which each byte holds 8 / `bits` values.
  bool packs_bytes;

  TableShapes(const Node& node, DataType type, const Shape& stored) : values(stored) {
    const Attributes& attributes = node.attributes;
    const auto rank = static_cast<int64_t>(stored.rank());
    const int64_t given_axis = attributes.integer("quantize_axis", 1);
    if (given_axis < -rank || given_axis >= rank)
      fail(ErrorCode::bad_axis, "quantize_axis {} does not exist in a table of rank {}", given_axis,
           rank);
    axis = static_cast<size_t>(given_axis < 0 ? given_axis + rank : given_axis);
    packs_bytes = type == DataType::uint8 && node.op->variant == variant_of(Form::block_quantized);
    bits = is_nibble(type) ? 4 : packs_bytes ? checked_size(attributes.integer("bits", 4)) : 8;
    block_size = checked_size(attributes.integer("block_size", 128));
    const size_t last = stored.rank() - 1;
    if (packs_bytes && bits < 8 && axis != last)
      fail(ErrorCode::unsupported, "uint8 blocks along axis {}", axis);
    if (packs_bytes)
      values[last] = checked_size(static_cast<int64_t>(uint64_t{stored[last]} * (8 / bits)));
    zero_points = scales =
        block_size == 0 ? Shape{values[axis]} : block_shape(values, axis, block_size);
    if (packs_bytes) zero_points = block_shape(scales, last, 8 / bits);
  }
};

void infer_gather(Inference& inference) {
  const Node& node = inference.node();
  const DataType type = inference.input(table).type;
  check_type(inference.input(scales).type, types::float32);
  check_type(type, types::nibbles | only(DataType::uint8));
  if (const DataType given =
          node.input(zero_points) != no_value ? inference.input(zero_points).type : type;
      given != type && given != DataType::unknown && type != DataType::unknown) {
    fail(ErrorCode::bad_type, "the zero points must be {}, but are {}", type, given);
  }
  if (const int64_t bits = node.attributes.integer("bits", 4);
      bits != 4 && (is_nibble(type) || (bits != 2 && bits != 8)))
    fail(ErrorCode::unsupported, "{} bits in {}", bits, type);
  if (const int64_t size = node.attributes.integer("block_size", 128); size < 1)
    fail(ErrorCode::bad_model, "block_size must be positive, but is {}", size);
  if (const Tensor& stored = inference.constant(table)) {
    const TableShapes shapes(node, type, stored.shape());
    for (const Input i : {scales, zero_points}) {
      const Shape& expected = i == scales ? shapes.scales : shapes.zero_points;
      if (const Tensor& given = inference.constant(i); given && given.shape() != expected) {
        fail(ErrorCode::bad_model, "the {} must have shape {}, but have {}",
             i == scales ? "scales" : "zero points", expected, given.shape());
      }
    }
  }
  if (const int data = inference.input(table).rank, picks = inference.input(indices).rank;
      data > 0 && picks >= 0)
    inference.set_rank(data + picks - 1);
}

// Each row of the result is `picked.inner` neighbouring values of the table.
struct GatherDequantized {
  // The table around the axis that is gathered from, and around the axis that has the blocks.
  kernels::AxisView picked, blocked;
  size_t index_count, block_size;
  // How many scales, and how many zero points, are stored along the axis that has the blocks.
  size_t scale_count, zero_point_count;
  int32_t default_zero_point;
  PackedIntegers values, zero_points;
  Address positions, scales, out;

  float dequantized(const StepContext& context, size_t i) const {
    const size_t line = i / blocked.inner;
    const size_t along = line % blocked.length;
    // Where the scale or the zero point of value i is, if there are `count` along the axis.
    const auto entry = [&](size_t count) {
      if (block_size == 0) return along;
      return (line / blocked.length * count + along / block_size) * blocked.inner +
             i % blocked.inner;
    };
    const int32_t zero_point = context.at(zero_points.address) != nullptr
                                   ? zero_points.at(context, entry(zero_point_count))
                                   : default_zero_point;
    return static_cast<float>(values.at(context, i) - zero_point) *
           context.at(scales)[entry(scale_count)];
  }

  void operator()(const StepContext& context) const {
    const auto gather_rows = [&](size_t first, size_t last, size_t /*thread*/) {
      for (size_t row = first; row < last; ++row) {
        const size_t position = context.at<uint32_t>(positions)[row % index_count];
        const size_t start = (row / index_count * picked.length + position) * picked.inner;
        for (size_t i = 0; i < picked.inner; ++i)
          context.at(out)[row * picked.inner + i] = dequantized(context, start + i);
      }
    };
    context.split(picked.outer * index_count, uint64_t{16} * picked.inner, gather_rows);
  }
};

void plan_gather(Planning& p) {
  const TableShapes shapes(p.node(), p.input(table).type, p.input(table).shape);
  check_input_shape(p, scales, "the scales", shapes.scales);
  check_input_shape(p, zero_points, "the zero points", shapes.zero_points);
  const Shape& whole = shapes.values;
  byte_size(DataType::uint8, whole);
  const size_t axis = p.axis(p.attributes().integer("gather_axis"), whole.rank());
  Shape shape = whole.part(0, axis);
  shape.append(p.input(indices).shape);
  shape.append(whole.part(axis + 1, whole.rank()));
  const size_t count = p.input(indices).elements();
  PackedIntegers values(p.input(table));
  PackedIntegers zeros(p.input(zero_points));
  if (shapes.packs_bytes) values.bits = zeros.bits = shapes.bits;

  const size_t block_size = shapes.block_size;
  const size_t blocks = block_size == 0 ? 0 : shapes.scales[shapes.axis];
  // The zero points of a row fill whole bytes, where a uint8 holds several.
  const size_t zero_blocks = shapes.packs_bytes && shapes.bits < 8
                                 ? shapes.zero_points.back() * (8 / shapes.bits)
                                 : blocks;
  const Address positions = checked_positions(p, p.input(indices), count, count, {whole[axis]});
  const Address out = p.output(0, shape).address;
  p.step(GatherDequantized{.picked = view_around(whole, axis),
                           .blocked = view_around(whole, shapes.axis),
                           .index_count = count,
                           .block_size = block_size,
                           .scale_count = blocks,
                           .zero_point_count = zero_blocks,
                           .default_zero_point = shapes.packs_bytes ? 1 << (shapes.bits - 1) : 0,
                           .values = values,
                           .zero_points = zeros,
                           .positions = positions,
                           .scales = p.input(scales).address,
                           .out = out});
}

constexpr const char* attributes = "bits:int block_size:int gather_axis:int quantize_axis:int";

constexpr Operator operators[] = {
    {.name = "com.microsoft.GatherBlockQuantized",
     .engine = Engine::lite,
     .inputs = "data:any indices:index scales:T zero_points:any?",
     .outputs = "y:T",
     .types = types::float32 | types::nibbles,
     .attributes = attributes,
     .infer = infer_gather,
     .plan = plan_gather,
     .traits = Trait::checks_constants},
    {.name = "fourlane.GatherDequantized",
     .engine = Engine::lite,
     .inputs = "data:any indices:index scales:T zero_points:any?",
     .outputs = "y:T",
     .types = types::float32 | types::nibbles,
     .attributes = attributes,
     .plan = plan_gather,
     .variant = variant_of(Form::dequantize_linear)},
};

}  // namespace

FOURLANE_FAMILY(block_table_operators, operators)

}  // namespace fourlane
