#include "ops/common/map.h"

#include <algorithm>

namespace fourlane {
namespace {

using element_loops::block;
using element_loops::repeat_elements;
using element_loops::repeat_run;

constexpr size_t most_operands = 3;
constexpr size_t strip_bytes = 8192;
constexpr size_t widest = sizeof(uint64_t);

struct StripBuffer {
  // Repeating may write past the strip.
  alignas(16) std::byte bytes[strip_bytes + 16];

  // For a strip that ends within its first block, all of which a loop may read.
  void clear_block() {
    static constexpr std::byte zero{};
    repeat_elements(&zero, 1, 1, block * widest, bytes);
  }
};

// The type that a cast comes to next, where no single loop does it.
DataType type_between(DataType from, DataType to) {
  if (from == DataType::uint32) return DataType::int64;
  const bool is_unsigned_word = to == DataType::uint32 || to == DataType::uint64;
  return from == DataType::float32 && is_unsigned_word ? DataType::float64 : DataType::int32;
}

// Casts a strip, of which it may touch whole blocks.
void cast_strip(const kernels::KernelSet& kernels, DataType from, const std::byte* in, DataType to,
                std::byte* y, size_t count) {
  StripBuffer between[2];
  count = (count + block - 1) / block * block;
  for (size_t turn = 0; from != to; ++turn) {
    ElementLoop* loop = nullptr;
    DataType next = to;
    if (is_half(from)) {
      next = DataType::float32;
    } else if (is_half(to) && from == DataType::float64) {
      next = DataType::float32;
      loop = element_loops::round_to_odd;
    } else if (!is_half(to) || from != DataType::float32) {
      // float32 holds every integer that is finite as a float16, but not as a bfloat16.
      if (is_half(to)) next = to == DataType::float16 ? DataType::float32 : DataType::float64;
      while ((loop = element_loops::cast(loop_type(from), loop_type(next))) == nullptr)
        next = type_between(from, next);
    }
    std::byte* const out = next == to ? y : between[turn % 2].bytes;
    if (loop != nullptr) {
      loop(in, nullptr, nullptr, out, count);
    } else if (is_half(from)) {
      kernels.widen(half_format(from), reinterpret_cast<const uint16_t*>(in),
                    reinterpret_cast<float*>(out), count);
    } else {
      kernels.narrow(half_format(to), reinterpret_cast<const float*>(in),
                     reinterpret_cast<uint16_t*>(out), count);
    }
    from = next;
    in = out;
  }
}

// An operand, as it lies beside the result.
struct Source {
  enum class Kind : uint8_t { absent, dense, scalar, broadcast };

  Kind kind = Kind::absent;
  DataType type = DataType::unknown;
  uint8_t width = 0;
  Address address;
  // For a broadcast. Its loops take turns in repeating the operand and in moving through it.
  LoopNest nest{};

  // Writes the elements that lie beside those of the result from `first` on.
  void expand(const std::byte* data, size_t first, size_t count, std::byte* to) const {
    const size_t columns = nest.columns().extent;
    while (count > 0) {
      size_t offset = 0;
      for (size_t level = nest.depth, rest = first; rest > 0; rest /= nest.loops[level].extent) {
        --level;
        offset += rest % nest.loops[level].extent * nest.loops[level].strides[0];
      }
      // Whole rows of one matrix, or else a piece of one row.
      const size_t length = std::min(count, columns - first % columns);
      const size_t rows_left = nest.rows().extent - first / columns % nest.rows().extent;
      const size_t rows = length == columns ? std::min(count / columns, rows_left) : 1;
      if (nest.columns().strides[0] == 0) {
        repeat_elements(data + offset * width, width, rows, length, to);
      } else {
        repeat_run(data + offset * width, length * width, rows, to);
      }
      first += rows * length;
      count -= rows * length;
      to += rows * length * width;
    }
  }

