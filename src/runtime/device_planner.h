#pragma once

#include "plan/plan.h"
#include "plan/planning.h"

namespace fourlane {

// The part of planning that concerns a second device. Every tensor has its place in the CPU's
// memory, and gets a slot on the device when a kernel there first needs it. This class follows
// which of the two holds its elements, and adds a transfer when they are needed in the other.
class DevicePlanner {
 public:
  // In bytes. Below this, a dispatch that is saved is worth more than the memory.
  static constexpr size_t large_tensor = 1024 * 1024;

  DevicePlanner(AttachedDevice& attached, DeviceSlots& slots, Plan& plan)
      : attached_(attached), slots_(slots), plan_(plan), slot_count_(plan.inputs.size()) {}

  // To be called for each input that is fed, and again when a state is lengthened in place.
  void add_input(size_t i, const Operand& input);

  // These follow the arena's allocations.
  void allocated(Address address, size_t bytes);
  void released(Address address);

  // To be called before the CPU reads, or writes, any part of the allocation around `address`.
  void read_on_cpu(Address address);
  void write_on_cpu(Address address);

  // Whether the device alone has the elements at `address`.
  bool holds(Address address);
  bool is_on_cpu_alone(Address address);
  // Reads an output back, unless the device alone holds it and it `may_stay` there.
  void add_output(const Operand& output, bool may_stay);

  // Adds the step that runs the descriptor on the device, for the node that `p` is planning.
  // Returns false, having changed nothing, if it must run on the CPU.
  bool dispatch(const Descriptor& descriptor, Planning& p);

  void note_declined(const Node& node) {
    attached_.device.note_cpu_node(node, CpuReason::declined);
  }

  // To be called after each node, whose steps may have been dropped. Its transfers stay.
  void end_node();

 private:
  // An allocation in the arena, or an input of the graph.
  struct Mirror {
    Address address;
    size_t bytes;
    // Which copies are up to date. Neither is, until something is written.
    bool on_cpu = false;
    bool on_device = false;
    // Of no bytes, until the device needs one.
    Slot slot = {};
  };

  struct FreeSlot {
    Slot slot;
    size_t dispatches_before;
  };

  Mirror* find(Address address);
  Slot take_slot(size_t bytes, bool is_for_upload);
  void transfer(Transfer::Direction direction, const Mirror& mirror);
  Dispatch::Source bind(const Access& access, const Planning& p);

  AttachedDevice& attached_;
  DeviceSlots& slots_;
  Plan& plan_;
  std::vector<Mirror> mirrors_;
  std::vector<FreeSlot> free_slots_;
  size_t slot_count_;
};

}  // namespace fourlane
