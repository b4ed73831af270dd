// With the attribute "state_window", a state has a first axis of that many slots. They hold the
// states after each of the last tokens, so that a decoder can go back to one of those.
#pragma once

#include "ops/common/loop_nest.h"

namespace fourlane {

// 0 for a state without slots.
inline size_t state_window_of(const Attributes& attributes) {
  const int64_t window = attributes.integer("state_window");
  if (window < 0 || window > 8) fail(ErrorCode::bad_attribute, "state_window must be from 0 to 8");
  return static_cast<size_t>(window);
}

inline Shape in_window(const Shape& state, size_t window) {
  return window != 0 ? with_axis(state, 0, window) : state;
}

// The latest of the states.
inline Operand last_slot(const Operand& states, size_t window) {
  if (window == 0) return states;
  const Shape state = without_axis(states.shape, 0);
  return states.view(state, (window - 1) * state.elements());
}

}  // namespace fourlane
