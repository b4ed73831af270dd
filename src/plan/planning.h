// What an operator's `plan` works with: one node, with concrete shapes.
#pragma once

#include <new>
#include <type_traits>

#include "base/bump_allocator.h"
#include "base/fail.h"
#include "graph/operator.h"
#include "plan/cache_order.h"
#include "plan/step.h"

namespace fourlane {

// A tensor whose shape and place are known, though its elements may not exist yet.
struct Operand {
  static constexpr uint32_t no_storage = UINT32_MAX;

  DataType type = DataType::unknown;
  Shape shape;
  Address address;
  // The allocation that it lies in, which its views share.
  uint32_t storage = no_storage;
  // An operator meets a cache by time only among its `cache_inputs`.
  CacheOrder order = CacheOrder::plain;

  // False for an optional input that is left out. Its address is null.
  explicit operator bool() const { return type != DataType::unknown; }
  size_t rank() const { return shape.rank(); }
  size_t elements() const { return shape.elements(); }
  size_t bytes() const {
    return is_nibble(type) ? (elements() + 1) / 2 : elements() * size_of(type);
  }
  // Whether its elements exist while planning.
  bool is_known() const { return address.space == Address::constant; }

  // The elements of an operand that is known.
  const std::byte* known_data() const {
    return reinterpret_cast<const std::byte*>(address.offset);  // NOLINT(performance-no-int-to-ptr)
  }

  // The same memory in another shape, from element `first` on.
  Operand view(const Shape& new_shape, size_t first = 0) const;
};

class Planning {
 public:
  const Graph& graph() const { return graph_; }
  const Node& node() const { return *node_; }
  const Attributes& attributes() const { return node_->attributes; }
  const kernels::KernelSet& kernels() const { return kernels_; }

  // How many threads a step may be split over, each of which may need scratch of its own.
  size_t threads() const { return threads_; }

  template <class Enum>
  Enum variant() const {
    return static_cast<Enum>(node_->op->variant);
  }

  // Inputs

  size_t input_count() const { return inputs_.size(); }
  const Operand& input(size_t i) const;
  std::span<const Operand> inputs() const { return inputs_; }
  // Input `i` as the operator's `pack` lays it out: packed already, or else by steps emitted now.
  Operand packed_input(size_t i);

  // The elements of input `i`, for an input that decides shapes. If they depend on the data, the
  // steps so far are run, and the plan holds only for runs that find the same elements there.
  virtual const std::byte* contents(size_t i) = 0;
  // As contents(), for what this node's own steps have computed, such as the size of its output.
  virtual const std::byte* observe(const Operand& operand) = 0;
  // The contents of an int32 or int64 input. Empty if it is left out.
  Integers integers(size_t i);

  // If input `i` is a cache that is carried from run to run, gives it by time with room for `more`
  // along its length, for the node's steps to fill. Otherwise the result is absent.
  virtual Operand lengthened(size_t /*i*/, size_t /*more*/) { return {}; }

  // Where `axis` of a tensor of `rank` is stored. A negative one counts from the end.
  size_t axis(int64_t axis, size_t rank) const;

  // Outputs

  bool wants_output(size_t i) const { return node_->output(i) != no_value; }
  DataType output_type(size_t i = 0) const { return graph_.values[node_->outputs[i]].type; }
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
    return reinterpret_cast<Element*>(pool_.allocate(uint64_t{count} * sizeof(Element)));
  }

  // Emits a call of work(const StepContext&), which returns nothing or a Fault. If every output
  // turns out to be empty, the node's steps are dropped.
  template <class Work>
  void step(const Work& work) {
    static_assert(std::is_trivially_copyable_v<Work>, "A step captures plain values.");
    constexpr bool can_fault = !std::is_void_v<std::invoke_result_t<Work, const StepContext&>>;
    const auto run = [](const void* parameters, StepContext& memory) {
      const Work& stored = *static_cast<const Work*>(parameters);
      if constexpr (can_fault) {
        memory.fault = stored(memory);
      } else {
        stored(memory);
      }
    };
    add_step(run, new (table<Work>(1)) Work(work), can_fault);
  }

  // Makes the steps so far run even if every output is empty, for steps that check the inputs.
  void keep_steps() { first_droppable_step_ = steps_.size(); }

  // Plans one of the node's subgraphs in its place, and makes the subgraph's outputs the node's.
  virtual void inline_subgraph(size_t i) = 0;
  // Emits the steps that run the node's subgraph as a loop, and sets the outputs: see
  // runtime/loop.h.
  virtual void repeat_subgraph() = 0;

 protected:
  Planning(const Graph& graph, const kernels::KernelSet& kernels, BumpAllocator& pool,
           std::vector<Step>& steps)
      : graph_(graph), kernels_(kernels), pool_(pool), steps_(steps) {}
  ~Planning() = default;

  // Sets the operand's address and storage.
  virtual void allocate(Operand& operand, size_t bytes) = 0;
  virtual bool may_overwrite(size_t input) const = 0;

  // Calls the operator's `plan` for node_ and inputs_, which fills outputs_.
  void plan_node();
  static Operand constant_operand(const Tensor& tensor);

  size_t threads_ = 1;
  const Node* node_ = nullptr;
  std::vector<Operand> inputs_;
  std::vector<Operand> outputs_;
  // Steps before this one belong to other nodes, or have already run.
  size_t first_droppable_step_ = 0;

 private:
  void add_step(void (*run)(const void*, StepContext&), const void* parameters, bool can_fault);
  std::string describe_node() const;

  const Graph& graph_;
  const kernels::KernelSet& kernels_;
  BumpAllocator& pool_;
  std::vector<Step>& steps_;
};

// Throws `badShape` unless input `i`, if it is given, has this many axes.
void check_input_rank(const Planning& p, size_t i, const char* name, size_t rank);
// Throws `badShape` unless input `i`, if it is given, has exactly this shape.
void check_input_shape(const Planning& p, size_t i, const char* name, const Shape& expected);

}  // namespace fourlane
