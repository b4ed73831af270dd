// How the harness shows tensors and errors.
#pragma once

#include <exception>
#include <string>

#include "fourlane.h"

namespace harness {

// Such as "float32[2, 3]".
std::string describe(const fourlane::TensorView& tensor);
// The message, after its code if it has one. It is escaped, since it may quote a file's name.
std::string describe(const std::exception& error);

}  // namespace harness
