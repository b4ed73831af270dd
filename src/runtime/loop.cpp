#include "runtime/loop.h"

#include <algorithm>
#include <cstring>

namespace fourlane {
namespace {

void mark_defined(const Subgraph& subgraph, std::vector<uint8_t>& is_known) {
  for (const ValueId id : subgraph.inputs) is_known[id] = 1;
  for (const Node& node : subgraph.nodes) {
    for (const ValueId id : node.outputs) {
      if (id != no_value) is_known[id] = 1;
    }
    for (const Subgraph& inner : node.subgraphs) mark_defined(inner, is_known);
  }
}

ValueIds captures_of(const Graph& graph, const Node& node) {
  Node body_only;
  body_only.subgraphs = node.subgraphs;
  std::vector<uint8_t> is_known(graph.values.size());
  mark_defined(node.subgraphs[0], is_known);
  ValueIds captures;
  for_each_read(body_only, [&](ValueId id) {
    if (is_known[id] == 0 && !graph.constant(id)) captures.push_back(id);
    is_known[id] = 1;
  });
  return captures;
}

std::vector<GraphInput> inputs_of(const Graph& graph, const Subgraph& body,
                                  const ValueIds& captures) {
  std::vector<GraphInput> inputs;
  for (const ValueIds* ids : {&body.inputs, &captures}) {
    for (const ValueId id : *ids) {
      GraphInput& input = inputs.emplace_back();
      input.port.type = graph.values[id].type;
      input.value = id;
    }
  }
  return inputs;
}

}  // namespace

LoopRunner::LoopRunner(const Graph& graph, const Machine& machine, const ScheduledNode& node)
    : graph_(graph),
      node_(node),
      budget_(machine.loops),
      carried_count_(node.node->inputs.size() - 1),
      captures_(captures_of(graph, *node.node)),
      inputs_(inputs_of(graph, node.node->subgraphs[0], captures_)),
      body_(graph, {machine.kernels, machine.pool, machine.loops}, inputs_, node.subgraphs[0]),
      results_(node.subgraphs[0].outputs.size()) {}

// The shapes of the results are a guard, after which they are copied to where the plan has them.
void LoopRunner::plan(Planning& p, std::span<const Operand> given) {
  const std::span kept(p.table<Operand>(given.size()), given.size());
  std::uninitialized_copy(given.begin(), given.end(), kept.begin());
  const Operand shapes = p.scratch(DataType::uint8, {results_.size(), sizeof(Shape)});
  const Address shapes_at = shapes.address;
  p.step([this, kept, shapes_at](const StepContext& context) {
    const Fault fault = run(context, kept);
    for (size_t i = 0; i < results_.size(); ++i)
      context.at<Shape>(shapes_at)[i] = results_[i].shape;
    return fault;
  });
  const auto* found = reinterpret_cast<const Shape*>(p.observe(shapes));
  for (size_t i = 1; i < results_.size(); ++i) {
    if (!p.wants_output(i - 1)) continue;
    const Operand y = p.output(i - 1, found[i]);
    if (y.elements() == 0) continue;
    const Result* const result = &results_[i];
    const Address out = y.address;
    p.step([result, out](const StepContext& context) {
      std::memcpy(context.at<std::byte>(out), result->data.data(), result->bytes);
    });
  }
}

Fault LoopRunner::run(const StepContext& context, std::span<const Operand> given) {
  for (size_t i = 1; i < given.size(); ++i) {
    const Operand& operand = given[i];
    const auto* data = context.at<const std::byte>(operand.address);
    if (i <= carried_count_) {
      carry(i - 1, operand.shape, data, operand.bytes());
    } else if (operand) {
      body_.set_input(i, operand.shape, data);
    }
  }
  body_.set_input(0, {}, &iteration_);
  const int64_t trip_count = *context.at<int64_t>(given[0].address);
  for (iteration_ = 0;; ++iteration_) {
    feed_carried();
    if (const size_t count = results_[0].bytes; count != 1) {
      return {ErrorCode::bad_shape, "the condition must be one value, but has {}",
              static_cast<int64_t>(count)};
    }
    if (iteration_ >= trip_count || *results_[0].data.data() == std::byte{0}) break;
    if (budget_.used++ == budget_.limit) {
      return {ErrorCode::limit,
              "the run is over the limit of {} loop iterations (maxLoopIterations)",
              static_cast<int64_t>(budget_.limit)};
    }
    body_.run();
    for (size_t i = 0; i < results_.size(); ++i) {
      const Operand& y = body_.output(i);
      if (i < carried_count_) {
        carry(i, y.shape, body_.pointer_to(y.address), y.bytes());
      } else if (const Fault fault = stack(i, checked_size(iteration_)); fault.pattern != nullptr) {
        return fault;
      }
    }
  }
  if (iteration_ == 0 && results_.size() > carried_count_) shape_empty_stacks();
  return {};
}

void LoopRunner::carry(size_t i, const Shape& shape, const std::byte* data, size_t bytes) {
  Result& result = results_[i];
  result.shape = shape;
  result.bytes = bytes;
  result.next.reserve(bytes);
  if (bytes > 0) std::memcpy(result.next.data(), data, bytes);
}

void LoopRunner::feed_carried() {
  for (size_t i = 0; i < carried_count_; ++i) {
    Result& result = results_[i];
    std::swap(result.data, result.next);
    body_.set_input(i + 1, result.shape, result.data.data());
  }
}

Fault LoopRunner::stack(size_t i, size_t iteration) {
  const Operand& y = body_.output(i);
  Result& result = results_[i];
  Shape shape{iteration};
  shape.append(y.shape);
  if (iteration > 0 && shape != result.shape) {
    return {ErrorCode::bad_shape, "output {} of the body changes its shape in iteration {}",
            static_cast<int64_t>(i), iteration_};
  }
  shape[0] = iteration + 1;
  result.shape = shape;
  result.bytes = byte_size(y.type, shape);
  if (result.bytes > result.data.size()) {
    result.data.reserve(uint64_t{result.bytes} + result.bytes / 2, iteration > 0);
  }
  if (y.elements() > 0) {
    std::memcpy(result.data.data() + iteration * y.bytes(), body_.pointer_to(y.address), y.bytes());
  }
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
