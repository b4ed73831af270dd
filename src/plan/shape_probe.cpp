#include "plan/shape_probe.h"

#include <algorithm>

namespace fourlane {
namespace {

// Thrown when the node's shapes depend on elements that only a run will know.
struct NeedsData {};

// A stand-in for each free size of the inputs.
using Trial = std::vector<size_t>;

// Larger than most windows, and divisible by most factors.
constexpr size_t ordinary_size = 96;
// These show a size that stays put only up to some length, as after a slice or a wide stride.
constexpr size_t large_sizes[] = {960, 15360, 245760};

class ShapeProbe final : public Planning {
 public:
  ShapeProbe(const Graph& graph, const kernels::KernelSet& kernels, const Node& node,
             std::span<const Tensor> known_inputs, std::vector<DeclaredShape>& shapes)
      : Planning(graph, kernels, own_allocator_, own_steps_),
        known_inputs_(known_inputs),
        shapes_(shapes) {
    node_ = &node;
  }

  // An error is certain if no trial fits, and the ordinary ones all fail with the same message.
  void run() {
    list_free_sizes();
    std::optional<Error> certain = attempt(spread(64, 32));
    if (!free_sizes_.empty()) {
      for (const Trial& ordinary : {spread(192, 64), spread(ordinary_size, 0)}) {
        const std::optional<Error> other = attempt(ordinary);
        if (certain && (!other || std::string_view(other->what()) != certain->what()))
          certain.reset();
      }
      try_special_sizes();
      if (!fits_.empty()) {
        // If the first fit has large sizes, making one larger may pass the limit on elements. So
        // the smallest fit is varied too.
        const auto is_smaller = [](const Fit& a, const Fit& b) {
          return std::ranges::max(a.trial) < std::ranges::max(b.trial);
        };
        const Trial smallest = std::ranges::min_element(fits_, is_smaller)->trial;
        const Trial first = fits_[0].trial;
        vary_each_size(first);
        if (smallest != first) vary_each_size(smallest);
      }
    }
    if (!fits_.empty()) {
      for (size_t i = 0; i < node_->outputs.size(); ++i) {
        if (wants_output(i)) shapes_[node_->outputs[i]] = common_shape(i);
      }
    } else if (certain) {
      fail(certain->code(), "{}{}: {}", node_->origin.describe(), describe_inputs(),
           certain->what());
    }
  }

  const std::byte* contents(size_t i) override {
    if (!known_inputs_[i]) throw NeedsData();
    return known_inputs_[i].data();
  }

  const std::byte* observe(const Operand& /*operand*/) override { throw NeedsData(); }
  void inline_subgraph(size_t /*i*/) override { throw NeedsData(); }
  void repeat_subgraph() override { throw NeedsData(); }

 private:
  // A trial that the operator accepted, and the outputs that it planned.
  struct Fit {
    Trial trial;
    std::vector<Operand> outputs;
  };

  void allocate(Operand& operand, size_t /*bytes*/) override { operand.address = {Address::arena}; }
  bool may_overwrite(size_t /*input*/) const override { return false; }

  // Calls visit(input, axes from the end, dimension) for every axis of every input.
  template <class Visit>
  void for_each_dimension(Visit visit) const {
    for (size_t i = 0; i < node_->inputs.size(); ++i) {
      if (node_->inputs[i] == no_value) continue;
      const DeclaredShape& shape = shapes_[node_->inputs[i]];
      if (!shape || graph().values[node_->inputs[i]].container != Container::none)
        throw NeedsData();
      size_t from_end = shape->size();
      for (const Dimension& dimension : *shape) visit(i, --from_end, dimension);
    }
  }

  size_t position_of(const Dimension& free) const {
    return std::find(free_sizes_.begin(), free_sizes_.end(), &free) - free_sizes_.begin();
  }

  // The first free size that has the name of free size `i`. Sizes of one name are likely to agree,
  // though they need not.
  size_t first_of_name(size_t i) const {
    const std::string& name = free_sizes_[i]->name;
    size_t first = 0;
    while (first < i && (name.empty() || free_sizes_[first]->name != name)) ++first;
    return first;
  }

