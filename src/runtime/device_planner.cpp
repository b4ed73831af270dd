#include "runtime/device_planner.h"

#include <algorithm>

namespace fourlane {
namespace {

bool contains(Address outer, size_t outer_bytes, Address inner, size_t inner_bytes) {
  return outer.space == inner.space && outer.offset <= inner.offset &&
         inner.offset - outer.offset + uint64_t{inner_bytes} <= outer_bytes;
}

void run_dispatch(const void* parameters, StepContext& /*context*/) {
  const Dispatch& dispatch = *static_cast<const Dispatch*>(parameters);
  for (size_t i = 0; i < dispatch.sources.size(); ++i) {
    const Dispatch::Source& source = dispatch.sources[i];
    DeviceBuffer* const buffer = source.constant != nullptr
                                     ? source.constant
                                     : &dispatch.slots->buffer_of(*dispatch.device, source.slot);
    dispatch.bindings[i] = {buffer, source.byte_offset};
  }
  dispatch.device->dispatch(*dispatch.kernel, dispatch.bindings);
}

}  // namespace

void DevicePlanner::allocated(Address address, size_t bytes) {
  if (bytes > 0) mirrors_.push_back({address, bytes});
}

void DevicePlanner::released(Address address) {
  Mirror& mirror = *find(address, 1);
  if (mirror.slot.bytes > 0) free_slots_.push_back(mirror.slot);
  mirror = mirrors_.back();
  mirrors_.pop_back();
}

void DevicePlanner::read_on_cpu(Address address) {
  Mirror* const mirror = find(address, 1);
  if (mirror == nullptr || mirror->on_cpu || !mirror->on_device) return;
  transfer(Transfer::Direction::readback, *mirror);
  mirror->on_cpu = true;
}

void DevicePlanner::write_on_cpu(Address address) {
  // The step may write only a part.
  read_on_cpu(address);
  if (Mirror* const mirror = find(address, 1)) {
    mirror->on_cpu = true;
    mirror->on_device = false;
  }
}

bool DevicePlanner::dispatch(const Descriptor& descriptor, Planning& p) {
  const std::vector<Access> accesses = accesses_of(descriptor);
  // An empty result leaves nothing to do. A key-value cache that grows in place is in the CPU's
  // memory between runs.
  if (accesses.empty() || !accesses.back().writes || accesses.back().start.space != Address::arena)
    return false;
  std::unique_ptr<DeviceKernel> kernel = attached_.device.prepare(descriptor);
  if (kernel == nullptr) return false;

  const size_t count = accesses.size();
  const std::span sources(p.table<Dispatch::Source>(count), count);
  for (size_t i = 0; i < count; ++i) sources[i] = bind(accesses[i], p);
  plan_.dispatches.push_back(std::make_unique<Dispatch>(Dispatch{
      std::move(kernel), sources, {p.table<Binding>(count), count}, &attached_.device, &slots_}));
  plan_.steps.push_back({run_dispatch, plan_.dispatches.back().get(), nullptr});
  return true;
}

void DevicePlanner::end_node() {
  const size_t steps = plan_.steps.size();
  for (size_t i = plan_.transfers.size(); i > 0 && plan_.transfers[i - 1].steps_before > steps; --i)
    plan_.transfers[i - 1].steps_before = steps;
}

DevicePlanner::Mirror* DevicePlanner::find(Address address, size_t bytes) {
  for (Mirror& mirror : mirrors_) {
    if (contains(mirror.address, mirror.bytes, address, bytes)) return &mirror;
  }
  return nullptr;
}

// The smallest free one that is large enough, or else a new one.
Slot DevicePlanner::take_slot(size_t bytes) {
  Slot* best = nullptr;
  for (Slot& slot : free_slots_) {
    if (slot.bytes >= bytes && (best == nullptr || slot.bytes < best->bytes)) best = &slot;
  }
  if (best == nullptr) return {slot_count_++, bytes};
  const Slot taken = *best;
  *best = free_slots_.back();
  free_slots_.pop_back();
  return taken;
}

void DevicePlanner::transfer(Transfer::Direction direction, const Mirror& mirror) {
  plan_.transfers.push_back(
      {direction, plan_.steps.size(), mirror.address, mirror.bytes, mirror.slot});
}

Dispatch::Source DevicePlanner::bind(const Access& access, const Planning& p) {
  // Outside the arena, what is uploaded is the node's whole input, which other kernels can share.
  Address start = access.start;
  size_t bytes = access.bytes;
  bool is_weight = false;
  for (size_t i = 0; i < p.input_count() && start.space != Address::arena; ++i) {
    const Operand& input = p.input(i);
    if (!input || !contains(input.address, input.bytes(), start, bytes)) continue;
    start = input.address;
    bytes = input.bytes();
    is_weight = static_cast<bool>(p.graph().constant(p.node().inputs[i]));
  }
  const auto offset_from = [&](Address base) {
    return static_cast<size_t>(access.operand->address.offset - base.offset);
  };

  if (start.space == Address::constant) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const std::span constant(reinterpret_cast<const std::byte*>(start.offset), bytes);
    DeviceConstants& owner = is_weight ? attached_.weights : plan_.device_tables;
    return {&owner.buffer_of(attached_.device, constant), {}, offset_from(start)};
  }

  Mirror* mirror = find(start, bytes);
  if (mirror == nullptr) {
    mirrors_.push_back({.address = start, .bytes = bytes, .on_cpu = true});
    mirror = &mirrors_.back();
  }
  if (mirror->slot.bytes == 0) mirror->slot = take_slot(mirror->bytes);
  const bool replaces_all = access.writes && !access.has_gaps && access.bytes == mirror->bytes;
  if (mirror->on_cpu && !mirror->on_device && !replaces_all)
    transfer(Transfer::Direction::upload, *mirror);
  mirror->on_device = true;
  if (access.writes) mirror->on_cpu = false;
  return {nullptr, mirror->slot, offset_from(mirror->address)};
}

}  // namespace fourlane
