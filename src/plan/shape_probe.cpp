#include "plan/shape_probe.h"

#include <algorithm>

namespace fourlane {
namespace {

struct NeedsData {};

// A size for each free one of the inputs.
using Trial = std::vector<size_t>;

// Larger than most windows, and divisible by most factors.
constexpr size_t ordinary_size = 96;
// These show a size that stays put only up to some length, as after a slice or a wide stride.
constexpr size_t large_sizes[] = {960, 15360, 245760};

class ShapeProbe final : public Planning {
 public:
  ShapeProbe(const Graph& graph, const kernels::KernelSet& kernels, const Node& node,
             std::vector<DeclaredShape>& shapes)
      : Planning(graph, kernels, own_allocator_, own_steps_), shapes_(shapes) {
    node_ = &node;
  }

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
        // Beside large sizes, a larger one may make too many elements.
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
    const Tensor& constant = graph().constant(node_->inputs[i]);
    if (!constant) throw NeedsData();
    return constant.data();
  }

  const std::byte* observe(const Operand& /*operand*/) override { throw NeedsData(); }
  void inline_subgraph(size_t /*i*/) override { throw NeedsData(); }
  void repeat_subgraph() override { throw NeedsData(); }

 private:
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

  // Sizes of one name are likely to agree, though they need not.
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
    beside_.resize(free_sizes_.size());
    for_each_dimension([&](size_t, size_t from_end, const Dimension& dimension) {
      if (!dimension.size) beside_[position_of(dimension)] = by_axis[from_end];
    });
    Trial matching = beside_;
    std::replace(matching.begin(), matching.end(), size_t{0}, ordinary_size);
    attempt(matching);
    for (const size_t size : sizes) attempt(spread(size, 0));
  }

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

  // Free sizes that fit only together may have missed every trial but one, which then proves
  // nothing.
  bool has_pinned_sizes() const {
    const bool aligns_axes = node_->op->layout == Layout::elementwise || node_->is("Concat");
    size_t pinned = 0;
    for (size_t i = 0; i < free_sizes_.size(); ++i) {
      const size_t size = fits_[0].trial[i];
      if (std::all_of(fits_.begin(), fits_.end(),
                      [&](const Fit& fit) { return fit.trial[i] == size; }) &&
          (size != beside_[i] || !aligns_axes))
        ++pinned;
    }
    return pinned > 1;
  }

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
        if (const Tensor& constant = graph().constant(id)) {
          inputs_[i] = constant_operand(constant);
        } else if (id != no_value) {
          inputs_[i] = scratch(graph().values[id].type, inputs_[i].shape);
        }
      }
      node_->op->plan(*this);
    } catch (const Error& error) {
      return error;
    }
    fits_.push_back({trial, outputs_});
    return std::nullopt;
  }

  // Its bounds may lie beyond every trial.
  bool is_slice_of_free(size_t axis) const {
    if (!node_->is("Slice")) return false;
    const DeclaredShape& input = shapes_[node_->inputs[0]];
    return input && !(*input)[axis].size;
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
            !always(
                [&](const Shape& shape, const Trial& trial) { return shape[axis] == trial[i]; }))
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
  std::vector<DeclaredShape>& shapes_;
  std::vector<const Dimension*> free_sizes_;
  std::vector<size_t> axes_from_end_;
  // For each free size: the fixed size that another input has on the same axis, or else 0.
  Trial beside_;
  std::vector<Fit> fits_;
};

// The rank of a result whose shape is listed in an input of known length.
int listed_rank(const Graph& graph, const Node& node, const std::vector<DeclaredShape>& shapes) {
  if (!is_among("ConstantOfShape Expand Reshape", node.op->name)) return unknown_rank;
  const DeclaredShape& list = shapes[node.inputs.back()];
  const int64_t length = list && list->size() == 1 ? (*list)[0].size.value_or(-1) : -1;
  const int least = node.is("Expand") ? graph.values[node.inputs[0]].rank : 0;
  if (length < 0 || length > int64_t{max_rank} || least == unknown_rank) return unknown_rank;
  return std::max(least, static_cast<int>(length));
}

// Its inputs' ranks may have become known since the node was added.
void infer_ranks(Graph& graph, Node node, const std::vector<DeclaredShape>& shapes) {
  for (ValueId& id : node.outputs) {
    if (id != no_value && graph.values[id].rank != unknown_rank) id = no_value;
  }
  Inference inference(graph, node);
  if (node.op->infer != nullptr) node.op->infer(inference);
  if (const int rank = listed_rank(graph, node, shapes); rank != unknown_rank)
    inference.set_rank(rank);
}

}  // namespace

void probe_shapes(Graph& graph, const kernels::KernelSet& kernels, const Node& node,
                  std::vector<DeclaredShape>& shapes) {
  infer_ranks(graph, node, shapes);
  for (const ValueId id : node.outputs) {
    if (id == no_value || graph.values[id].rank == unknown_rank) continue;
    shapes[id].emplace(static_cast<size_t>(graph.values[id].rank));
  }
  try {
    ShapeProbe(graph, kernels, node, shapes).run();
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
