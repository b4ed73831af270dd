// A session's state: the inputs that its own outputs feed, from one run to the next.
#pragma once

#include "api/program.h"
#include "runtime/executor.h"

namespace fourlane {

// Throws `badShape` unless the port takes this shape.
void check_shape(const Port& port, const Shape& shape);

class StateInputs {
 public:
  // The outputs that feed them are the last of the executor's. `buffers` has one for each input.
  StateInputs(const Program& program, std::span<const Carry> pairs, std::vector<Buffer>& buffers);

  // The input that state `k` feeds.
  size_t input(size_t k) const { return states_[k].input; }
  size_t count() const { return states_.size(); }
  bool is_state(size_t input) const;
  // The value that the executor must give for state `k`.
  ValueId result(size_t k) const { return states_[k].result; }

  // Notes that the caller has given input `i` this shape, or none.
  void set(size_t i, const std::optional<Shape>& shape);
  // Before a run: hands the states to the executor, with zeros for any that has no value yet.
  void offer(Executor& executor);
  // Whether the run has written the output for state `k` in that state's own buffer.
  bool is_in_place(size_t k, const Operand& output) const;
  // After a run: makes `outputs` the states. If it throws, none has changed. An output must not lie
  // in the buffer of another state. One that has stayed on a second device stays there.
  void take(Executor& executor, std::span<const TensorView> outputs,
            std::span<const CacheOrder> orders);

  // Notes that the caller has put a state that it has set into the input's slot on a second device.
  void set_on_device(size_t i);
  // The bytes of the input's state, if a second device holds them, and else 0. view() needs them
  // in the input's buffer.
  size_t bytes_on_device(size_t input) const;

  // The state of an input. It is valid until the next call of any method.
  TensorView view(size_t input);

 private:
  struct State {
    size_t input, output;
    // The output, or for half floats the float32 value that it is rounded from. That way a cache
    // is not converted in every run, and can grow in place.
    ValueId result;
    // Of what the buffer holds: the input's type once it is fed, and the result's after a run.
    DataType type;
    std::optional<Shape> shape;
    CacheOrder order = CacheOrder::plain;
    bool on_device = false;
  };

  Shape first_shape(size_t input, const Executor& executor) const;

  const Program& program_;
  std::vector<Buffer>& buffers_;
  std::vector<State> states_;
  // What view() gives, where a state is not kept as the input has it.
  Buffer shown_;
};

}  // namespace fourlane
