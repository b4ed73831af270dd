// What an operator's `plan` works with: one node, with concrete shapes.
#pragma once

#include <new>
#include <type_traits>

#include "base/bump_allocator.h"
#include "base/fail.h"
#include "graph/operator.h"
#include "plan/descriptors.h"
#include "plan/prepared.h"

namespace fourlane {

// The tensors of a step that touches only a few of its node's, each by any address within it.
struct Touches {
  Address reads = {}, also_reads = {}, writes = {};
};

class Planning {
 public:
  const Graph& graph() const { return graph_; }
  const Node& node() const { return *node_; }
  const Attributes& attributes() const { return node_->attributes; }
  const kernels::KernelSet& kernels() const { return kernels_; }

  // How many threads a step may be split over, each of which may need scratch of its own.
  size_t threads() const { return threads_; }

  // Whether the node is in the body of a loop, where contents() that change in each iteration would
  // cost a plan each.
  bool is_in_loop() const { return is_in_loop_; }

  template <class Enum>
  Enum variant() const {
    return static_cast<Enum>(node_->op->variant);
  }

  // Inputs

  static Operand constant_operand(const Tensor& tensor);

  size_t input_count() const { return inputs_.size(); }
  const Operand& input(size_t i) const;
  std::span<const Operand> inputs() const { return inputs_; }
  // Whether the operator's `pack` has laid input `i` out for the CPU already.
  bool is_packed(size_t i) const { return graph_.values[node_->inputs[i]].packed; }
  // Input `i` as the operator's `pack` lays it out: packed already, or else by steps emitted now.
  Operand packed_input(size_t i);

  // The elements of input `i`, for an input that decides shapes. If they depend on the data, the
  // steps so far are run, and the plan holds only for runs that find the same elements there.
  virtual const std::byte* contents(size_t i) = 0;
  // As contents(), for what this node's own steps have computed, such as the size of its output.
  virtual const std::byte* observe(const Operand& operand) = 0;
  // The contents of an int32 or int64 input. Empty if it is left out.
  Integers integers(size_t i);

  // If input `i` is a key-value cache that is kept as state, gives it time-major with room for
  // `more` along its length, for the node's steps to fill. Otherwise the result is absent.
  virtual Operand lengthened(size_t /*i*/, size_t /*more*/) { return {}; }

  // If input `i` is a loop-carried value that dies here, gives it in a larger shape that starts
  // with its elements, for the node's steps to fill the rest. Otherwise the result is absent.
  virtual Operand extended(size_t /*i*/, const Shape& /*shape*/) { return {}; }
  // Whether the node's steps may write to the memory of an input, since nothing else needs it.
  virtual bool may_overwrite(size_t input) const = 0;

  // Where `axis` of a tensor of `rank` is stored. A negative one counts from the end.
  size_t axis(int64_t axis, size_t rank) const;

  // Outputs

  bool wants_output(size_t i) const;
  DataType output_type(size_t i = 0) const;
  Operand output(size_t i, const Shape& shape);
  // The address of output(), or null if that output is left out.
  Address optional_output(size_t i, const Shape& shape);
  // As output(), but in the memory of an input that dies here, if one of the first `candidates`
  // has as many elements of the same size. The steps must read each element before they write it.
  Operand output_in_place(size_t i, const Shape& shape, size_t candidates = 1);
  // Makes an input, a scratch tensor or a view of either into output `i`.
  void set_output(size_t i, const Operand& operand);

  // Lives while this node's steps run, unless it becomes an output.
  Operand scratch(DataType type, const Shape& shape);

  // Steps

  // Memory that lasts as long as the plan, to fill now and read from a step.
  template <class Element>
  Element* table(size_t count) {
    return reinterpret_cast<Element*>(tables_.allocate(uint64_t{count} * sizeof(Element)));
  }

  // The node's one Prepared, which the first call makes from `source`. It outlasts the plan,
  // and a step that is not split may change it.
  template <class Made, class Source>
  Made& prepared(const Source& source) {
    Prepared* const known = find_prepared();
    return static_cast<Made&>(known != nullptr ? *known : keep(std::make_unique<Made>(source)));
  }

