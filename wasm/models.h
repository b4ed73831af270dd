#pragma once

#include "device.h"

namespace fourlane::wasm {

// Calls `load`, which is one of DeviceApi's, and returns the model's address. `precision` counts as
// Precision does, and `last_position` is an array of names.
Result load_with(decltype(DeviceApi::load) load, ModelOptions options, const JsValue& files,
                 uint32_t precision, const JsValue& last_position, const JsValue& device);

}  // namespace fourlane::wasm
