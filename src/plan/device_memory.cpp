#include "plan/device_memory.h"

namespace fourlane {

DeviceBuffer& DeviceConstants::buffer_of(Device& device, std::span<const std::byte> constant) {
  for (const Entry& entry : entries_) {
    if (entry.constant.data() == constant.data() && entry.constant.size() >= constant.size())
      return *entry.buffer;
  }
  std::unique_ptr<DeviceBuffer> buffer = device.allocate(constant.size());
  device.write(*buffer, constant);
  entries_.push_back({constant, std::move(buffer)});
  return *entries_.back().buffer;
}

DeviceBuffer& DeviceSlots::buffer_of(Device& device, Slot slot) {
  while (entries_.size() <= slot.number) entries_.emplace_back();
  Entry& entry = entries_[slot.number];
  if (entry.bytes < slot.bytes) {
    entry = {};
    entry = {slot.bytes, device.allocate(slot.bytes)};
  }
  return *entry.buffer;
}

}  // namespace fourlane