  void list_free_sizes() {
    for_each_dimension([&](size_t, size_t from_end, const Dimension& dimension) {
      if (dimension.size || position_of(dimension) < free_sizes_.size()) return;
      free_sizes_.push_back(&dimension);
      axes_from_end_.push_back(from_end);
    });
  }

  // Sizes from `first` on, `step` apart. Those of one name are equal.
  Trial spread(size_t first, size_t step) const {
    Trial trial(free_sizes_.size());
    for (size_t i = 0; i < trial.size(); ++i) trial[i] = first + first_of_name(i) * step;
    return trial;
  }

  // A free size may have to be 1, or equal a fixed one: most likely that of another input's same
  // axis.
  void try_special_sizes() {
    Trial sizes{1, 2, large_sizes[0], large_sizes[1], large_sizes[2]};
    Trial by_axis(max_rank);
    for_each_dimension([&](size_t, size_t from_end, const Dimension& dimension) {
      const auto size = static_cast<size_t>(dimension.size.value_or(0));
      if (size == 0) return;
      by_axis[from_end] = size;
      if (std::count(sizes.begin(), sizes.end(), size) == 0) sizes.push_back(size);
    });
    aligned_sizes_.resize(free_sizes_.size());
    for_each_dimension([&](size_t, size_t from_end, const Dimension& dimension) {
      if (!dimension.size) aligned_sizes_[position_of(dimension)] = by_axis[from_end];
    });
    Trial matching = aligned_sizes_;
    std::replace(matching.begin(), matching.end(), size_t{0}, ordinary_size);
    attempt(matching);
    for (const size_t size : sizes) attempt(spread(size, 0));
  }

  // Changes one free size of a fit at a time, to show which sizes of the outputs depend on it.
  void vary_each_size(const Trial& base) {
    for (size_t i = 0; i < base.size(); ++i) {
      for (const size_t size : {2 * base[i], large_sizes[0], large_sizes[1], large_sizes[2]}) {
        Trial trial = base;
        trial[i] = size;
        if (!attempt(trial)) continue;
        // It may have to agree with those of its name, or with those that it broadcasts against.
        for (const bool by_axis : {false, true}) {
          Trial together = base;
          for (size_t k = 0; k < base.size(); ++k) {
            if (by_axis ? axes_from_end_[k] == axes_from_end_[i]
                        : first_of_name(k) == first_of_name(i))
              together[k] = size;
          }
          if (together != trial) attempt(together);
        }
      }
    }
  }

  // Whether two or more free sizes were the same in every fit. They may fit together in ways that
  // no trial found, so the outputs' sizes are then not proved. A size that must equal another
  // input's fixed one does not count.
  bool has_pinned_sizes() const {
    const bool aligns_axes =
        node_->op->layout == Layout::elementwise || node_->op->has(Trait::concatenates);
    size_t pinned = 0;
    for (size_t i = 0; i < free_sizes_.size(); ++i) {
      const size_t size = fits_[0].trial[i];
      if (std::all_of(fits_.begin(), fits_.end(),
                      [&](const Fit& fit) { return fit.trial[i] == size; }) &&
          (size != aligned_sizes_[i] || !aligns_axes))
        ++pinned;
    }
    return pinned > 1;
  }

  // Plans the node with these sizes, and records the fit or returns the error.
  std::optional<Error> attempt(const Trial& trial) {
    own_allocator_ = BumpAllocator();
    own_steps_.clear();
    inputs_.assign(node_->inputs.size(), Operand());
    outputs_.assign(node_->outputs.size(), Operand());
    for_each_dimension([&](size_t i, size_t, const Dimension& dimension) {
      inputs_[i].shape.push_back(dimension.size ? static_cast<size_t>(*dimension.size)
                                                : trial[position_of(dimension)]);
    });
    try {
      for (size_t i = 0; i < inputs_.size(); ++i) {
        const ValueId id = node_->inputs[i];
        if (known_inputs_[i]) {
          inputs_[i] = constant_operand(known_inputs_[i]);
        } else if (id != no_value) {
          inputs_[i] = scratch(graph().values[id].type, inputs_[i].shape);
        }
      }
      call_plan();
    } catch (const Error& error) {
      return error;
    }
    fits_.push_back({trial, outputs_});
    return std::nullopt;
  }

