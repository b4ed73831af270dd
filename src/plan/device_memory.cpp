#include "plan/device_memory.h"

#include <algorithm>

namespace fourlane {

DeviceBuffer& DeviceConstants::buffer_of(Device& device, std::span<const std::byte> constant) {
  for (const Entry& entry : entries_) {
    if (entry.constant.data() == constant.data() && entry.constant.size() >= constant.size())
      return *entry.buffer;
  }
  entries_.push_back({constant, device.constant(constant)});
  return *entries_.back().buffer;
}

DeviceBuffer& DeviceSlots::buffer_of(Device& device, Slot slot) {
  while (entries_.size() <= slot.number) entries_.emplace_back();
  Entry& entry = entries_[slot.number];
  if (entry.bytes >= slot.bytes) return *entry.buffer;
  size_t bytes = slot.bytes;
  if (slot.is_state) {
    constexpr size_t least_room = 128 * 1024;
    bytes +=
        std::min(std::max(bytes, least_room), std::max(device.largest_buffer(), bytes) - bytes);
  } else {
    entry = {};
  }
  std::unique_ptr<DeviceBuffer> buffer = device.allocate(bytes);
  if (entry.buffer) device.copy({entry.buffer.get(), 0}, *buffer, entry.bytes);
  entry = {bytes, std::move(buffer)};
  return *entry.buffer;
}

void DeviceSlots::free_from(size_t number) {
  while (entries_.size() > number) entries_.pop_back();
}

}  // namespace fourlane
