#pragma once

#include "onnx/protobuf.h"

namespace fourlane::onnx {

// For a file that failed to parse: throws `badModel` saying what it is instead, if that shows.
void refuse_other_kind_of_file(File& file);

// The same for a file of external data, whose tensors should lie in `span`. Any bytes can be
// weights, so this takes more proof, and the most if the file ends just where they do.
void refuse_other_kind_of_weights(File& file, std::string_view name, ByteRange span);

}  // namespace fourlane::onnx
