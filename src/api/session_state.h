// What a session holds, and the course of one of its runs.
#pragma once

#include "api/session_strings.h"
#include "api/state_inputs.h"

namespace fourlane {

// Throws `badInput` unless `i` is under `count`. `what` is "input" or "output".
void check_position(size_t i, size_t count, const char* what);

struct Session::State {
  std::shared_ptr<const Program> program;
  LoopBudget loops;
  PreparedNodes prepared;
  // Null unless the graph has strings. As a shared pointer, it leaves no destructor in lite.
  std::shared_ptr<SessionStrings> strings;
  std::unique_ptr<Executor> executor;
  std::vector<Buffer> inputs;
  std::unique_ptr<StateInputs> states;
  // Those that become state come last.
  std::vector<TensorView> outputs;
  std::vector<CacheOrder> orders;
  bool has_all_outputs = false;
  bool has_outputs = false;

  // See DeviceApi::lend_inputs().
  bool borrows_inputs = false;
  bool pins_outputs = false;
  std::vector<Buffer> output_copies;
  // Memory that a caller may still have a view of.
  std::vector<Buffer> abandoned;
  Buffer retired_arena;

  size_t shown_outputs() const { return outputs.size() - states->count(); }
  // Throws unless the last run has given it. A container is its flat tensor.
  const TensorView& shown_output(size_t i) const;

  // Starts a run, or with `resumes` goes on with one that a second device has paused. It has ended
  // once `has_outputs` is set. With a clock, returns the time of each step.
  std::vector<double> run(const std::function<double()>* clock, bool resumes = false);
  void begin_run();
  void collect_outputs();
  void free_working_memory();

 private:
  void end_run();
  void take_states();
  void take_states_with_text();
  void pin(size_t i, size_t bytes);
};

}  // namespace fourlane
