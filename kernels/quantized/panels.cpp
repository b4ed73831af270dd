#include "kernels/quantized/panels.h"

#include <algorithm>
#include <cstdlib>
#include <new>

#include "kernels/portable/interleave.h"

namespace fourlane::kernels::FOURLANE_TARGET {
namespace {

constexpr size_t alignment = 64;

// The weights of one vector of columns, a group at a time.
class GroupReader {
 public:
  GroupReader(const QuantizedPacking& packing, const uint8_t* from, size_t vector,
              size_t first_row = 0)
      : shape_(packing.shape), flip_(packing.is_signed ? 0 : 0x80), k_(first_row) {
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
  size_t count_, tap_ = 0, k_;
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

// Packs one vector of columns, from `first_row` on, and adds to their sums. Its spills go from
// `spill` on, and their end is returned.
template <size_t Group>
[[gnu::noinline]] Spill* pack_vector(const QuantizedPacking& packing, size_t first_row,
                                     GroupReader reader, int8_t* to, int32_t* column_sums,
                                     Spill* spill) {
  uint32_t sums[lanes];
  std::memcpy(sums, column_sums, sizeof sums);
  const size_t depth = depth_of(packing);
  for (size_t k = first_row; k < depth; k += Group, to += Group * panel_width) {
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

// Where the rows of the matrices are in one piece and nothing spills, this packs all but the last
// few, in bands, and returns how many. The columns that pad the last panel get the start of the
// next row: nothing uses their results.
size_t pack_whole_rows(const QuantizedPacking& packing, const uint8_t* from, int8_t* weights,
                       int32_t* column_sums) {
  constexpr size_t band_rows = 16;
  const Packing& shape = packing.shape;
  if (panel_width < 8 || packing.dot == ByteDot::unsigned_pairs || shape.taps != 1 ||
      shape.column_stride != 1 || shape.columns < panel_width || shape.depth == 0)
    return 0;
  const size_t columns = rounded_up(shape.columns, panel_width);
  const size_t rows = (columns == shape.columns ? shape.depth : shape.depth - 1) / 4 * 4;
  const size_t depth = depth_of(packing);
  for (size_t i = 0; i < packing.matrices; ++i) {
    for (size_t row = 0; row < rows; row += band_rows) {
      portable::interleave_weights({std::min(band_rows, rows - row), columns, shape.depth_stride,
                                    panel_width, depth, group_of(packing.dot), packing.is_signed},
                                   from + i * packing.matrix_stride + row * shape.depth_stride,
                                   weights + i * columns * depth + row * panel_width,
                                   column_sums + i * columns);
    }
  }
  return rows;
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
  std::fill_n(column_sums, vectors * lanes, 0);
  const size_t first_row = pack_whole_rows(packing, from, first_weight, column_sums);
  starts[0] = 0;
  for (size_t i = 0; i < vectors; ++i) {
    int8_t* const to =
        first_weight + (i / 2 * depth + first_row) * panel_width + i % 2 * lanes * group;
    spill = (group == 2 ? pack_vector<2> : pack_vector<4>)(packing, first_row,
                                                           GroupReader(packing, from, i, first_row),
                                                           to, column_sums + i * lanes, spill);
    starts[i + 1] = static_cast<uint32_t>(spill - first_spill);
  }
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
