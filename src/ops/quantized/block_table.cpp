// Gathering from a quantized table. Only the entries that are asked for become floats.
#include "ops/common/indices.h"
#include "ops/common/wide.h"
#include "ops/quantized/quantize.h"

namespace fourlane {
namespace {

enum Input : uint8_t { table, indices, scales, zero_points };

// The second is a Gather after a DequantizeLinear, whose blocks may be of any size or none.
enum class Form : uint8_t { microsoft, dequantized };

// The shapes of a table's parts.
struct Layouts {
  // Counted in codes, of which a uint8 may hold several.
  Shape codes, scales, zero_points;
  size_t bits, axis, block_size;
  bool packs_bytes;

  Layouts(const Node& node, DataType type, const Shape& stored) : codes(stored) {
    const Attributes& attributes = node.attributes;
    const auto rank = static_cast<int64_t>(stored.rank());
    const int64_t given_axis = attributes.integer("quantize_axis", 1);
    if (given_axis < -rank || given_axis >= rank)
      fail(ErrorCode::bad_axis, "quantize_axis {} does not exist in a table of rank {}", given_axis,
           rank);
    axis = static_cast<size_t>(given_axis < 0 ? given_axis + rank : given_axis);
    packs_bytes = type == DataType::uint8 && node.op->variant == variant_of(Form::microsoft);
    bits = is_nibble(type) ? 4 : packs_bytes ? checked_size(attributes.integer("bits", 4)) : 8;
    block_size = checked_size(attributes.integer("block_size", 128));
    const size_t last = stored.rank() - 1;
    if (packs_bytes && bits < 8 && axis != last)
      fail(ErrorCode::unsupported, "uint8 blocks along axis {}", axis);
    if (packs_bytes)
      codes[last] = checked_size(static_cast<int64_t>(uint64_t{stored[last]} * (8 / bits)));
    zero_points = scales =
        block_size == 0 ? Shape{codes[axis]} : block_shape(codes, axis, block_size);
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
    const Layouts layouts(node, type, stored.shape());
    for (const Input i : {scales, zero_points}) {
      const Shape& expected = i == scales ? layouts.scales : layouts.zero_points;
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

void plan_gather(Planning& p) {
  const Layouts layouts(p.node(), p.input(table).type, p.input(table).shape);
  check_input_shape(p, scales, "the scales", layouts.scales);
  check_input_shape(p, zero_points, "the zero points", layouts.zero_points);
  const Shape& whole = layouts.codes;
  byte_size(DataType::uint8, whole);
  const size_t axis = p.axis(p.attributes().integer("gather_axis"), whole.rank());
  Shape shape = whole.part(0, axis);
  shape.append(p.input(indices).shape);
  shape.append(whole.part(axis + 1, whole.rank()));
  const size_t count = p.input(indices).elements();
  PackedIntegers codes(p.input(table));
  PackedIntegers zeros(p.input(zero_points));
  if (layouts.packs_bytes) codes.bits = zeros.bits = layouts.bits;

  const size_t block_size = layouts.block_size;
  const size_t blocks = block_size == 0 ? 0 : layouts.scales[layouts.axis];
  // The zero points of a row fill whole bytes, where a uint8 holds several.
  const size_t zero_blocks = layouts.packs_bytes && layouts.bits < 8
                                 ? layouts.zero_points.back() * (8 / layouts.bits)
                                 : blocks;
  p.step([=, picked = view_around(whole, axis), blocked = view_around(whole, layouts.axis),
          middle = layouts.packs_bytes ? 1 << (layouts.bits - 1) : 0,
          positions = checked_positions(p, p.input(indices), count, count, {whole[axis]}),
          factors = p.input(scales).address,
          out = p.output(0, shape).address](const StepContext& context) {
    context.split(picked.outer * count, uint64_t{16} * picked.inner,
                  [&](size_t first, size_t last, size_t /*thread*/) {
                    for (size_t row = first; row < last; ++row) {
                      const size_t start = (row / count * picked.length +
                                            context.at<uint32_t>(positions)[row % count]) *
                                           picked.inner;
                      for (size_t i = start; i < start + picked.inner; ++i) {
                        const size_t line = i / blocked.inner;
                        const size_t along = line % blocked.length;
                        const auto entry = [&](size_t per_line) {
                          return block_size == 0
                                     ? along
                                     : (line / blocked.length * per_line + along / block_size) *
                                               blocked.inner +
                                           i % blocked.inner;
                        };
                        const int32_t zero = context.at(zeros.address) != nullptr
                                                 ? zeros.at(context, entry(zero_blocks))
                                                 : middle;
                        context.at(out)[row * picked.inner + i - start] =
                            static_cast<float>(codes.at(context, i) - zero) *
                            context.at(factors)[entry(blocks)];
                      }
                    }
                  });
  });
}

constexpr const char* attributes = "bits:int block_size:int gather_axis:int quantize_axis:int";

constexpr Operator operators[] = {
    {.name = "com.microsoft.GatherBlockQuantized",
     .inputs = "table:any indices:index scales:T zero_points:any?",
     .outputs = "y:T",
     .types = types::float32 | types::nibbles,
     .attributes = attributes,
     .infer = infer_gather,
     .plan = plan_gather,
     .traits = Trait::checks_constants},
    {.name = "fourlane.GatherDequantized",
     .inputs = "table:any indices:index scales:T zero_points:any?",
     .outputs = "y:T",
     .types = types::float32 | types::nibbles,
     .attributes = attributes,
     .plan = plan_gather,
     .variant = variant_of(Form::dequantized)},
};

}  // namespace

std::span<const Operator> block_table_operators() { return operators; }

}  // namespace fourlane
