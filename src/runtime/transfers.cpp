#include "runtime/transfers.h"

namespace fourlane {

void Transfers::start(Device& device, const Transfer& transfer, const StepContext& context) {
  DeviceBuffer& buffer = slots_.buffer_of(device, transfer.slot);
  if (transfer.direction == Transfer::Direction::upload)
    return device.write(buffer, {context.at<const std::byte>(transfer.address), transfer.bytes});
  readbacks_.push_back({device.read(buffer, transfer.bytes), transfer.address});
}

bool Transfers::finish_readbacks(const StepContext& context) {
  for (; !readbacks_.empty(); readbacks_.pop_back()) {
    const Pending& last = readbacks_.back();
    if (!last.readback->take(context.at<std::byte>(last.to))) return false;
  }
  return true;
}

}  // namespace fourlane
