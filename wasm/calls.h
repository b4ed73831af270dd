// How calls cross from JavaScript. Objects cross as their addresses, and lists of numbers through
// the mailbox, so that a run converts nothing. web/wasm/exports.ts declares the other side.
#pragma once

#include "fourlane.h"
#include "js_value.h"

namespace fourlane::wasm {

// An address, or a count. 0 means that the call failed, and takeError() says why.
using Result = uintptr_t;
inline constexpr Result succeeded = 1;

// Holds a shape, a list of outputs, or the results of a call. web/ sees to its size.
std::vector<size_t>& mailbox();
Shape posted_shape(size_t rank);

// Keeps the exception in flight for takeError().
void note_error();

template <class Work>
Result guarded(Work work) {
  try {
    return work();
  } catch (...) {
    note_error();
    return 0;
  }
}

template <class Object>
Object& at(uintptr_t address) {
  return *reinterpret_cast<Object*>(address);  // NOLINT(performance-no-int-to-ptr)
}

inline Result address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

// What every model of this engine is compiled with.
ModelOptions& model_options();

JsValue to_js(const Port& port);
// As a list of [key, value].
JsValue to_js(std::span<const MetadataEntry> metadata);

}  // namespace fourlane::wasm
