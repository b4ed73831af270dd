#include "runtime/planner.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/arena.h"
#include "runtime/device_planner.h"
#include "runtime/loop.h"

namespace fourlane {
namespace {

// A node whose inputs are known runs while planning, if it needs no tensor larger than this. That
// takes in all shape arithmetic, and keeps a plan small.
constexpr size_t largest_known_tensor = 16 * 1024;

struct MustWaitForRun {};

class Planner final : public Planning {
 public:
  Planner(const Graph& graph, const Machine& machine, std::span<const GraphInput> inputs,
          Observer& observer, Plan& plan)
      : Planning(graph, machine.kernels, plan.tables, plan.steps),
        graph_inputs_(inputs),
        text_memory_(machine.text_memory),
        observer_(observer),
        plan_(plan),
        operands_(observer.operand_table()) {
    operands_.resize(graph.values.size());
    prepared_ = &machine.prepared;
    threads_ = machine.pool.size();
    is_in_loop_ = inputs.data() != graph.inputs.data();
    if (machine.attached != nullptr)
      device_.emplace(*machine.attached, observer.device_slots(), plan);
  }

  // The planner around a loop may be waiting for it, and needs its operands of the captures back.
  ~Planner() {
    for (size_t i = 0; i < shadowed_.size(); ++i) operands_[graph_inputs_[i].value] = shadowed_[i];
  }

  void plan_graph(const Schedule& schedule) {
    // A loop whose shapes change plans in each iteration, where growing these would show.
    constexpr size_t usual_inputs = 4;
    inputs_.reserve(usual_inputs);
    shadowed_.reserve(graph_inputs_.size());
    for (uint32_t i = 0; i < graph_inputs_.size(); ++i) add_input(i);
    plan_nodes(schedule);
    for (const ValueId id : schedule.outputs) {
      const Operand output = operand_of(id);
      if (device_)
        device_->add_output(output, observer_.may_stay_on_device(plan_.outputs.size(), output));
      plan_.outputs.push_back(output);
    }
    plan_.arena_bytes = layout_.size();
  }

  const std::byte* contents(size_t i) override {
    Operand& operand = inputs_[i];
    if (!operand.is_known()) {
      operand.address = operands_[node_->inputs[i]].address = Address::of(observe(operand));
      operands_[node_->inputs[i]].order = operand.order;
    }
    return operand.known_data();
  }

  const std::byte* observe(const Operand& operand) override {
    if (evaluating_) run_pending_steps();
    if (operand.is_known()) return operand.known_data();
    const size_t bytes = operand.bytes();
    auto* copy = table<std::byte>(bytes);
    if (bytes > 0) {
      read_on_cpu(operand);
      plan_.arena_bytes = layout_.size();
      std::memcpy(copy, observer_.observe(plan_, operand.address), bytes);
      plan_.guards.push_back({plan_.end(), plan_.arena_bytes, operand.address, {copy, bytes}});
      first_droppable_step_ = plan_.steps.size();
    }
    return copy;
  }

  Operand lengthened(size_t i, size_t more) override {
    const Operand& past = input(i);
    const size_t number = past.address.space - Address::first_input;
    if (past.address.space < Address::first_input || past.rank() != 4 ||
        !plan_.inputs[number].is_state || plan_.inputs[number].shape != past.shape ||
        std::count(lengthened_.begin(), lengthened_.end(), number) != 0) {
      return {};
    }
    Operand cache = past;
    cache.shape[2] = checked_size(static_cast<int64_t>(uint64_t{past.shape[2]} + more));
    if (past.order == CacheOrder::time_major || past.elements() == 0) {
      observer_.grow_input(number, byte_size(cache.type, cache.shape));
      lengthened_.push_back(number);
      if (device_) device_->add_input(number, cache);
    } else {
      cache = scratch(cache.type, cache.shape);
      emit_reorder(past, CacheOrder::time_major, cache.address);
    }
    cache.order = CacheOrder::time_major;
    return cache;
  }

  Operand extended(size_t i, const Shape& shape) override {
    const Operand& start = input(i);
    const size_t number = start.address.space - Address::first_input;
    if (start.address.space < Address::first_input || start.address.offset != 0 ||
        plan_.inputs[number].access != InputForm::Access::extend || !may_overwrite(i)) {
      return {};
    }
    const size_t bytes = byte_size(start.type, shape);
    // In a step, since the value may lie in other memory whenever the plan is used again.
    step([observer = &observer_, number, bytes](const StepContext& /*context*/) {
      observer->grow_input(number, bytes);
    });
    return start.view(shape);
  }

