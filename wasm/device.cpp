// JavaScript knows a buffer, a kernel or a readback by the address of its object here.
#include "device.h"

#include <bit>

namespace fourlane::wasm {
namespace {

// One form of call serves all of the host's methods.
size_t ask(const JsValue& host, const char* method, size_t a = 0, size_t b = 0, size_t c = 0,
           size_t d = 0) {
  return host.call(method, a, b, c, d).whole_number();
}

template <class Base>
struct Hosted : Base {
  explicit Hosted(const JsValue& given) : host(given) {}
  ~Hosted() override { ask(host, "release", address_of(this)); }

  const JsValue& host;
};

struct HostedReadback final : Hosted<Readback> {
  using Hosted::Hosted;

  bool take(std::byte* to) override {
    return ask(host, "take", address_of(this), address_of(to)) != 0;
  }
};

// A descriptor as words. It has no addresses, so equal work gives equal words.
struct Words final : FieldVisitor {
  std::vector<size_t> words;

  void number(size_t value) override { words.push_back(value); }
  void real(float value) override { number(std::bit_cast<uint32_t>(value)); }

  void tensor(const Operand& operand, const View* view, bool /*writes*/) override {
    number(static_cast<size_t>(operand.type));
    if (!operand) return;
    const Shape& shape = view != nullptr ? view->shape : operand.shape;
    number(shape.rank());
    for (const size_t size : shape) number(size);
    for (size_t axis = 0; view != nullptr && axis < shape.rank(); ++axis)
      number(view->strides[axis]);
    number(operand.is_known() ? 1 : 0);
    // A constant scalar is passed by value too, and then needs no buffer.
    if (operand.is_known() && operand.type == DataType::float32 && shape.elements() == 1)
      real(*reinterpret_cast<const float*>(operand.known_data()));
  }
};

class HostedDevice final : public Device {
 public:
  explicit HostedDevice(const JsValue& host) : host_(host) {}
  ~HostedDevice() override { ask(host_, "close"); }

  bool supports(Primitive primitive, DataType type) const override {
    return ask(host_, "supports", static_cast<size_t>(primitive), static_cast<size_t>(type)) != 0;
  }

  std::unique_ptr<DeviceKernel> prepare(const Descriptor& descriptor) override {
    descriptor_.words.clear();
    descriptor_.number(static_cast<size_t>(primitive_of(descriptor)));
    visit_fields(descriptor, descriptor_);
    std::unique_ptr<DeviceKernel> kernel = std::make_unique<Hosted<DeviceKernel>>(host_);
    if (ask(host_, "prepare", address_of(kernel.get()), address_of(descriptor_.words.data()),
            descriptor_.words.size()) == 0)
      kernel.reset();
    return kernel;
  }

  void note_cpu_node(const Node& node, CpuReason reason) override {
    const std::string& name = node.origin.name;
    const std::string& op_type = node.origin.op_type;
    const size_t texts[] = {address_of(name.data()), name.size(), address_of(op_type.data()),
                            op_type.size()};
    ask(host_, "noteCpuNode", address_of(&node), static_cast<size_t>(reason), address_of(texts));
  }

  size_t largest_buffer() const override { return largest_buffer_; }

  std::unique_ptr<DeviceBuffer> allocate(size_t bytes) override {
    return new_buffer("allocate", bytes, nullptr);
  }
  std::unique_ptr<DeviceBuffer> constant(std::span<const std::byte> bytes) override {
    return new_buffer("constant", bytes.size(), bytes.data());
  }

  void write(DeviceBuffer& buffer, std::span<const std::byte> from) override {
    ask(host_, "write", address_of(&buffer), address_of(from.data()), from.size());
  }
  void copy(Binding from, DeviceBuffer& to, size_t bytes) override {
    ask(host_, "copy", address_of(from.buffer), from.byte_offset, address_of(&to), bytes);
  }
  void dispatch(DeviceKernel& kernel, std::span<const Binding> bindings) override {
    ask(host_, "dispatch", address_of(&kernel), address_of(bindings.data()));
  }

  std::unique_ptr<Readback> read(DeviceBuffer& buffer, size_t bytes) override {
    std::unique_ptr<Readback> readback = std::make_unique<HostedReadback>(host_);
    ask(host_, "read", address_of(readback.get()), address_of(&buffer), bytes);
    return readback;
  }

 private:
  std::unique_ptr<DeviceBuffer> new_buffer(const char* method, size_t bytes, const void* from) {
    std::unique_ptr<DeviceBuffer> buffer = std::make_unique<Hosted<DeviceBuffer>>(host_);
    ask(host_, method, address_of(buffer.get()), bytes, address_of(from));
    return buffer;
  }

  JsValue host_;
  size_t largest_buffer_ = ask(host_, "largestBuffer");
  Words descriptor_;
};

Result leave_device(uintptr_t model) {
  return guarded([&] {
    DeviceApi::leave_device(at<Model>(model));
    return succeeded;
  });
}

Result input_buffer(uintptr_t session, size_t input, size_t bytes) {
  return guarded(
      [&] { return address_of(&DeviceApi::input_buffer(at<Session>(session), input, bytes)); });
}

Result leave_on_device(uintptr_t session, size_t output) {
  return guarded([&] {
    DeviceApi::leave_on_device(at<Session>(session), output);
    return succeeded;
  });
}

// Posts the buffer and the offset in it.
void post_device_output(uintptr_t session, size_t output) {
  const Binding binding = DeviceApi::device_output(at<Session>(session), output);
  mailbox()[0] = address_of(binding.buffer);
  mailbox()[1] = binding.byte_offset;
}

// Posts the buffer, and the address and the size of the state's place.
void post_device_state(uintptr_t session, size_t input) {
  const auto [buffer, place] = DeviceApi::device_state(at<Session>(session), input);
  mailbox()[0] = address_of(buffer);
  mailbox()[1] = address_of(place.data());
  mailbox()[2] = place.size();
}

}  // namespace

std::shared_ptr<Device> device_of(const JsValue& host) {
  return host.is_undefined() ? nullptr : std::make_shared<HostedDevice>(host);
}

namespace {

[[gnu::constructor]] void export_functions() {
  export_function("leaveDevice", leave_device);
  export_function("inputBuffer", input_buffer);
  export_function("leaveOnDevice", leave_on_device);
  export_function("postDeviceOutput", post_device_output);
  export_function("postDeviceState", post_device_state);
}

}  // namespace
}  // namespace fourlane::wasm
