// How the operands of rounded_gemm() lie in memory.
//
// A panel has, for each block, a scale for each column, then any zero points in 16 bits, and then
// the quantized values. Those come a word of each column at a time, so a lane sums one column.
//
// A tile of rounded rows has, for each group, a record of each row: a RoundedGroup, and then the
// values. Those are signed bytes, or have 16 bits where the host has no dot product of bytes.
#pragma once

#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {

struct RoundedGroup {
  float scale;
  // Minus the sum of the rounded values, which fits 16 bits.
  int32_t negated_sum;
  // That times the zero point, or 0 if the weights have zero points of their own.
  int32_t correction;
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
inline int32_t weight_offset(const BlockPanels& layout) {
  return layout.bits == 8 && layout.dot == ByteDot::signed_quads ? 128 : 0;
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
