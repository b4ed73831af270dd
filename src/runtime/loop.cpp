#include "runtime/loop.h"

#include "kernels/portable/move.h"

namespace fourlane {
namespace {

std::vector<GraphInput> inputs_of(const Graph& graph, const Subgraph& body,
                                  const ValueIds& captures) {
  std::vector<GraphInput> inputs;
  for (const ValueIds* ids : {&body.inputs, &captures}) {
    for (const ValueId id : *ids) {
      GraphInput input;
      input.port.type = graph.values[id].type;
      input.value = id;
      inputs.push_back(std::move(input));
    }
  }
  return inputs;
}

Shape stacked(const Shape& row, int64_t count) {
  Shape shape{checked_size(count)};
  shape.append(row);
  return shape;
}

// Where the body finds carried value `i`.
Address carried_address(size_t i) { return {static_cast<uint32_t>(Address::first_input + 1 + i)}; }

}  // namespace

using kernels::portable::copy_bytes;

LoopRunner::LoopRunner(const Graph& graph, const Machine& machine, const ScheduledNode& node,
                       std::vector<Operand>& operand_table)
    : graph_(graph),
      node_(node),
      budget_(machine.loops),
      carried_count_(node.node->inputs.size() - 1),
      inputs_(inputs_of(graph, node.node->subgraphs[0], node.captures)),
      body_(graph,
            {machine.kernels, machine.pool, machine.loops, machine.prepared, machine.text_memory},
            inputs_, node.subgraphs[0], operand_table),
      results_(node.subgraphs[0].outputs.size()) {}

bool LoopRunner::passes_on(size_t i) const {
  return node_.subgraphs[0].outputs[i] == inputs_[i + 1].value;
}

// The shapes of the results are a guard, after which they are copied to where the plan has them.
void LoopRunner::plan(Planning& p, std::span<const Operand> given) {
  const std::span arguments(p.table<Argument>(given.size()), given.size());
  for (size_t i = 0; i < given.size(); ++i) {
    const bool is_carried = i > 0 && i <= carried_count_;
    new (&arguments[i]) Argument{given[i], is_carried && (passes_on(i - 1) || p.may_overwrite(i))};
  }
  const Operand shapes = p.scratch(DataType::uint8, {results_.size(), sizeof(Shape)});
  const Address shapes_at = shapes.address;
  p.step([this, arguments, shapes_at](const StepContext& context) {
    const Fault fault = run(context, arguments);
    for (size_t i = 0; i < results_.size(); ++i)
      context.at<Shape>(shapes_at)[i] = results_[i].shape;
    return fault;
  });
  const bool keeps_shapes = is_own();
  const auto* found = keeps_shapes ? nullptr : reinterpret_cast<const Shape*>(p.observe(shapes));
  for (size_t i = 1; i < results_.size(); ++i) {
    if (!p.wants_output(i - 1)) continue;
    const bool is_borrowed = i < carried_count_ && arguments[i + 1].is_borrowed;
    const Shape& shape = keeps_shapes ? given[i + 1].shape : found[i];
    const Operand y = is_borrowed && shape.elements() <= given[i + 1].elements()
                          ? given[i + 1].view(shape)
                          : p.output(i - 1, shape);
    p.set_output(i - 1, y);
    if (y.elements() == 0 || (is_borrowed && passes_on(i))) continue;
    const Result* const result = &results_[i];
    const Address out = y.address;
    p.step([result, out](const StepContext& context) {
      if (!result->is_borrowed)
        copy_bytes(result->data.data(), context.at<std::byte>(out), result->bytes);
    });
  }
}

void LoopRunner::rest() {
  // Its plans were made during the run, so they would split the memory that the arenas leave.
  body_.forget_plans();
  body_.take_arena();
  for (Result& result : results_) result = {};
}

Fault LoopRunner::run(const StepContext& context, std::span<const Argument> arguments) {
  feed_arguments(context, arguments);
  const int64_t trip_count = *context.at<int64_t>(arguments[0].operand.address);
  const bool is_limited = !is_own();
  bool has_same_shapes = false;
  for (iteration_ = 0;; ++iteration_) {
    if (const size_t count = results_[0].bytes; count != 1) {
      return {ErrorCode::bad_shape, "the condition must be one value, but has {}",
              static_cast<int64_t>(count)};
    }
    if (iteration_ >= trip_count || *body_.pointer_to(carried_address(0)) == std::byte{0}) break;
    if (is_limited && budget_.used++ == budget_.limit) {
      return {ErrorCode::limit,
              "the run is over the limit of {} loop iterations (maxLoopIterations)",
              static_cast<int64_t>(budget_.limit)};
    }
    has_same_shapes ? body_.run_again() : body_.run();
    for (size_t i = carried_count_; i < results_.size(); ++i) {
      if (const Fault fault = stack(i); fault.pattern != nullptr) return fault;
    }
    has_same_shapes = feed_back();
  }
  for (size_t i = 0; i < results_.size(); ++i) {
    Result& result = results_[i];
    if (i < carried_count_) {
      result.is_borrowed = body_.pointer_to(carried_address(i)) != result.data.data();
    } else if (iteration_ > 0) {
      result.shape = stacked(result.shape, iteration_);
    }
  }
  if (iteration_ == 0 && results_.size() > carried_count_) shape_empty_stacks();
  return {};
}

void LoopRunner::feed_arguments(const StepContext& context, std::span<const Argument> arguments) {
  body_.set_input(0, {}, &iteration_);
  for (size_t i = 1; i < arguments.size(); ++i) {
    const Operand& operand = arguments[i].operand;
    const auto* data = context.at<const std::byte>(operand.address);
    if (i > carried_count_) {
      if (operand) body_.set_input(i, operand.shape, data);
      continue;
    }
    Result& result = results_[i - 1];
    result.shape = operand.shape;
    result.bytes = operand.bytes();
    if (!arguments[i].is_borrowed) {
      result.data.reserve(result.bytes);
      copy_bytes(data, result.data.data(), result.bytes);
      data = result.data.data();
    }
    body_.set_carried_input(i, result.shape, data, result.data);
  }
}

// Makes the body's outputs its next inputs. Returns whether all have kept their shapes.
bool LoopRunner::feed_back() {
  bool has_same_shapes = true;
  for (size_t i = 0; i < carried_count_; ++i) {
    const Operand& y = body_.output(i);
    Result& result = results_[i];
    if (y.shape != result.shape) {
      has_same_shapes = false;
      result.shape = y.shape;
      result.bytes = y.bytes();
    }
    result.is_in_next = y.address.space != carried_address(i).space || y.address.offset != 0;
    if (!result.is_in_next) continue;
    result.next.reserve(result.bytes);
    copy_bytes(body_.pointer_to(y.address), result.next.data(), result.bytes);
  }
  for (size_t i = 0; i < carried_count_; ++i) {
    Result& result = results_[i];
    if (result.is_in_next) {
      std::swap(result.data, result.next);
      body_.move_input(i + 1, result.data.data());
    }
    if (!has_same_shapes) {
      body_.set_carried_input(i + 1, result.shape, body_.pointer_to(carried_address(i)),
                              result.data);
    }
  }
  return has_same_shapes;
}

Fault LoopRunner::stack(size_t i) {
  const Operand& y = body_.output(i);
  Result& result = results_[i];
  if (iteration_ == 0) {
    result.shape = y.shape;
    result.bytes = 0;
  } else if (y.shape != result.shape) {
    return {ErrorCode::bad_shape, "output {} of the body changes its shape in iteration {}",
            static_cast<int64_t>(i), iteration_};
  }
  const size_t row_bytes = y.bytes();
  if (row_bytes > result.data.size() - result.bytes) {
    const uint64_t bytes = byte_size(y.type, stacked(y.shape, iteration_ + 1));
    result.data.reserve(bytes + bytes / 2, iteration_ > 0);
  }
  copy_bytes(body_.pointer_to(y.address), result.data.data() + result.bytes, row_bytes);
  result.bytes += row_bytes;
  return {};
}

// The sizes that a first iteration would give, where planning or the file tells them, and otherwise
// 0.
void LoopRunner::shape_empty_stacks() {
  bool is_planned = false;
  try {
    is_planned = body_.plan_ahead();
  } catch (const Error& error) {
    // A body that never runs need not fit its inputs.
    if (error.code() == ErrorCode::out_of_memory) throw;
  }
  const Integers& declared = node_.node->attributes.integers("declared");
  for (size_t i = results_.size(), at = 0; i-- > carried_count_;) {
    Shape& shape = results_[i].shape = {0};
    const int64_t declared_rank = at < declared.size() ? declared[at++] : -1;
    for (int64_t axis = 0; axis < declared_rank; ++axis)
      shape.push_back(checked_size(declared[at++]));
    const int rank = graph_.values[node_.subgraphs[0].outputs[i]].rank;
    if (!is_planned && (rank == unknown_rank || rank == declared_rank)) continue;
    shape = {0};
    if (is_planned) shape.append(body_.output(i).shape);
    for (int axis = 0; !is_planned && axis < rank; ++axis) shape.push_back(0);
  }
}

}  // namespace fourlane
