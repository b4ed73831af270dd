#include "calls.h"

#include <algorithm>

#include "kernels/host.h"

namespace fourlane::wasm {
namespace {

// Empty for a container that could not grow. Reporting that must take no memory.
std::optional<Error>& last_error() {
  static std::optional<Error> error;
  return error;
}

val take_error() {
  const std::optional<Error> taken = std::exchange(last_error(), std::nullopt);
  val error = val::object();
  error.set("code", val(name_of(taken ? taken->code() : ErrorCode::out_of_memory)));
  error.set("message", to_js(taken ? taken->what() : "the memory is full"));
  return error;
}

val instruction_set() { return to_js(instruction_sets()[0]); }

void use_twelve_sums() { kernels::host_fits_twelve_sums = true; }

void limit_loops(double iterations) {
  model_options().max_loop_iterations = static_cast<uint64_t>(std::min(iterations, 0x1p62));
}

Result reserve_mailbox(size_t words) {
  return guarded([&] {
    mailbox().resize(std::max(words, mailbox().size()));
    return address_of(mailbox().data());
  });
}

val size_of_axis(const Dimension& dimension) {
  if (dimension.size) return val(static_cast<double>(*dimension.size));
  return dimension.name.empty() ? val::null() : to_js(dimension.name);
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
    last_error().reset();
  }
}

ModelOptions& model_options() {
  static ModelOptions options;
  return options;
}

val to_js(std::string_view text) {
  return val::module_property("readText")(address_of(text.data()), text.size());
}

std::string text_of(const val& text) {
  std::string bytes(val::module_property("textSize")(text).as<size_t>(), ' ');
  val::module_property("writeText")(text, address_of(bytes.data()), bytes.size());
  return bytes;
}

val to_js(const Port& port) {
  val shape = val::null();
  if (port.shape) {
    shape = val::array();
    for (const Dimension& dimension : *port.shape)
      shape.call<void>("push", size_of_axis(dimension));
  }
  val entry = val::object();
  entry.set("name", to_js(port.name));
  entry.set("type", val(name_of(port.type)));
  entry.set("shape", shape);
  entry.set("hasDefault", val(port.has_default));
  return entry;
}

EMSCRIPTEN_BINDINGS(calls) {
  emscripten::function("takeError", take_error);
  emscripten::function("instructionSet", instruction_set);
  emscripten::function("useTwelveSums", use_twelve_sums);
  emscripten::function("limitLoops", limit_loops);
  emscripten::function("reserveMailbox", reserve_mailbox);
}

}  // namespace fourlane::wasm
