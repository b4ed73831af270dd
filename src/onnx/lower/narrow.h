#pragma once

#include "onnx/translate.h"

namespace fourlane::onnx {

// Takes over a node that reads or makes a narrow type. It either adds the nodes and returns true,
// or changes the node into one that the usual translation takes. Any other node stays as it is.
bool lower_narrow(Translation& t);

// `x`, with an element in each byte if it is a packed constant.
ValueId unpacked(Builder& builder, ValueId x);

// Requires the full engine for each narrow type that a value has, even one that no node reads.
void note_narrow_types(Graph& graph);

}  // namespace fourlane::onnx