  // The bounds of a Slice may lie beyond every trial, so its size along a free axis is never fixed.
  bool is_slice_of_free(size_t axis) const {
    if (!node_->is("Slice")) return false;
    const DeclaredShape& input = shapes_[node_->inputs[0]];
    return input && !(*input)[axis].size;
  }

  // Whether any free size of that name has this size. So a broadcast of two keeps their name.
  bool is_size_of(const std::string& name, size_t size, const Trial& trial) const {
    for (size_t i = 0; i < trial.size(); ++i) {
      if (trial[i] == size && free_sizes_[i]->name == name) return true;
    }
    return false;
  }

  // What holds of an output for every trial that fitted.
  DeclaredShape common_shape(size_t output) const {
    const auto always = [&](auto holds) {
      return std::all_of(fits_.begin(), fits_.end(), [&](const Fit& fit) {
        return holds(fit.outputs[output].shape, fit.trial);
      });
    };
    const Shape& first = fits_[0].outputs[output].shape;
    if (!always([&](const Shape& shape, const Trial&) { return shape.rank() == first.rank(); }))
      return std::nullopt;
    std::vector<Dimension> common(first.rank());
    if (has_pinned_sizes()) return common;
    for (size_t axis = 0; axis < first.rank(); ++axis) {
      if (!is_slice_of_free(axis) &&
          always([&](const Shape& shape, const Trial&) { return shape[axis] == first[axis]; })) {
        common[axis].size = first[axis];
        continue;
      }
      std::string& name = common[axis].name;
      for (size_t i = 0; i < free_sizes_.size(); ++i) {
        const std::string& candidate = free_sizes_[i]->name;
        if (candidate.empty() || candidate == name ||
            !always([&](const Shape& shape, const Trial& trial) {
              return is_size_of(candidate, shape[axis], trial);
            }))
          continue;
        // If two names fit, the trials cannot tell them apart.
        name = name.empty() ? candidate : "";
        if (name.empty()) break;
      }
    }
    return common;
  }

  std::string describe_inputs() const {
    std::string text;
    for (const ValueId id : node_->inputs) {
      if (id == no_value) continue;
      text += fill_in("{}{}[{}]", {text.empty() ? " with " : ", ", graph().values[id].type,
                                   describe(shapes_[id].value_or(std::vector<Dimension>()))});
    }
    return text;
  }

  BumpAllocator own_allocator_;
  std::vector<Step> own_steps_;
  std::span<const Tensor> known_inputs_;
  std::vector<DeclaredShape>& shapes_;
  std::vector<const Dimension*> free_sizes_;
  std::vector<size_t> axes_from_end_;
  // For each free size: the fixed size that another input has on the same axis, or else 0.
  Trial aligned_sizes_;
  std::vector<Fit> fits_;
};

// Infers the ranks that are still unknown, since those of the inputs may have been found after the
// node was added.
void infer_ranks(Graph& graph, Node node) {
  for (ValueId& id : node.outputs) {
    if (id != no_value && graph.values[id].rank != unknown_rank) id = no_value;
  }
  Inference inference(graph, node);
  if (node.op->infer != nullptr) node.op->infer(inference);
}

}  // namespace

void probe_shapes(Graph& graph, const kernels::KernelSet& kernels, const Node& node,
                  std::span<const Tensor> known_inputs, std::vector<DeclaredShape>& shapes) {
  infer_ranks(graph, node);
  for (const ValueId id : node.outputs) {
    if (id == no_value || graph.values[id].rank == unknown_rank) continue;
    shapes[id].emplace(static_cast<size_t>(graph.values[id].rank));
  }
  try {
    ShapeProbe(graph, kernels, node, known_inputs, shapes).run();
  } catch (const NeedsData&) {
    return;  // Only the ranks are known.
  }
  for (const ValueId id : node.outputs) {
    if (id == no_value) continue;
    if (const DeclaredShape& shape = shapes[id])
      graph.values[id].rank = static_cast<int>(shape->size());
  }
}

}  // namespace fourlane
