#include "kernels/quantized/panels.h"

#include <algorithm>
#include <cstdlib>
#include <new>

namespace fourlane::kernels::FOURLANE_TARGET {
namespace {

constexpr size_t alignment = 64;

// The weights of one vector of columns, a group at a time.
class GroupReader {
 public:
  GroupReader(const QuantizedPacking& packing, const uint8_t* from, size_t vector)
      : shape_(packing.shape), flip_(packing.is_signed ? 0 : 0x80) {
    const size_t padded = rounded_up(shape_.columns, panel_width);
    const size_t column = vector * lanes % padded;
    count_ = std::min(lanes, shape_.columns - std::min(column, shape_.columns));
    corner_ = from + (count_ == 0 ? 0
                                  : vector * lanes / padded * packing.matrix_stride +
                                        column * shape_.column_stride);
  }

  // Fills [lane][size], with zeros past the matrix.
  void read(size_t size, int8_t* group) {
    const size_t stride = shape_.column_stride;
    for (size_t i = 0; i < size; ++i) {
      const size_t count = tap_ < shape_.taps ? count_ : 0;
      const size_t at = tap_ * shape_.tap_stride + k_ * shape_.depth_stride;
      for (size_t lane = 0; lane < lanes; ++lane) {
        group[lane * size + i] =
            static_cast<int8_t>(lane < count ? corner_[at + lane * stride] ^ flip_ : 0);
      }
      if (++k_ == shape_.depth) {
        k_ = 0;
        ++tap_;
      }
    }
  }

