// The functions that web/ calls. Objects cross as their addresses, and lists of numbers through
// the mailbox, so that a run converts nothing. web/wasm.ts declares the other side.
#include <emscripten/bind.h>
#include <emscripten/val.h>

#include <new>
#include <stdexcept>

#include "fourlane.h"

namespace fourlane {
namespace {

using emscripten::val;

// An address, or a count. 0 means that the call failed, and takeError() says why.
using Result = uintptr_t;
constexpr Result succeeded = 1;

// Holds a shape, a list of outputs, or the results of a run. web/ sees to its size.
std::vector<size_t> mailbox;
Error last_error(ErrorCode::bad_input, "");

template <class Work>
Result guarded(Work work) {
  try {
    return work();
  } catch (Error& error) {
    last_error = std::move(error);
  } catch (const std::exception&) {
    // Only containers that cannot grow throw anything else. Unwinding has made room for this.
    last_error = Error(ErrorCode::out_of_memory, "the engine's memory, 4 GB at most, is full");
  }
  return 0;
}

template <class Object>
Object& at(uintptr_t address) {
  return *reinterpret_cast<Object*>(address);  // NOLINT(performance-no-int-to-ptr)
}

Result address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

class JavaScriptSource final : public ByteSource {
 public:
  JavaScriptSource(val read, double size) : read_(std::move(read)), size_(size) {}

  uint64_t size() const override { return static_cast<uint64_t>(size_); }
  void read(uint64_t offset, size_t count, std::byte* to) override {
    read_(static_cast<double>(offset), count, address_of(to));
  }

 private:
  val read_;
  double size_;
};

val describe(std::span<const Port> ports) {
  val list = val::array();
  for (const Port& port : ports) {
    val shape = port.shape ? val::array() : val::null();
    for (const Dimension& dimension : port.shape.value_or(std::vector<Dimension>())) {
      shape.call<void>("push", dimension.size           ? val(static_cast<double>(*dimension.size))
                               : dimension.name.empty() ? val::null()
                                                        : val(dimension.name));
    }
    val entry = val::object();
    entry.set("name", val(port.name));
    entry.set("type", val(name_of(port.type)));
    entry.set("shape", shape);
    entry.set("hasDefault", val(port.has_default));
    list.call<void>("push", entry);
  }
  return list;
}

val take_error() {
  val error = val::object();
  error.set("code", val(name_of(last_error.code())));
  error.set("message", val(std::string(last_error.what())));
  return error;
}

val instruction_set() { return val(instruction_sets()[0]); }

Result reserve_mailbox(size_t words) {
  return guarded([&] {
    mailbox.resize(std::max(words, mailbox.size()));
    return address_of(mailbox.data());
  });
}

Result load_model(val read, double size) {
  return guarded([&] {
    JavaScriptSource source(std::move(read), size);
    return address_of(new Model(Model::load(source)));
  });
}

val model_ports(uintptr_t model, bool outputs) {
  return describe(outputs ? at<Model>(model).outputs() : at<Model>(model).inputs());
}

void free_model(uintptr_t model) { delete &at<Model>(model); }

Result create_session(uintptr_t model, size_t output_count) {
  return guarded(
      [&] { return address_of(new Session(at<Model>(model), {mailbox.data(), output_count})); });
}

Result stage_input(uintptr_t session, size_t input, size_t rank) {
  return guarded([&] {
    Shape shape;
    for (size_t axis = 0; axis < rank; ++axis) shape.push_back(mailbox[axis]);
    return address_of(at<Session>(session).input(input, shape));
  });
}

void clear_input(uintptr_t session, size_t input) { at<Session>(session).clear_input(input); }

// For each output: its address, its rank and its sizes. The caller has reserved the room.
void post_outputs(const Session& session) {
  size_t* word = mailbox.data();
  for (size_t i = 0; i < session.output_count(); ++i) {
    const TensorView output = session.output(i);
    *word++ = address_of(output.data);
    *word++ = output.shape.rank();
    for (const size_t size : output.shape) *word++ = size;
  }
}

Result run(uintptr_t session) {
  return guarded([&] {
    at<Session>(session).run();
    post_outputs(at<Session>(session));
    return succeeded;
  });
}

// One more than `succeeded` if the outputs have been posted.
Result pin_outputs(uintptr_t session) {
  return guarded([&] {
    if (!at<Session>(session).pin_outputs()) return succeeded;
    post_outputs(at<Session>(session));
    return succeeded + 1;
  });
}

Result retire_session(uintptr_t session) {
  return guarded([&] {
    at<Session>(session).retire();
    return succeeded;
  });
}

void free_session(uintptr_t session) { delete &at<Session>(session); }

}  // namespace

EMSCRIPTEN_BINDINGS(fourlane) {
  using emscripten::function;
  function("takeError", take_error);
  function("instructionSet", instruction_set);
  function("reserveMailbox", reserve_mailbox);
  function("loadModel", load_model);
  function("modelPorts", model_ports);
  function("freeModel", free_model);
  function("createSession", create_session);
  function("stageInput", stage_input);
  function("clearInput", clear_input);
  function("run", run);
  function("pinOutputs", pin_outputs);
  function("retireSession", retire_session);
  function("freeSession", free_session);
}

}  // namespace fourlane