  // Memory for the text of new strings, which lasts until the next run begins. A step that is not
  // split may keep a pointer to it, and allocate from it: see plan/strings.h.
  virtual BumpAllocator& text_memory() { return tables_; }

  // Hands the work to the second device, if the node is placed there and the device takes it. When
  // this returns false, the caller emits steps for the CPU.
  template <class Described>
  bool offload(const Described& descriptor) {
    return node_->on_device && offer_to_device(descriptor);
  }

  // Emits a call of work(const StepContext&) on the CPU, which returns nothing or a Fault. It may
  // read the node's inputs, and write its outputs and scratch. If every output turns out to be
  // empty, the node's steps are dropped.
  //
  // What the second device holds of those tensors is read back first. `only` narrows that down.
  template <class Work>
  void step(const Work& work, const Touches* only = nullptr) {
    static_assert(std::is_trivially_copyable_v<Work>, "A step captures plain values.");
    constexpr bool can_fault = !std::is_void_v<std::invoke_result_t<Work, const StepContext&>>;
    const auto run = [](const void* parameters, StepContext& context) {
      const Work& stored = *static_cast<const Work*>(parameters);
      if constexpr (can_fault) {
        context.fault = stored(context);
      } else {
        stored(context);
      }
    };
    add_step(run, new (table<Work>(1)) Work(work), can_fault, only);
  }

  template <class Work>
  void step(const Touches& only, const Work& work) {
    step(work, &only);
  }

  // Makes the steps so far run even if every output is empty, for steps that check the inputs.
  void keep_steps() { first_droppable_step_ = steps_.size(); }

  // Plans one of the node's subgraphs in its place, and makes the subgraph's outputs the node's.
  virtual void inline_subgraph(size_t i) = 0;
  // Emits the steps that run the node's subgraph as a loop, and sets the outputs: see
  // runtime/loop.h.
  virtual void repeat_subgraph() = 0;

 protected:
  Planning(const Graph& graph, const kernels::KernelSet& kernels, BumpAllocator& tables,
           std::vector<Step>& steps)
      : graph_(graph), kernels_(kernels), tables_(tables), steps_(steps) {}
  ~Planning() = default;

  // Sets the operand's address and storage.
  virtual void allocate(Operand& operand, size_t bytes) = 0;
  virtual bool offer_to_device(const Descriptor& /*descriptor*/) { return false; }
  virtual void before_cpu_step(const Touches* /*only*/) {}

  // Calls the operator's `plan` for node_ and the type of inputs_, which fills outputs_.
  void call_plan();
  // As call_plan(), but an error names the node, and steps that write nothing are dropped.
  void plan_node();

  // Where there is a session, this points to its list.
  PreparedNodes* prepared_ = &own_prepared_;
  size_t threads_ = 1;
  bool is_in_loop_ = false;
  const Node* node_ = nullptr;
  std::vector<Operand> inputs_;
  std::vector<Operand> outputs_;
  // Steps before this one belong to other nodes, or have already run.
  size_t first_droppable_step_ = 0;

 private:
  void add_step(void (*run)(const void*, StepContext&), const void* parameters, bool can_fault,
                const Touches* only);
  Location location() const;
  Prepared* find_prepared() const;
  Prepared& keep(std::unique_ptr<Prepared> made);

  PreparedNodes own_prepared_;
  const Graph& graph_;
  const kernels::KernelSet& kernels_;
  BumpAllocator& tables_;
  std::vector<Step>& steps_;
};

// Throws `badShape` unless input `i`, if it is given, has this many axes.
void check_input_rank(const Planning& p, size_t i, const char* name, size_t rank);
// Throws `badShape` unless input `i`, if it is given, has exactly this shape.
void check_input_shape(const Planning& p, size_t i, const char* name, const Shape& expected);

}  // namespace fourlane
