// Models and sessions that use a second device. It is for the wasm bindings, and is not installed.
#pragma once

#include "fourlane.h"
#include "plan/device.h"

namespace fourlane {

class DeviceApi {
 public:
  // As Model::load() without an adapter. A null device leaves the model to the CPU.
  static Model load(ByteSource& onnx, const ModelOptions& options, std::shared_ptr<Device> device);
  // The same with the options' adapter. It is in training/lora.cpp, which lite does not link.
  static Model load_adapted(ByteSource& onnx, const ModelOptions& options,
                            std::shared_ptr<Device> device);
  // Makes it a model for the CPU alone. The sessions that it has may then only be destroyed.
  static void leave_device(Model& model);

  // Promises that all inputs are fed anew for each run, and only once the outputs of the last have
  // been read. Runs may then overwrite the inputs, and leave outputs in them. That does not apply
  // to a session with states, pinned outputs or a second device.
  static void lend_inputs(Session& session);

  // Says that the elements of an input, which has been given its shape, will be put into the buffer
  // that this returns. The input must not be empty.
  static DeviceBuffer& input_buffer(Session& session, size_t input, size_t bytes);
  // Lets an output stay on the device. Call it before the first run.
  static void leave_on_device(Session& session, size_t output);

  // Starts a run, or resumes it, and returns whether it has ended. Otherwise it waits for a
  // readback.
  static bool run(Session& session, bool resumes);
  // As Session::output(), but it also gives the flat tensor of a container.
  static const TensorView& flat_output(const Session& session, size_t output);
  static const Port& input_port(const Session& session, size_t input);
  // Where an output of the last run has stayed. The buffer is null if Session::output() has it.
  static Binding device_output(Session& session, size_t output);

  // A state that the device holds, and the place in the CPU's memory that Session::state() reads
  // it from. There are no bytes if it is in that place already.
  struct DeviceState {
    DeviceBuffer* buffer;
    std::span<std::byte> place;
  };
  static DeviceState device_state(Session& session, size_t input);

 private:
  // Compiles a program whose graph has been imported.
  static Model compiled(std::shared_ptr<Program> program, const ModelOptions& options,
                        std::shared_ptr<Device> device);
};

}  // namespace fourlane
