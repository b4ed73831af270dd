// The inputs of a session that its own outputs feed.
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

  size_t count() const { return states_.size(); }

  // Notes that the caller has given input `i` this shape, or none.
  void set(size_t i, const std::optional<Shape>& shape);
  // Before a run: hands the states to the executor, with zeros for those that there are none of.
  void offer(Executor& executor);
  // Whether the run has left output `k` of those that are carried where its state is.
  bool is_in_place(size_t k, const Operand& output) const;
  // After a run: makes `outputs` the states, all of them or none. They may not lie in another
  // state.
  void take(std::span<const TensorView> outputs, std::span<const CacheOrder> orders);

  // Valid until the next call of any of these.
  TensorView view(size_t input);

 private:
  struct State {
    size_t input, output;
    std::optional<Shape> shape;
    CacheOrder order = CacheOrder::plain;
  };

  Shape first_shape(size_t input, const Executor& executor) const;

  const Program& program_;
  std::vector<Buffer>& buffers_;
  std::vector<State> states_;
  Buffer reordered_;
};

}  // namespace fourlane
