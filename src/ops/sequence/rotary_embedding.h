#pragma once

#include "plan/planning.h"

namespace fourlane {

// Where the angles of a rotary embedding come from.
struct Angles {
  // With `positions` these are [positions, columns]. Without, they have a row for each token.
  Operand cos, sin;
  // Optional: [batch or 1, length].
  Operand positions;
  // How many of the columns are used.
  size_t pairs;
  bool is_interleaved;
};

// Rotates the first pairs of elements in each head. The result is laid out as a tensor of `rank`.
Heads rotated(Planning& p, const Heads& x, const Angles& angles, size_t rank);

// The positions of `length` tokens, counted on from each of the int64 `starts`. Their last axis, if
// they have one, has size 1.
Operand token_positions(Planning& p, const Operand& starts, size_t length);

}  // namespace fourlane
