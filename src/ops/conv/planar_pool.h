// Pooling along the rows of an image: for few channels, and for windows that are wide.
#pragma once

#include "ops/conv/window.h"

namespace fourlane {

// The variant of a pooling's row.
enum class PoolResult : uint8_t { max, average, sum };

// Plans the whole node, in float32, and returns true, if that promises to be faster than to go
// across the channels. `image` is the shape of its input as channels-last.
bool plan_planar_pool(Planning& p, const Geometry& geometry, const Shape& image);

// Turns the sums of the node's windows into averages, in place. Their spatial axes start at
// `first_axis`.
void emit_averaging(Planning& p, const Geometry& geometry, const Operand& sums, size_t first_axis);

// Casts the pooled floats of a scratch tensor to the type of the node's input. The maximum of
// nothing but padding is then the least value of that type.
Operand in_input_type(Planning& p, const Operand& y);

}  // namespace fourlane