  bool may_overwrite(size_t input) const override {
    const Operand& operand = inputs_[input];
    const ValueId id = node_->inputs[input];
    // A device can run a kernel beside those that read its result, if its inputs stay as they are.
    if (device_ && node_->on_device && operand.bytes() < DevicePlanner::large_tensor) return false;
    return !operand.is_known() && operand.storage != Operand::no_storage &&
           storages_[operand.storage].holders == 1 &&
           std::count(entry_->dying.begin(), entry_->dying.end(), id) == 1 &&
           std::count(node_->inputs.begin(), node_->inputs.end(), id) == 1 &&
           std::count(entry_->captures.begin(), entry_->captures.end(), id) == 0;
  }

  // Text that was made while planning would be gone by the next run.
  BumpAllocator& text_memory() override {
    if (is_full_engine() && evaluating_) throw MustWaitForRun();
    return *text_memory_;
  }

  void repeat_subgraph() override {
    LoopRunner& loop = observer_.loop_of(*entry_);
    std::vector<Operand> given = inputs_;
    for (const ValueId id : entry_->captures) {
      read_on_cpu(operand_of(id));
      given.push_back(in_plain_order(operand_of(id)));
    }
    loop.plan(*this, given);
  }

  void inline_subgraph(size_t i) override {
    const ScheduledNode* const outer = entry_;
    const Schedule& subgraph = outer->subgraphs[i];
    plan_nodes(subgraph);
    begin_node(*outer);
    outputs_.clear();
    for (const ValueId id : subgraph.outputs) outputs_.push_back(operand_of(id));
    for (const ValueId id : subgraph.dying_at_end) hand_over(operands_[id]);
  }

 private:
  struct Storage {
    // Empty for an input that may be overwritten.
    ArenaLayout::Range range;
    uint32_t holders;
  };

  void add_input(uint32_t i) {
    const GraphInput& input = graph_inputs_[i];
    const InputForm& form = plan_.inputs[i];
    Operand& operand = operands_[input.value];
    shadowed_.push_back(operand);
    if (!form.shape) {
      operand = input.default_value ? constant_operand(input.default_value) : Operand();
      return;
    }
    operand = {form.type != DataType::unknown ? form.type : input.port.type,
               *form.shape,
               {Address::first_input + i, 0},
               Operand::no_storage,
               form.order};
    if (form.access != InputForm::Access::read) operand.storage = add_storage({0, 0});
    if (device_) device_->add_input(i, operand);
  }

  uint32_t add_storage(ArenaLayout::Range range) {
    storages_.push_back({range, 1});
    return static_cast<uint32_t>(storages_.size() - 1);
  }

  void plan_nodes(const Schedule& schedule) {
    for (const ScheduledNode& entry : schedule.nodes) {
      begin_node(entry);
      lengthened_before_node_ = lengthened_.size();
      for (size_t i = 0; i < inputs_.size(); ++i) {
        if (inputs_[i].order != CacheOrder::plain && !node_->op->cache_inputs.contains(i))
          inputs_[i] = in_plain_order(inputs_[i]);
      }
      if (!evaluate_now()) plan_node();
      if (device_) device_->end_node();
      if (plan_.steps.size() > (plan_.records.empty() ? 0 : plan_.records.back().end)) {
        if (device_ && node_->on_device && device_->is_on_cpu_alone(outputs_[0].address))
          device_->note_declined(*node_);
        plan_.records.push_back({node_, plan_.steps.size(), outputs_[0].shape});
      }
      for (size_t i = 0; i < node_->outputs.size(); ++i) {
        if (!wants_output(i)) continue;
        operands_[node_->outputs[i]] = outputs_[i];
        if (outputs_[i].storage != Operand::no_storage) ++storages_[outputs_[i].storage].holders;
      }
      for (const ValueId id : entry.dying) hand_over(operands_[id]);
      for (const uint32_t storage : held_by_node_) {
        if (--storages_[storage].holders == 0) release(storages_[storage].range);
      }
      held_by_node_.clear();
    }
  }

  void emit_reorder(const Operand& cache, CacheOrder order, Address to) {
    const Shape shape = cache.shape;
    const size_t width = size_of(cache.type);
    const Address from = cache.address;
    if (device_ && device_->holds(from) &&
        device_->dispatch(
            descriptor::Copy{{cache, shape, cache_strides(shape, cache.order)},
                             {{cache.type, {}, to}, shape, cache_strides(shape, order)}},
            *this))
      return;
    step({.reads = from, .writes = to}, [=](const StepContext& context) {
      reorder_cache(shape, width, context.at<std::byte>(from), order, context.at<std::byte>(to));
    });
  }

