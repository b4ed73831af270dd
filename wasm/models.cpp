// Loading and running models.
#include "device.h"
#include "files.h"

namespace fourlane::wasm {
namespace {

// `precision` counts as Precision does, and `last_position` is an array of names.
Result load_model(const val& files, uint32_t precision, const val& last_position,
                  const val& device) {
  return guarded([&] {
    JavaScriptSource model(files);
    JavaScriptSource weights(files);
    ModelOptions options = model_options();
    options.precision = static_cast<Precision>(precision);
    for (size_t i = 0; !last_position[i].isUndefined(); ++i)
      options.last_position.push_back(text_of(last_position[i]));
    options.external_data = [&](const std::string& name) { return weights.open(name); };
    return address_of(new Model(DeviceApi::load(model, options, device_of(device))));
  });
}

val model_ports(uintptr_t model, bool outputs) {
  val list = val::array();
  for (const Port& port : outputs ? at<Model>(model).outputs() : at<Model>(model).inputs()) {
    list.call<void>("push", to_js(port));
  }
  return list;
}

Result describe_model(uintptr_t model, val holder) {
  return guarded([&] {
    holder.set("text", to_js(at<Model>(model).describe()));
    return succeeded;
  });
}

void free_model(uintptr_t model) { delete &at<Model>(model); }

// The mailbox has the outputs, and then an output and an input for each state.
Result create_session(uintptr_t model, size_t output_count, size_t state_count) {
  return guarded([&] {
    const size_t* const pairs = mailbox().data() + output_count;
    std::vector<Carry> states(state_count);
    for (size_t i = 0; i < state_count; ++i) states[i] = {pairs[2 * i], pairs[2 * i + 1]};
    auto* const session = new Session(at<Model>(model), {mailbox().data(), output_count}, states);
    DeviceApi::lend_inputs(*session);
    return address_of(session);
  });
}

Result stage_input(uintptr_t session, size_t input, size_t rank) {
  return guarded([&] { return address_of(at<Session>(session).input(input, posted_shape(rank))); });
}

void clear_input(uintptr_t session, size_t input) { at<Session>(session).clear_input(input); }

// Its address, its rank and its sizes. The caller has reserved the room.
size_t* post_tensor(const TensorView& tensor, size_t* word) {
  *word++ = address_of(tensor.data);
  *word++ = tensor.shape.rank();
  return std::copy(tensor.shape.begin(), tensor.shape.end(), word);
}

void post_outputs(const Session& session) {
  size_t* word = mailbox().data();
  for (size_t i = 0; i < session.output_count(); ++i) word = post_tensor(session.output(i), word);
}

Result post_state(uintptr_t session, size_t input) {
  return guarded([&] {
    post_tensor(at<Session>(session).state(input), mailbox().data());
    return succeeded;
  });
}

// One more than `succeeded` if the run has paused for a second device.
Result run(uintptr_t session, size_t resumes) {
  return guarded([&] {
    if (!DeviceApi::run(at<Session>(session), resumes != 0)) return succeeded + 1;
    post_outputs(at<Session>(session));
    return succeeded;
  });
}

// `sink` is the ProfileSink of web/wasm/exports.ts.
Result profile(uintptr_t session, val sink) {
  return guarded([&] {
    const Profile found = at<Session>(session).profile([&] { return sink.call<double>("now"); });
    sink.set("weightBytes", static_cast<double>(found.weight_bytes));
    sink.set("activationBytes", static_cast<double>(found.activation_bytes));
    for (const Profile::Step& step : found.steps) {
      std::copy(step.shape.begin(), step.shape.end(), mailbox().begin());
      sink.call<void>("add", to_js(step.name), to_js(step.op_type), to_js(step.kernel),
                      step.shape.rank(), step.milliseconds);
    }
    return succeeded;
  });
}

size_t shrink_session(uintptr_t session) { return at<Session>(session).shrink(); }

// One more than `succeeded` if the outputs have been posted.
Result pin_outputs(uintptr_t session) {
  return guarded([&] {
    if (!at<Session>(session).pin_outputs()) return succeeded;
    post_outputs(at<Session>(session));
    return succeeded + 1;
  });
}

// About the bytes that it keeps.
size_t retire_session(uintptr_t session) {
  constexpr size_t overhead = 1024;
  return at<Session>(session).retire() + overhead;
}

void free_session(uintptr_t session) { delete &at<Session>(session); }

}  // namespace

EMSCRIPTEN_BINDINGS(models) {
  using emscripten::function;
  function("loadModel", load_model);
  function("modelPorts", model_ports);
  function("describeModel", describe_model);
  function("profile", profile);
  function("freeModel", free_model);
  function("createSession", create_session);
  function("stageInput", stage_input);
  function("clearInput", clear_input);
  function("run", run);
  function("postState", post_state);
  function("shrinkSession", shrink_session);
  function("pinOutputs", pin_outputs);
  function("retireSession", retire_session);
  function("freeSession", free_session);
}

}  // namespace fourlane::wasm
