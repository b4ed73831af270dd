// How calls cross from JavaScript. Objects cross as their addresses, and lists of numbers through
// the mailbox, so that a run converts nothing. web/wasm/exports.ts declares the other side.
#pragma once

#include <emscripten/bind.h>
#include <emscripten/val.h>

#include "fourlane.h"

namespace fourlane::wasm {

using emscripten::val;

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

// These two take the place of Embind's, which write to address 0 when the memory is full.
val to_js(std::string_view text);
std::string text_of(const val& text);

val to_js(const Port& port);

}  // namespace fourlane::wasm