  Operand in_plain_order(const Operand& operand) {
    if (operand.order == CacheOrder::plain) return operand;
    const Operand plain = scratch(operand.type, operand.shape);
    emit_reorder(operand, CacheOrder::plain, plain.address);
    return plain;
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
    if (!can_run_ahead(*node_) || !std::all_of(inputs_.begin(), inputs_.end(), is_known)) {
      return false;
    }
    first_pending_step_ = plan_.steps.size();
    evaluating_ = true;
    try {
      plan_node();
      run_pending_steps();
    } catch (const MustWaitForRun&) {
      plan_.steps.resize(first_pending_step_);
      evaluating_ = false;
    }
    return std::exchange(evaluating_, false);
  }

  void run_pending_steps() {
    run_constant_steps(std::span(plan_.steps).subspan(first_pending_step_), kernels());
    plan_.steps.resize(first_pending_step_);
    first_droppable_step_ = first_pending_step_;
  }

  void allocate(Operand& operand, size_t bytes) override {
    if (evaluating_) {
      if (bytes > largest_known_tensor) throw MustWaitForRun();
      operand.address = Address::of(table<std::byte>(bytes));
      return;
    }
    const ArenaLayout::Range range = layout_.allocate(bytes);
    if (layout_.size() > SIZE_MAX) {
      fail(ErrorCode::out_of_memory, "the run needs more than {} bytes", layout_.size());
    }
    operand.address = start_of(range);
    operand.storage = add_storage(range);
    hand_over(operand);
    if (device_) device_->allocated(operand.address, bytes);
  }

  void release(ArenaLayout::Range range) {
    layout_.release(range);
    if (device_ && range.size > 0) device_->released(start_of(range));
  }

  static Address start_of(ArenaLayout::Range range) {
    return {Address::arena, static_cast<uintptr_t>(range.offset)};
  }

  bool offer_to_device(const Descriptor& descriptor) override {
    return device_ && !evaluating_ && device_->dispatch(descriptor, *this);
  }

  void before_cpu_step(const Touches* only) override {
    if (!device_ || evaluating_) return;
    // A step that names what it touches, and needs no readback, may only be checking indices.
    if (node_->on_device &&
        (only == nullptr || device_->holds(only->reads) || device_->holds(only->also_reads)))
      device_->note_declined(*node_);
    if (only != nullptr) {
      device_->read_on_cpu(only->reads);
      device_->read_on_cpu(only->also_reads);
      return device_->write_on_cpu(only->writes);
    }
    for (size_t k = lengthened_before_node_; k < lengthened_.size(); ++k)
      device_->write_on_cpu({static_cast<uint32_t>(Address::first_input + lengthened_[k]), 0});
    for (size_t i = 0; i < inputs_.size(); ++i) {
      read_on_cpu(inputs_[i]);
      if (may_overwrite(i)) write_on_cpu(inputs_[i]);
    }
    // So far, the node holds only what it has allocated: its outputs and its scratch.
    for (const uint32_t storage : held_by_node_) {
      if (const ArenaLayout::Range range = storages_[storage].range; device_ && range.size > 0)
        device_->write_on_cpu(start_of(range));
    }
  }

  // An empty operand has no memory, whatever its address.
  void read_on_cpu(const Operand& operand) {
    if (device_ && operand.elements() > 0) device_->read_on_cpu(operand.address);
  }
  void write_on_cpu(const Operand& operand) {
    if (device_ && operand.elements() > 0) device_->write_on_cpu(operand.address);
  }

  // Passes one hold on the operand's storage to the current node, which drops it when it ends.
  void hand_over(const Operand& operand) {
    if (operand.storage != Operand::no_storage) held_by_node_.push_back(operand.storage);
  }

  Operand operand_of(ValueId id) const {
    const Tensor& constant = graph().constant(id);
    return constant ? constant_operand(constant) : operands_[id];
  }

  std::span<const GraphInput> graph_inputs_;
  BumpAllocator* text_memory_;
  Observer& observer_;
  Plan& plan_;
  std::vector<Operand>& operands_;
  // What that table held for each input before.
  std::vector<Operand> shadowed_;
  ArenaLayout layout_;
  std::optional<DevicePlanner> device_;
  std::vector<Storage> storages_;
  std::vector<uint32_t> held_by_node_;
  // The inputs whose room some node has taken.
  std::vector<size_t> lengthened_;
  size_t lengthened_before_node_ = 0;
  const ScheduledNode* entry_ = nullptr;
  bool evaluating_ = false;
  size_t first_pending_step_ = 0;
};

}  // namespace

void make_plan(const Graph& graph, const Machine& machine, std::span<const GraphInput> inputs,
               const Schedule& schedule, Observer& observer, Plan& plan) {
  Planner(graph, machine, inputs, observer, plan).plan_graph(schedule);
}

}  // namespace fourlane
