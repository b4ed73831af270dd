// A second device that JavaScript implements.
#pragma once

#include "api/device_api.h"
#include "calls.h"

namespace fourlane::wasm {

// `host` is the DeviceHost of web/wasm/device_host.ts. Null if that is undefined.
std::shared_ptr<Device> device_of(const JsValue& host);

}  // namespace fourlane::wasm
