#pragma once

#include "onnx/protobuf.h"

namespace fourlane::onnx {

// For a file that failed to parse: throws `badModel` saying what it is instead, if that shows.
void refuse_other_kind_of_file(File& file);

}  // namespace fourlane::onnx
