// A second device for the tests. Like a GPU, it has memory of its own and only queues its work.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "plan/device.h"

namespace fourlane::test {

using Primitives = std::set<Primitive>;
Primitives all_primitives();

class TestDevice : public Device {
 public:
  struct Counts {
    size_t allocations = 0;
    size_t writes = 0;
    size_t reads = 0;
    size_t preparations = 0;
    size_t dispatches = 0;
  };

  // It runs these in float32. It copies and gathers any type, and runs the primitives that mix
  // types in any of up to 32 bits.
  explicit TestDevice(Primitives taken) : taken_(std::move(taken)) {}

  // Does the work that is queued. Until then nothing is computed, and no readback arrives.
  void finish();

  // If it is set, picks descriptors to leave to the CPU although their primitive is supported.
  std::function<bool(const Descriptor&)> declines;

  // Of the calls so far.
  Counts counts;
  std::set<Primitive> dispatched;

  // Each node that was left to the CPU, by its operator.
  std::multimap<std::string, CpuReason> cpu_nodes;

  void note_cpu_node(const Node& node, CpuReason reason) override {
    cpu_nodes.emplace(node.origin.op_type, reason);
  }
  bool supports(Primitive primitive, DataType type) const override;
  std::unique_ptr<DeviceKernel> prepare(const Descriptor& descriptor) override;
  std::unique_ptr<DeviceBuffer> allocate(size_t bytes) override;
  void write(DeviceBuffer& buffer, std::span<const std::byte> from) override;
  std::unique_ptr<DeviceBuffer> constant(std::span<const std::byte> bytes) override;
  void copy(Binding from, DeviceBuffer& to, size_t bytes) override;
  void dispatch(DeviceKernel& kernel, std::span<const Binding> bindings) override;
  std::unique_ptr<Readback> read(DeviceBuffer& buffer, size_t bytes) override;

 private:
  const Primitives taken_;
  std::vector<std::function<void()>> queue_;
};

}  // namespace fourlane::test
