// What planning leaves for the executor.
#pragma once

#include <cstring>
#include <optional>

#include "base/bump_allocator.h"
#include "plan/device_memory.h"

namespace fourlane {

// A point in a run: how many of the plan's steps and transfers lie before it.
struct Position {
  size_t steps = 0;
  size_t transfers = 0;
};

// A value that planning had to read from a run: a branch's condition, or a shape that depends on
// the data. The steps after it hold only for runs that find the same bytes.
struct Guard {
  Position position;
  // What the steps before it need. Other data may lead to a plan that needs far less than this one.
  uint64_t arena_bytes;
  Address address;
  std::span<const std::byte> expected;

  bool holds(const std::byte* actual) const {
    return std::memcmp(expected.data(), actual, expected.size()) == 0;
  }
};

// A copy between the CPU's memory and the second device's.
struct Transfer {
  enum class Direction : uint8_t { upload, readback };

  Direction direction;
  size_t steps_before;
  Address address;
  size_t bytes;
  Slot slot;
};

// The parameters of a step on the second device.
struct Dispatch {
  // Where a binding's buffer comes from: it is a constant's, or else a slot's.
  struct Source {
    DeviceBuffer* constant;
    Slot slot;
    size_t byte_offset;
  };

  std::unique_ptr<DeviceKernel> kernel;
  std::span<const Source> sources;
  // Filled in by each run, since another plan may have replaced a slot's buffer.
  std::span<Binding> bindings;
  Device* device;
  DeviceSlots* slots;
};

// What a plan depends on, of one input of the graph.
struct InputForm {
  // What a run may do with the input's memory. Each allows what those before it do.
  enum class Access : uint8_t { read, overwrite, extend };

  // Absent where the input is not fed.
  std::optional<Shape> shape;
  bool is_state = false;
  CacheOrder order = CacheOrder::plain;
  // Unknown for that of the input. A state of half floats may be kept as float32.
  DataType type = DataType::unknown;
  // Whether its elements are in its slot on the second device, and not in the CPU's memory.
  bool on_device = false;
  Access access = Access::read;

  bool operator==(const InputForm&) const = default;
};

// The steps that one node has left in a plan: from the end of the record before, up to `end`.
struct NodeRecord {
  const Node* node;
  size_t end;
  Shape result;
};

// Everything that a run does, for some input shapes and one path through the graph.
struct Plan {
  std::vector<InputForm> inputs;
  std::vector<Step> steps;
  std::vector<NodeRecord> records;
  std::vector<Guard> guards;
  std::vector<Operand> outputs;
  uint64_t arena_bytes = 0;
  // The parameters of the steps, and the values that were known while planning.
  BumpAllocator tables;

  // These stay empty without a second device.
  std::vector<Transfer> transfers;
  std::vector<std::unique_ptr<Dispatch>> dispatches;
  DeviceConstants device_tables;
  // For each output. The slot has no bytes unless the output was left there, and not read back.
  std::vector<Dispatch::Source> device_outputs;

  Position end() const { return {steps.size(), transfers.size()}; }
};

}  // namespace fourlane
