// The buffers that the engine keeps on a second device.
#pragma once

#include "plan/device.h"

namespace fourlane {

// Copies of memory that never changes. Each is uploaded once.
class DeviceConstants {
 public:
  DeviceBuffer& buffer_of(Device& device, std::span<const std::byte> constant);

 private:
  struct Entry {
    std::span<const std::byte> constant;
    std::unique_ptr<DeviceBuffer> buffer;
  };

  std::vector<Entry> entries_;
};

// A device as a model holds it. All of the model's executors share its weights there.
struct AttachedDevice {
  explicit AttachedDevice(Device& given) : device(given) {}

  Device& device;
  DeviceConstants weights;
};

// A device buffer that holds one tensor after another, as a range of the arena does. A plan names
// it by number, so that a run can change plans and keep what it has computed. The first slots are
// those of the graph's inputs, which hold nothing else.
struct Slot {
  size_t number = 0;
  // The same wherever one plan names this slot, unless it is a state's.
  size_t bytes = 0;
  // A state's buffer has room to grow, and keeps its contents when it must be replaced.
  bool is_state = false;
};

// The slots of one executor. They last from run to run.
class DeviceSlots {
 public:
  // Replaces a buffer that another plan has left too small.
  DeviceBuffer& buffer_of(Device& device, Slot slot);
  void free_from(size_t number);

 private:
  struct Entry {
    size_t bytes = 0;
    std::unique_ptr<DeviceBuffer> buffer;
  };

  std::vector<Entry> entries_;
};

}  // namespace fourlane
