// String tensors, as arrays of JavaScript's strings.
#pragma once

#include "wasm/calls.h"

namespace fourlane::wasm {

// A lone surrogate becomes U+FFFD. The array has a string for each element of the shape.
Tensor strings_of(const JsValue& array, const Shape& shape);
JsValue strings_to_js(const TensorView& tensor);

}  // namespace fourlane::wasm
