#include "calls.h"

#include <algorithm>

#include "base/engines.h"
#include "kernels/host.h"

namespace fourlane::wasm {
namespace {

// Empty for a container that could not grow. Reporting that must take no memory.
std::optional<Error>& last_error() {
  static std::optional<Error> error;
  return error;
}

JsValue take_error() {
  const std::optional<Error> taken = std::exchange(last_error(), std::nullopt);
  JsValue error = JsValue::object();
  error.set("code", name_of(taken ? taken->code() : ErrorCode::out_of_memory));
  error.set("message", taken ? taken->what() : "the memory is full");
  return error;
}

JsValue instruction_set() { return instruction_sets()[0]; }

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

JsValue size_of_axis(const Dimension& dimension) {
  if (dimension.size) return *dimension.size;
  return dimension.name.empty() ? JsValue::null() : dimension.name;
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

JsValue to_js(const Port& port) {
  const JsValue shape = port.shape ? JsValue::array() : JsValue::null();
  if (port.shape) {
    for (const Dimension& dimension : *port.shape) shape.push(size_of_axis(dimension));
  }
  JsValue entry = JsValue::object();
  entry.set("name", port.name);
  entry.set("type", name_of(port.type));
  entry.set("shape", shape);
  entry.set("hasDefault", port.has_default);
  if (is_full_engine() && port.container != Container::none) {
    // In the order of Container.
    static constexpr const char* names[] = {"",    "sequence",   "optional", "optionalSequence",
                                            "map", "mapSequence"};
    entry.set("container", names[static_cast<size_t>(port.container)]);
    if (is_map(port.container)) entry.set("keyType", name_of(port.key_type));
  }
  return entry;
}

JsValue to_js(std::span<const MetadataEntry> metadata) {
  JsValue list = JsValue::array();
  for (const auto& [key, value] : metadata) {
    JsValue pair = JsValue::array();
    pair.push(key);
    pair.push(value);
    list.push(pair);
  }
  return list;
}

namespace {

[[gnu::constructor]] void export_functions() {
  export_function("takeError", take_error);
  export_function("instructionSet", instruction_set);
  export_function("useTwelveSums", use_twelve_sums);
  export_function("limitLoops", limit_loops);
  export_function("reserveMailbox", reserve_mailbox);
}

}  // namespace
}  // namespace fourlane::wasm
