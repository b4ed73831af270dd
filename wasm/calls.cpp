#include "calls.h"

#include <algorithm>

namespace fourlane::wasm {
namespace {

Error& last_error() {
  static Error error(ErrorCode::bad_input, "");
  return error;
}

val take_error() {
  val error = val::object();
  error.set("code", val(name_of(last_error().code())));
  error.set("message", val(std::string(last_error().what())));
  return error;
}

val instruction_set() { return val(instruction_sets()[0]); }

Result reserve_mailbox(size_t words) {
  return guarded([&] {
    mailbox().resize(std::max(words, mailbox().size()));
    return address_of(mailbox().data());
  });
}

val to_js(const Dimension& dimension) {
  if (dimension.size) return val(static_cast<double>(*dimension.size));
  return dimension.name.empty() ? val::null() : val(dimension.name);
}

}  // namespace

std::vector<size_t>& mailbox() {
  static std::vector<size_t> words;
  return words;
}

Shape posted_shape(size_t rank) {
  Shape shape;
  for (size_t axis = 0; axis < rank; ++axis) shape.push_back(mailbox()[axis]);
  return shape;
}

void note_error() {
  try {
    throw;
  } catch (Error& error) {
    last_error() = std::move(error);
  } catch (const std::exception&) {
    // Only containers that cannot grow throw anything else. Unwinding has made room for this.
    last_error() = Error(ErrorCode::out_of_memory, "the engine's memory, 4 GB at most, is full");
  }
}

val to_js(const Port& port) {
  val shape = val::null();
  if (port.shape) {
    shape = val::array();
    for (const Dimension& dimension : *port.shape) shape.call<void>("push", to_js(dimension));
  }
  val entry = val::object();
  entry.set("name", val(port.name));
  entry.set("type", val(name_of(port.type)));
  entry.set("shape", shape);
  entry.set("hasDefault", val(port.has_default));
  return entry;
}

EMSCRIPTEN_BINDINGS(calls) {
  emscripten::function("takeError", take_error);
  emscripten::function("instructionSet", instruction_set);
  emscripten::function("reserveMailbox", reserve_mailbox);
}

}  // namespace fourlane::wasm
