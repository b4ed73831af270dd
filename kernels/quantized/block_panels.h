// How the operands of rounded_gemm() lie in memory.
//
// A panel is four vectors wide. For each block it has a scale for each column, then a vector with
// any zero points, and then the quantized values. Those come a word of each column at a time, so a
// lane sums one column. A lane of the zero points has those of its four columns, from the lowest
// bits. In 4 bits they fill one half of the lane, and the other half repeats them.
//
// A tile of rounded rows has, for each group, a record of each row: a RoundedGroup, and then the
// values. Those are signed bytes, or have 16 bits where the host has no dot product of bytes.
#pragma once

#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {

inline constexpr size_t panel_vectors = 4;
inline constexpr size_t panel_columns = panel_vectors * lanes;
static_assert(panel_columns == BlockPanels::columns_in_panel(panel_width));

struct RoundedGroup {
  float scale;
  // Minus the sum of the rounded values, times the zero point unless the weights have their own.
  // Where products are summed in 16-bit pairs, each half has the values that go to that half.
  uint32_t correction;
};

constexpr size_t record_bytes(ByteDot dot) {
  return sizeof(RoundedGroup) + (dot == ByteDot::none ? 64 : 32);
}

// A sum of two products of whole bytes would saturate.
inline ByteDot dot_for(const BlockPanels& layout) {
  return layout.bits == 8 && layout.dot == ByteDot::unsigned_pairs ? ByteDot::none : layout.dot;
}

// The weights are the unsigned operand of a dot product. Arm has none, so there whole bytes are
// made signed by taking this from them, and from their zero points.
constexpr int32_t weight_offset(ByteDot dot, size_t bits) {
  return bits == 8 && dot == ByteDot::signed_quads ? 128 : 0;
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
