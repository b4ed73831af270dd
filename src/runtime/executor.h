#pragma once

#include <functional>
#include <memory>

#include "plan/plan_cache.h"
#include "runtime/planner.h"
#include "runtime/transfers.h"

namespace fourlane {

// Runs a graph for some of its outputs. It keeps the plans of recent runs, and a run that finds
// its plan allocates nothing.
class Executor final : private Observer {
 public:
  Executor(const Graph& graph, const Machine& machine, const ValueIds& outputs);
  // For the body of a loop. The inputs must outlive the executor.
  Executor(const Graph& graph, const Machine& machine, std::span<const GraphInput> inputs,
           const Schedule& schedule, std::vector<Operand>& operand_table);
  ~Executor();

  bool reads(ValueId id) const { return is_read_[id] != 0; }

  // `data` must stay valid, and be aligned for its type, until the outputs have been read.
  void set_input(size_t i, const Shape& shape, const void* data);
  void clear_input(size_t i);
  // As set_input(), for memory that a run may grow, to append to a cache. What it holds stays.
  void set_state_input(size_t i, DataType type, const Shape& shape, Buffer& buffer,
                       CacheOrder order);
  // As set_input(), for a loop-carried value, which a run may overwrite. To append to it, a run
  // grows `buffer`, and first moves the elements there if they lie elsewhere.
  void set_carried_input(size_t i, const Shape& shape, const void* data, Buffer& buffer);
  // Gives an input other memory, and leaves all else as it was set.
  void move_input(size_t i, const void* data) {
    spaces_[Address::first_input + i] = reinterpret_cast<uintptr_t>(data);
  }
  // Says what runs may do with an input that has been set. More than reading is for the CPU alone.
  void set_input_access(size_t i, InputForm::Access access) { input_forms_[i].access = access; }
  // Says that the elements of an input that has been set are in its slot on the second device.
  // A run may still read them back into the input's memory.
  void set_input_on_device(size_t i) { input_forms_[i].on_device = true; }
  // That slot, with room for `bytes`.
  DeviceBuffer& input_buffer(size_t i, size_t bytes, bool is_state);
  // Lets an output stay on the second device. Call it before the first run. `state` is the input
  // that the output feeds, if any.
  void leave_on_device(size_t output, std::optional<size_t> state);
  const std::optional<Shape>& input_shape(size_t i) const { return input_forms_[i].shape; }

  // Plans without running. Returns false where that takes the values of the inputs.
  bool plan_ahead();
  // Starts a run, and abandons any that is paused. On the CPU alone, the run ends in this call.
  void run();
  // As run(), on the CPU alone, where the last run has succeeded and no input has been set since.
  void run_again();
  // A run pauses when it needs bytes that the second device has not yet delivered. Its inputs must
  // stay as they are until it ends.
  bool is_paused() const { return is_paused_; }
  // Goes on with a paused run, as far as it can.
  void resume();
  // Random operators draw by the number of the run.
  void set_runs_done(uint64_t count) { run_number_ = count; }
  // As run(), and returns the time of each step of plan(), by the `clock`. It is for the CPU alone:
  // a second device would pause the run, and do its work after its steps have returned.
  std::vector<double> run_timed(const std::function<double()>& clock);

  // These describe the last run that ended without an error, or the last plan_ahead().
  const Plan& plan() const { return plans_.current(); }
  const Operand& output(size_t i) const { return plan().outputs[i]; }
  const Value& output_value(size_t i) const { return graph_.values[schedule_.outputs[i]]; }
  // Where the output has stayed on the second device. The buffer is null if it has not.
  Binding device_output(size_t i);
  bool depends_on_data() const { return !plan().guards.empty(); }
  const std::byte* pointer_to(Address address) const;

  // Gives up the memory that outputs lie in.
  Buffer take_arena() { return std::move(arena_); }
  // Frees all else that runs have taken.
  void forget_plans();
  // Frees the arena and the memory of the loops, and thins out the plans.
  void rest();

 private:
  const std::byte* observe(const Plan& plan, Address address) override;
  LoopRunner& loop_of(const ScheduledNode& node) override;
  void grow_input(size_t i, size_t bytes) override;
  std::vector<Operand>& operand_table() override { return operand_table_; }
  DeviceSlots& device_slots() override { return transfers_.slots(); }
  bool may_stay_on_device(size_t i, const Operand& output) const override;

  StepContext context() const;
  void begin(bool may_run);
  // These return false where the run has to pause.
  bool advance();
  bool plan_anew();
  bool run_until(const Plan& plan, Position end, uint64_t arena_bytes);
  void grow_arena(uint64_t bytes);
  void run_steps_until(const Plan& plan, size_t end);

  const Graph& graph_;
  const Machine machine_;
  std::span<const GraphInput> inputs_;
  std::vector<uint8_t> is_read_;
  const Schedule own_schedule_;
  const Schedule& schedule_;
  std::vector<Operand> own_operand_table_;
  std::vector<Operand>& operand_table_;
  // By their numbers. One is null until a run reaches it.
  std::vector<std::unique_ptr<LoopRunner>> loops_;

  std::vector<InputForm> input_forms_;
  std::vector<Buffer*> growing_buffers_;
  std::vector<uintptr_t> spaces_;
  Buffer arena_;
  Transfers transfers_;
  // For each output that may stay on the device: the arena, or the space of the state it feeds.
  std::vector<uint32_t> staying_outputs_;
  PlanCache plans_;

  // The run in progress.
  uint64_t run_number_ = 0;
  Position done_;
  size_t guards_passed_ = 0;
  size_t arena_moves_ = 0;
  bool needs_plan_ = false;
  // The part of a plan that was made before a pause. It holds what the guards have found.
  std::unique_ptr<Plan> unfinished_plan_;
  bool is_paused_ = false;
  bool may_run_ = false;
  const std::function<double()>* clock_ = nullptr;
  std::vector<double> times_;
};

}  // namespace fourlane