 private:
  const Packing shape_;
  const uint8_t flip_;
  const uint8_t* corner_;
  size_t count_, tap_ = 0, k_ = 0;
};

// Whether the two products of a pair of weights could overflow 16 bits. Weights of opposite signs
// cannot, and their sum is always within the bound, so they need no test of their own.
bool could_saturate(const int8_t* group) {
  bool found = false;
  for (size_t i = 0; i < 4 * lanes; i += 2) found |= std::abs(group[i] + group[i + 1]) > 128;
  return found;
}

size_t vector_count(const QuantizedPacking& packing) {
  return packing.matrices * (rounded_up(packing.shape.columns, panel_width) / lanes);
}

size_t depth_of(const QuantizedPacking& packing) {
  return rounded_up(packing.shape.taps * packing.shape.depth, group_of(packing.dot));
}

uint64_t weights_offset(uint64_t vectors) {
  return alignment + (4 * (vectors * lanes + vectors + 1) + alignment - 1) / alignment * alignment;
}

[[gnu::noinline]] size_t count_spills(const QuantizedPacking& packing, const uint8_t* from,
                                      size_t vector) {
  GroupReader reader(packing, from, vector);
  size_t spills = 0;
  for (size_t k = depth_of(packing); k > 0; k -= 4) {
    int8_t group[4 * lanes];
    reader.read(4, group);
    if (could_saturate(group)) ++spills;
  }
  return spills;
}

// Packs one vector of columns. Its spills go from `spill` on, and their end is returned.
template <size_t Group>
[[gnu::noinline]] Spill* pack_vector(const QuantizedPacking& packing, GroupReader reader,
                                     int8_t* to, int32_t* column_sums, Spill* spill) {
  uint32_t sums[lanes] = {};
  const size_t depth = depth_of(packing);
  for (size_t k = 0; k < depth; k += Group, to += Group * panel_width) {
    int8_t group[Group * lanes];
    reader.read(Group, group);
    for (size_t i = 0; i < Group * lanes; ++i) sums[i / Group] += static_cast<uint32_t>(group[i]);
    if constexpr (Group == 4) {
      if (packing.dot == ByteDot::unsigned_pairs && could_saturate(group)) {
        for (size_t i = 0; i < Group * lanes; ++i) {
          spill->weights[i] = static_cast<int8_t>(group[i] / 2);
          group[i] = static_cast<int8_t>(group[i] - spill->weights[i]);
        }
        (spill++)->position = static_cast<uint32_t>(k);
      }
    }
    std::memcpy(to, group, sizeof group);
  }
  std::memcpy(column_sums, sums, sizeof sums);
  return spill;
}

// The rows of a dense matrix are packed in bands of this many, so that it is read in order.
constexpr size_t band_rows = 8;

// The vector at element `at` of a matrix, which may overhang its end, with `zero` past that.
[[gnu::noinline]] Ints load_overhang(const uint8_t* matrix, size_t size, size_t at, uint8_t zero) {
  uint8_t values[lanes];
#pragma GCC unroll 1
  for (size_t i = 0; i < lanes; ++i) values[i] = at + i < size ? matrix[at + i] : zero;
  return load_widened(values);
}

// Packs one band of a dense matrix that has no spills, and adds it to the sums of the columns. The
// columns that pad the last panel get the start of the next row: nothing uses their results.
template <size_t Group>
[[gnu::noinline]] void pack_band(const QuantizedPacking& packing, const uint8_t* matrix,
                                 size_t first, int8_t* weights, int32_t* column_sums) {
  const size_t columns = packing.shape.columns;
  const size_t size = packing.shape.depth * columns;
  const size_t depth = depth_of(packing);
  const size_t last = std::min(first + band_rows, depth);
  const uint8_t zero = packing.is_signed ? 0 : 0x80;
  const Ints to_unsigned = zero ^ 0x80;
  const Ints to_signed = static_cast<int32_t>(Group == 4 ? 0x80808080 : 0x8080);
  const Ints excess = static_cast<int32_t>(0x80 * (last - first));
  for (size_t column = 0; column < rounded_up(columns, panel_width); column += lanes) {
    Ints sums = first == 0 ? 0 : load_words(column_sums + column);
    const size_t in_panel = column % panel_width;
    for (size_t k = first; k < last; k += Group) {
      Ints group = to_signed;
      for (size_t i = 0; i < Group; ++i) {
        const size_t at = (k + i) * columns + column;
        const Ints row = to_unsigned ^ (at + lanes <= size ? load_widened(matrix + at)
                                                           : load_overhang(matrix, size, at, zero));
        sums = sums + row;
        group = group ^ row << static_cast<int>(8 * i);
      }
      int8_t* const to = weights + (column - in_panel) * depth + k * panel_width + in_panel * Group;
      if constexpr (Group == 4) {
        store_words(to, group);
      } else {
        store_narrowed(reinterpret_cast<uint16_t*>(to), group);
      }
    }
    store_words(column_sums + column, sums - excess);
  }
}

}  // namespace

uint64_t measure_quantized(QuantizedPacking& packing, const uint8_t* from) {
  const uint64_t vectors =
      uint64_t{packing.matrices} * (rounded_up(packing.shape.columns, panel_width) / lanes);
  uint64_t spills = 0;
  if (packing.dot == ByteDot::unsigned_pairs) {
    for (size_t i = 0; from != nullptr && i < vectors; ++i)
      spills += count_spills(packing, from, i);
    // ByteDot::none takes about 1.4 times as long, so it wins once a third of the groups spill.
    if (from == nullptr || 3 * spills > vectors * (depth_of(packing) / 4)) {
      packing.dot = ByteDot::none;
      spills = 0;
    }
  }
  return weights_offset(vectors) + vectors * lanes * rounded_up(depth_of(packing), 4) +
         spills * sizeof(Spill);
}

void pack_quantized(const QuantizedPacking& packing, const uint8_t* from, std::byte* packed) {
  static_assert(sizeof(QuantizedPanels) <= alignment);
  const size_t vectors = vector_count(packing);
  const size_t depth = depth_of(packing);
  const auto weights = static_cast<size_t>(weights_offset(vectors));
  const QuantizedPanels& panels =
      *new (packed) QuantizedPanels{packing.dot, depth,
                                    alignment,   alignment + 4 * vectors * lanes,
                                    weights,     weights + vectors * lanes * rounded_up(depth, 4)};
  auto* const starts = reinterpret_cast<uint32_t*>(packed + panels.spill_starts);
  auto* const first_spill = reinterpret_cast<Spill*>(packed + panels.spills);
  Spill* spill = first_spill;
  const size_t group = group_of(packing.dot);
  auto* const column_sums = reinterpret_cast<int32_t*>(packed + panels.column_sums);
  auto* const first_weight = reinterpret_cast<int8_t*>(packed + weights);
  const Packing& shape = packing.shape;
  if (packing.dot != ByteDot::unsigned_pairs && shape.taps == 1 && shape.column_stride == 1 &&
      shape.depth_stride == shape.columns && depth > 0) {
    std::fill_n(starts, vectors + 1, 0);
    const size_t columns = rounded_up(shape.columns, panel_width);
    for (size_t i = 0; i < packing.matrices; ++i) {
      for (size_t first = 0; first < depth; first += band_rows) {
        (group == 2 ? pack_band<2> : pack_band<4>)(packing, from + i * packing.matrix_stride, first,
                                                   first_weight + i * columns * depth,
                                                   column_sums + i * columns);
      }
    }
    return;
  }
  starts[0] = 0;
  for (size_t i = 0; i < vectors; ++i) {
    spill =
        (group == 2 ? pack_vector<2> : pack_vector<4>)(packing, GroupReader(packing, from, i),
                                                       first_weight + i / 2 * panel_width * depth +
                                                           i % 2 * lanes * group,
                                                       column_sums + i * lanes, spill);
    starts[i + 1] = static_cast<uint32_t>(spill - first_spill);
  }
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
