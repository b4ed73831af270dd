#include "runtime/device_planner.h"

#include <algorithm>
#include <bit>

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

void DevicePlanner::add_input(size_t i, const Operand& input) {
  const size_t bytes = input.bytes();
  if (bytes == 0) return;
  const InputForm& form = plan_.inputs[i];
  // A cache that outgrows the device's buffers goes on in the CPU's memory.
  if (bytes > attached_.device.largest_buffer()) write_on_cpu(input.address);
  Mirror* mirror = find(input.address);
  if (mirror == nullptr) {
    const bool has_elements = form.shape && form.shape->elements() > 0;
    mirrors_.push_back({.address = input.address,
                        .on_cpu = has_elements && !form.on_device,
                        .on_device = has_elements && form.on_device});
    mirror = &mirrors_.back();
  }
  mirror->bytes = bytes;
  mirror->slot = {i, bytes, form.is_state};
}

void DevicePlanner::allocated(Address address, size_t bytes) {
  if (bytes > 0) mirrors_.push_back({address, bytes});
}

void DevicePlanner::released(Address address) {
  Mirror& mirror = *find(address);
  if (mirror.slot.bytes > 0) free_slots_.push_back({mirror.slot, plan_.dispatches.size()});
  mirror = mirrors_.back();
  mirrors_.pop_back();
}

void DevicePlanner::read_on_cpu(Address address) {
  Mirror* const mirror = find(address);
  if (mirror == nullptr || mirror->on_cpu || !mirror->on_device) return;
  transfer(Transfer::Direction::readback, *mirror);
  mirror->on_cpu = true;
}

void DevicePlanner::write_on_cpu(Address address) {
  // The step may write only a part.
  read_on_cpu(address);
  if (Mirror* const mirror = find(address)) {
    mirror->on_cpu = true;
    mirror->on_device = false;
  }
}

bool DevicePlanner::holds(Address address) {
  const Mirror* const mirror = find(address);
  return mirror != nullptr && mirror->on_device && !mirror->on_cpu;
}

bool DevicePlanner::is_on_cpu_alone(Address address) {
  const Mirror* const mirror = find(address);
  return mirror != nullptr && mirror->on_cpu && !mirror->on_device;
}

void DevicePlanner::add_output(const Operand& output, bool may_stay) {
  if (output.elements() > 0 && holds(output.address)) {
    const Mirror& mirror = *find(output.address);
    const size_t offset = output.address.offset - mirror.address.offset;
    // A GPU copies whole words.
    if (may_stay && offset % 4 == 0)
      return plan_.device_outputs.push_back({nullptr, mirror.slot, offset});
    read_on_cpu(output.address);
  }
  plan_.device_outputs.emplace_back();
}

bool DevicePlanner::dispatch(const Descriptor& descriptor, Planning& p) {
  const std::vector<Access> accesses = accesses_of(descriptor);
  // An empty result leaves nothing to do.
  if (accesses.empty() || !accesses.back().writes) return false;
  for (const Access& access : accesses) {
    const Mirror* const mirror = find(access.start);
    if (mirror != nullptr ? mirror->bytes > attached_.device.largest_buffer() : access.writes)
      return false;
  }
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

DevicePlanner::Mirror* DevicePlanner::find(Address address) {
  for (Mirror& mirror : mirrors_) {
    if (contains(mirror.address, mirror.bytes, address, 1)) return &mirror;
  }
  return nullptr;
}

// The smallest free one that is large enough, or else a new one. Reusing a slot makes a kernel, or
// an upload, wait for the slot's last reader, which is worth it only for a large tensor.
Slot DevicePlanner::take_slot(size_t bytes, bool is_for_upload) {
  // A tensor that grows from token to token then keeps its slot, as do all that follow it.
  if (bytes < large_tensor)
    bytes =
        std::min(std::bit_ceil(std::max<size_t>(bytes, 1024)), attached_.device.largest_buffer());
  constexpr size_t dispatches_apart = 8;
  FreeSlot* best = nullptr;
  for (FreeSlot& free : free_slots_) {
    const bool is_idle =
        !is_for_upload && free.dispatches_before + dispatches_apart <= plan_.dispatches.size();
    if (free.slot.bytes >= bytes && (is_idle || bytes >= large_tensor) &&
        (best == nullptr || free.slot.bytes < best->slot.bytes))
      best = &free;
  }
  if (best == nullptr) return {slot_count_++, bytes};
  const Slot taken = best->slot;
  *best = free_slots_.back();
  free_slots_.pop_back();
  return taken;
}

void DevicePlanner::transfer(Transfer::Direction direction, const Mirror& mirror) {
  plan_.transfers.push_back(
      {direction, plan_.steps.size(), mirror.address, mirror.bytes, mirror.slot});
}

Dispatch::Source DevicePlanner::bind(const Access& access, const Planning& p) {
  const auto offset_from = [&](Address base) {
    return static_cast<size_t>(access.operand->address.offset - base.offset);
  };
  if (Mirror* const mirror = find(access.start)) {
    const bool replaces_all = access.writes && !access.has_gaps && access.bytes == mirror->bytes;
    const bool uploads = mirror->on_cpu && !mirror->on_device && !replaces_all;
    if (mirror->slot.bytes == 0) mirror->slot = take_slot(mirror->bytes, uploads);
    if (uploads) transfer(Transfer::Direction::upload, *mirror);
    mirror->on_device = true;
    if (access.writes) mirror->on_cpu = false;
    return {nullptr, mirror->slot, offset_from(mirror->address)};
  }

  // It is a constant. What is uploaded is the node's whole input, which other kernels can share.
  Address start = access.start;
  size_t bytes = access.bytes;
  bool is_weight = false;
  for (size_t i = 0; i < p.input_count(); ++i) {
    const Operand& input = p.input(i);
    if (!input || !contains(input.address, input.bytes(), start, bytes)) continue;
    start = input.address;
    bytes = input.bytes();
    is_weight = static_cast<bool>(p.graph().constant(p.node().inputs[i]));
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const std::span constant(reinterpret_cast<const std::byte*>(start.offset), bytes);
  DeviceConstants& owner = is_weight ? attached_.weights : plan_.device_tables;
  return {&owner.buffer_of(attached_.device, constant), {}, offset_from(start)};
}

}  // namespace fourlane
