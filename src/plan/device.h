// What a second device, such as a GPU, must provide. docs/adding-a-device.md is the guide.
#pragma once

#include <memory>

#include "plan/descriptors.h"

namespace fourlane {

// A device derives its own classes from these three. The engine may destroy any of them while work
// that uses it is still queued, and that work must not suffer.

// Memory on the device.
class DeviceBuffer {
 public:
  virtual ~DeviceBuffer() = default;
};

// A descriptor that is ready to be dispatched, any number of times.
class DeviceKernel {
 public:
  virtual ~DeviceKernel() = default;
};

// A buffer's bytes on their way to the CPU.
class Readback {
 public:
  virtual ~Readback() = default;
  // Copies them to `to` and returns true, if they have arrived. It never waits.
  virtual bool take(std::byte* to) = 0;
};

// Where the first element of an operand lies on the device.
struct Binding {
  DeviceBuffer* buffer;
  size_t byte_offset;
};

// Why a node runs on the CPU.
enum class CpuReason : uint8_t {
  no_primitive,
  // The device lacks the node's primitive in its type.
  type,
  // It reads only indices or masks, which the CPU has, so it needs no readback.
  indices,
  // It is placed on the device, which has turned down its shapes or its options.
  declined,
};

// Writes, dispatches, copies and reads are queued: none waits, and they take effect in the order of
// the calls. A failure is thrown as an Error, by the call itself or by a later Readback::take().
class Device {
 public:
  virtual ~Device() = default;

  // Asked when a model loads, to place its nodes. It is asked for the types of a node's first
  // input and of its result.
  virtual bool supports(Primitive primitive, DataType type) const = 0;
  // Asked when shapes are known, for each descriptor of a node that is placed here. That may be of
  // any kind, since a convolution may transpose its input, for one. Null leaves it to the CPU.
  // What the descriptor points to lasts only for this call.
  virtual std::unique_ptr<DeviceKernel> prepare(const Descriptor& descriptor) = 0;

  // Told when a model loads, from its last node to its first, and again in each plan that declines.
  virtual void note_cpu_node(const Node& /*node*/, CpuReason /*reason*/) {}

  // No larger tensor is given to the device, unless it is a constant.
  virtual size_t largest_buffer() const { return SIZE_MAX; }
  virtual std::unique_ptr<DeviceBuffer> allocate(size_t bytes) = 0;
  // A buffer that holds these bytes, which stay as they are while it lasts. So a device may put off
  // the upload until a kernel says how it wants them laid out.
  virtual std::unique_ptr<DeviceBuffer> constant(std::span<const std::byte> bytes) = 0;
  // Fills the start of the buffer. `from` lasts only for this call.
  virtual void write(DeviceBuffer& buffer, std::span<const std::byte> from) = 0;
  // Fills the start of the buffer from another.
  virtual void copy(Binding from, DeviceBuffer& to, size_t bytes) = 0;
  // There is a binding for each of accesses_of(descriptor), in that order.
  virtual void dispatch(DeviceKernel& kernel, std::span<const Binding> bindings) = 0;
  // Starts to read the first `bytes` of the buffer.
  virtual std::unique_ptr<Readback> read(DeviceBuffer& buffer, size_t bytes) = 0;
};

}  // namespace fourlane
