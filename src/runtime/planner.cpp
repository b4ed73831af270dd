#include "runtime/planner.h"

#include <algorithm>
#include <cstring>

#include "runtime/arena.h"

namespace fourlane {
namespace {

// A node whose inputs are known runs while planning, if it needs no tensor larger than this. That
// takes in all shape arithmetic, and keeps a plan small.
constexpr size_t largest_known_tensor = 16 * 1024;

class Planner final : public Planning {
 public:
  Planner(const Graph& graph, const kernels::KernelSet& kernels, Observer& observer, Plan& plan)
      : Planning(graph, kernels, plan.pool, plan.steps),
        observer_(observer),
        plan_(plan),
        operands_(graph.values.size()) {}

  void plan_graph(const Schedule& schedule) {
    for (uint32_t i = 0; i < graph().inputs.size(); ++i) {
      const GraphInput& input = graph().inputs[i];
      if (const auto& shape = plan_.input_shapes[i]) {
        operands_[input.value] = {input.port.type, *shape, {Address::first_input + i, 0}};
      } else if (input.default_value) {
        operands_[input.value] = constant_operand(input.default_value);
      }
    }
    plan_nodes(schedule);
    for (const ValueId id : schedule.outputs) plan_.outputs.push_back(operand_of(id));
    plan_.arena_bytes = layout_.size();
  }

  const std::byte* contents(size_t i) override {
    Operand& operand = inputs_[i];
    if (!operand.is_known()) {
      const size_t bytes = operand.bytes();
      auto* copy = table<std::byte>(bytes);
      if (bytes > 0) {
        plan_.arena_bytes = layout_.size();
        std::memcpy(copy, observer_.observe(plan_, operand.address), bytes);
        plan_.guards.push_back(
            {plan_.steps.size(), plan_.arena_bytes, operand.address, {copy, bytes}});
        first_droppable_step_ = plan_.steps.size();
      }
      operand.address = operands_[node_->inputs[i]].address = Address::of(copy);
    }
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<const std::byte*>(operand.address.offset);
  }

  void inline_block(size_t i) override {
    const ScheduledNode* const outer = entry_;
    const Schedule& block = outer->blocks[i];
    plan_nodes(block);
    begin_node(*outer);
    outputs_.clear();
    for (const ValueId id : block.outputs) outputs_.push_back(operand_of(id));
    for (const ValueId id : block.own_outputs) hand_over(operands_[id]);
  }

 private:
  struct Storage {
    ArenaLayout::Range range;
    uint32_t holders;
  };

  void plan_nodes(const Schedule& schedule) {
    for (const ScheduledNode& entry : schedule.nodes) {
      begin_node(entry);
      if (!evaluate_now()) plan_node();
      for (size_t i = 0; i < node_->outputs.size(); ++i) {
        if (!wants_output(i)) continue;
        operands_[node_->outputs[i]] = outputs_[i];
        if (outputs_[i].storage != Operand::no_storage) ++storages_[outputs_[i].storage].holders;
      }
      for (const ValueId id : entry.dying) hand_over(operands_[id]);
      for (const uint32_t storage : held_by_node_) {
        if (--storages_[storage].holders == 0) layout_.release(storages_[storage].range);
      }
      held_by_node_.clear();
    }
  }

  void begin_node(const ScheduledNode& entry) {
    entry_ = &entry;
    node_ = entry.node;
    inputs_.clear();
    for (const ValueId id : node_->inputs) {
      inputs_.push_back(id == no_value ? Operand() : operand_of(id));
    }
  }

  bool evaluate_now() {
    const auto is_known = [](const Operand& operand) { return operand.is_known(); };
    if (!node_->blocks.empty() || !std::all_of(inputs_.begin(), inputs_.end(), is_known)) {
      return false;
    }
    const size_t first_step = plan_.steps.size();
    evaluating_ = true;
    too_large_ = false;
    plan_node();
    evaluating_ = false;
    if (!too_large_) run_constant_steps(std::span(plan_.steps).subspan(first_step), kernels());
    plan_.steps.resize(first_step);
    return !too_large_;
  }

  void allocate(Operand& operand, size_t bytes) override {
    if (evaluating_) {
      too_large_ = too_large_ || bytes > largest_known_tensor;
      if (!too_large_) operand.address = Address::of(table<std::byte>(bytes));
      return;
    }
    const ArenaLayout::Range range = layout_.allocate(bytes);
    if (layout_.size() > SIZE_MAX) {
      fail(ErrorCode::out_of_memory, "the run needs more than {} bytes", layout_.size());
    }
    operand.address = {Address::arena, static_cast<uintptr_t>(range.offset)};
    operand.storage = static_cast<uint32_t>(storages_.size());
    storages_.push_back({range, 1});
    hand_over(operand);
  }

  bool may_overwrite(size_t input) const override {
    const Operand& operand = inputs_[input];
    const ValueId id = node_->inputs[input];
    return operand.address.space == Address::arena && storages_[operand.storage].holders == 1 &&
           std::count(entry_->dying.begin(), entry_->dying.end(), id) == 1 &&
           std::count(node_->inputs.begin(), node_->inputs.end(), id) == 1;
  }

  // Passes one hold on the operand's storage to the current node, which drops it when it ends.
  void hand_over(const Operand& operand) {
    if (operand.storage != Operand::no_storage) held_by_node_.push_back(operand.storage);
  }

  Operand operand_of(ValueId id) const {
    const Tensor& constant = graph().constant(id);
    return constant ? constant_operand(constant) : operands_[id];
  }

  Observer& observer_;
  Plan& plan_;
  std::vector<Operand> operands_;
  ArenaLayout layout_;
  std::vector<Storage> storages_;
  std::vector<uint32_t> held_by_node_;
  const ScheduledNode* entry_ = nullptr;
  bool evaluating_ = false;
  bool too_large_ = false;
};

}  // namespace

void make_plan(const Graph& graph, const kernels::KernelSet& kernels, const Schedule& schedule,
               Observer& observer, Plan& plan) {
  Planner(graph, kernels, observer, plan).plan_graph(schedule);
}

}  // namespace fourlane
