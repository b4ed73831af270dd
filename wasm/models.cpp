// Loading and running models.
#include "models.h"

#include "files.h"

namespace fourlane::wasm {

Result load_with(decltype(DeviceApi::load) load, ModelOptions options, const JsValue& files,
                 uint32_t precision, const JsValue& last_position, const JsValue& device) {
  JavaScriptSource model(files);
  JavaScriptSource weights(files);
  options.precision = static_cast<Precision>(precision);
  for (size_t i = 0; !last_position[i].is_undefined(); ++i)
    options.last_position.push_back(last_position[i].text());
  options.external_data = [&](const std::string& name) { return weights.open(name); };
  return address_of(new Model(load(model, options, device_of(device))));
}

namespace {

Result load_model(JsValue files, uint32_t precision, JsValue last_position, JsValue device) {
  return guarded([&] {
    return load_with(DeviceApi::load, model_options(), files, precision, last_position, device);
  });
}

JsValue model_ports(uintptr_t model, bool outputs) {
  JsValue list = JsValue::array();
  for (const Port& port : outputs ? at<Model>(model).outputs() : at<Model>(model).inputs()) {
    list.push(to_js(port));
  }
  return list;
}

JsValue model_metadata(uintptr_t model) { return to_js(at<Model>(model).metadata()); }

Result describe_model(uintptr_t model, JsValue holder) {
  return guarded([&] {
    holder.set("text", at<Model>(model).describe());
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
  for (size_t i = 0; i < session.output_count(); ++i)
    word = post_tensor(DeviceApi::flat_output(session, i), word);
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
Result profile(uintptr_t session, JsValue sink) {
  return guarded([&] {
    const Profile found = at<Session>(session).profile([&] { return sink.call("now").number(); });
    sink.set("weightBytes", static_cast<double>(found.weight_bytes));
    sink.set("activationBytes", static_cast<double>(found.activation_bytes));
    for (const Profile::Step& step : found.steps) {
      std::copy(step.shape.begin(), step.shape.end(), mailbox().begin());
      sink.call("add", step.name, step.op_type, step.kernel, step.shape.rank(), step.milliseconds);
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

[[gnu::constructor]] void export_functions() {
  export_function("loadModel", load_model);
  export_function("modelPorts", model_ports);
  export_function("modelMetadata", model_metadata);
  export_function("describeModel", describe_model);
  export_function("profile", profile);
  export_function("freeModel", free_model);
  export_function("createSession", create_session);
  export_function("stageInput", stage_input);
  export_function("clearInput", clear_input);
  export_function("run", run);
  export_function("postState", post_state);
  export_function("shrinkSession", shrink_session);
  export_function("pinOutputs", pin_outputs);
  export_function("retireSession", retire_session);
  export_function("freeSession", free_session);
}

}  // namespace

}  // namespace fourlane::wasm
