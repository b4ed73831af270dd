#include "api/device_api.h"

#include "api/session_state.h"

namespace fourlane {

Model DeviceApi::load(ByteSource& onnx, const ModelOptions& options,
                      std::shared_ptr<Device> device) {
  auto program = std::make_shared<Program>();
  import_program(onnx, options, *program);
  return compiled(std::move(program), options, std::move(device));
}

Model DeviceApi::compiled(std::shared_ptr<Program> program, const ModelOptions& options,
                          std::shared_ptr<Device> device) {
  if (device) program->attached.emplace(*device);
  program->device = std::move(device);
  compile(*program, options);
  return Model(std::move(program));
}

void DeviceApi::leave_device(Model& model) {
  compile_for_cpu_alone(const_cast<Program&>(*model.program_));
}

void DeviceApi::lend_inputs(Session& session) {
  Session::State& state = *session.state_;
  state.borrows_inputs = state.states->count() == 0 && !state.program->attached;
}

DeviceBuffer& DeviceApi::input_buffer(Session& session, size_t input, size_t bytes) {
  Session::State& state = *session.state_;
  DeviceBuffer& buffer = state.executor->input_buffer(input, bytes, state.states->is_state(input));
  state.executor->set_input_on_device(input);
  state.states->set_on_device(input);
  return buffer;
}

void DeviceApi::leave_on_device(Session& session, size_t output) {
  session.state_->executor->leave_on_device(output, std::nullopt);
}

bool DeviceApi::run(Session& session, bool resumes) {
  session.state_->run(nullptr, resumes);
  return session.state_->has_outputs;
}

const TensorView& DeviceApi::flat_output(const Session& session, size_t output) {
  return session.state_->outputs[output];
}

const Port& DeviceApi::input_port(const Session& session, size_t input) {
  return session.state_->program->inputs[input];
}

Binding DeviceApi::device_output(Session& session, size_t output) {
  return session.state_->executor->device_output(output);
}

DeviceApi::DeviceState DeviceApi::device_state(Session& session, size_t input) {
  Session::State& state = *session.state_;
  const size_t bytes = state.states->bytes_on_device(input);
  if (bytes == 0) return {};
  return {&state.executor->input_buffer(input, bytes, /*is_state=*/true),
          {state.inputs[input].data(), bytes}};
}

}  // namespace fourlane