  // The elements of a strip: where they lie, or else in `buffer`.
  const std::byte* read(const StepContext& context, size_t first, size_t count,
                        StripBuffer& buffer) const {
    const std::byte* const data = context.at<std::byte>(address);
    if (kind == Kind::scalar) {
      repeat_elements(data, width, 1, std::max(count, block), buffer.bytes);
      return buffer.bytes;
    }
    if (count < block) buffer.clear_block();
    if (kind == Kind::broadcast) {
      expand(data, first, count, buffer.bytes);
    } else if (count < block) {
      repeat_run(data + first * width, count * width, 1, buffer.bytes);
    } else {
      return data + first * width;
    }
    return buffer.bytes;
  }
};

struct Map {
  Mapping mapping;
  Source sources[most_operands];
  DataType type;
  Address y;
  size_t count, strip_length;

  // Each strip has whole blocks, but for a last one that is shorter than a block.
  void apply(const StepContext& context, size_t begin, size_t end) const {
    StripBuffer held[most_operands], uncast, tail;
    const std::byte* operands[most_operands] = {};
    const size_t width = size_of(type);
    for (size_t first = begin, length = 0; first < end; first += length) {
      length = std::min(strip_length, end - first);
      if (length > block) length -= length % block;
      for (size_t k = 0; k < most_operands && sources[k].kind != Source::Kind::absent; ++k) {
        const Source& source = sources[k];
        if (source.kind == Source::Kind::scalar && first != begin) continue;
        const bool is_cast = mapping.takes != DataType::unknown && mapping.takes != source.type;
        operands[k] = source.read(context, first, length, is_cast ? uncast : held[k]);
        if (!is_cast) continue;
        cast_strip(context.kernels, source.type, operands[k], mapping.takes, held[k].bytes, length);
        operands[k] = held[k].bytes;
      }
      std::byte* const place = context.at<std::byte>(y) + first * width;
      std::byte* const out = length < block ? tail.bytes : place;
      if (mapping.loop == nullptr) {
        cast_strip(context.kernels, sources[0].type, operands[0], type, out, length);
      } else if (mapping.gives == DataType::unknown || mapping.gives == type) {
        mapping.loop(operands[0], operands[1], operands[2], out, length);
      } else {
        if (length < block) uncast.clear_block();
        mapping.loop(operands[0], operands[1], operands[2], uncast.bytes, length);
        cast_strip(context.kernels, mapping.gives, uncast.bytes, type, out, length);
      }
      if (out != place) repeat_run(out, length * width, 1, place);
    }
  }

  void operator()(const StepContext& context) const {
    context.split((count - 1) / block + 1, block * mapping.cost,
                  [&](size_t first, size_t last, size_t /*thread*/) {
                    apply(context, first * block,
                          static_cast<size_t>(std::min<uint64_t>(count, uint64_t{last} * block)));
                  });
  }
};

}  // namespace

void emit_map(Planning& p, const Mapping& mapping, const Operand& y, const Operand& a,
              const Operand& b, const Operand& c) {
  Map map{.mapping = mapping, .type = y.type, .y = y.address, .count = y.elements()};
  if (map.count == 0) return;
  // A cast may pass through the widest type.
  const bool casts = mapping.loop == nullptr || mapping.takes != DataType::unknown ||
                     mapping.gives != DataType::unknown;
  size_t width = casts ? widest : size_of(y.type);
  Source* source = map.sources;
  for (const Operand* operand : {&a, &b, &c}) {
    if (!*operand) break;
    *source = {Source::Kind::dense, operand->type, static_cast<uint8_t>(size_of(operand->type)),
               operand->address};
    if (operand->elements() == 1) {
      source->kind = Source::Kind::scalar;
    } else if (operand->elements() != map.count) {
      source->kind = Source::Kind::broadcast;
      source->nest = make_nest(p, y.shape, {broadcast_strides(operand->shape, y.shape)});
    }
    width = std::max<size_t>(width, source++->width);
  }
  map.strip_length = strip_bytes / width;
  const Touches touches{a.address, b.address, y.address};
  p.step(map, c ? nullptr : &touches);
}

}  // namespace fourlane
