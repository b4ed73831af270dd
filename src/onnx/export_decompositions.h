// The engine's operators that a file cannot have, written in those that it can.
#pragma once

#include "onnx/translate.h"

namespace fourlane::onnx {

// Adds other nodes in place of the node, and makes their results its outputs. Returns false, having
// added nothing, if the operator needs no decomposition.
bool decompose_for_export(Translation& t);

}  // namespace fourlane::onnx
