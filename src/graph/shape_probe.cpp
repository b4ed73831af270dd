#include "graph/shape_probe.h"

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
      : Planning(graph, kernels, own_pool_, own_steps_), shapes_(shapes) {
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
      if (!fits_.empty()) vary_each_size();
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
  void inline_block(size_t /*i*/) override { throw NeedsData(); }
  void repeat_block() override { throw NeedsData(); }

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
      if (!shape) throw NeedsData();
      size_t from_end = shape->size();
      for (const Dimension& dimension : *shape) visit(i, --from_end, dimension);
    }
  }

  // Sizes of one name are one size. Each unnamed one is its own.
  size_t position_of(const Dimension& free) const {
    const auto is_same = [&](const Dimension* other) {
      return other == &free || (!free.name.empty() && other->name == free.name);
    };
    return std::find_if(free_sizes_.begin(), free_sizes_.end(), is_same) - free_sizes_.begin();
  }

  void list_free_sizes() {
    for_each_dimension([&](size_t, size_t, const Dimension& dimension) {
      if (!dimension.size && position_of(dimension) == free_sizes_.size())
        free_sizes_.push_back(&dimension);
    });
  }

  Trial spread(size_t first, size_t step) const {
    Trial trial(free_sizes_.size());
    for (size_t i = 0; i < trial.size(); ++i) trial[i] = first + i * step;
    return trial;
  }

  // A free size may have to be 1, or equal a fixed one: most likely that of another input's same
  // axis.
  void try_special_sizes() {
    Trial sizes{1, 2, large_sizes[0], large_sizes[1], large_sizes[2]};
    Trial by_axis(max_rank, ordinary_size);
    for_each_dimension([&](size_t, size_t from_end, const Dimension& dimension) {
      const auto size = static_cast<size_t>(dimension.size.value_or(0));
      if (size == 0) return;
      by_axis[from_end] = size;
      if (std::count(sizes.begin(), sizes.end(), size) == 0) sizes.push_back(size);
    });
    Trial matching(free_sizes_.size());
    for_each_dimension([&](size_t, size_t from_end, const Dimension& dimension) {
      if (!dimension.size) matching[position_of(dimension)] = by_axis[from_end];
    });
    attempt(matching);
    for (const size_t size : sizes) attempt(spread(size, 0));
  }

  void vary_each_size() {
    const Trial base = fits_[0].trial;
    for (size_t i = 0; i < base.size(); ++i) {
      Trial trial = base;
      for (const size_t size : {2 * base[i], large_sizes[0], large_sizes[1], large_sizes[2]}) {
        trial[i] = size;
        attempt(trial);
      }
    }
  }

  std::optional<Error> attempt(const Trial& trial) {
    own_pool_ = Pool();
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
    for (size_t axis = 0; axis < first.rank(); ++axis) {
      if (always([&](const Shape& shape, const Trial&) { return shape[axis] == first[axis]; })) {
        common[axis].size = first[axis];
        continue;
      }
      for (size_t i = 0; i < free_sizes_.size() && common[axis].name.empty(); ++i) {
        if (always(
                [&](const Shape& shape, const Trial& trial) { return shape[axis] == trial[i]; })) {
          common[axis].name = free_sizes_[i]->name;
        }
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

  Pool own_pool_;
  std::vector<Step> own_steps_;
  std::vector<DeclaredShape>& shapes_;
  // The first axis that has each free size.
  std::vector<const Dimension*> free_sizes_;
  std::vector<Fit> fits_;
};

}  // namespace

void probe_shapes(const Graph& graph, const kernels::KernelSet& kernels, const Node& node,
                  std::vector<DeclaredShape>& shapes) {
  try {
    for (const ValueId id : node.outputs) {
      if (id == no_value || graph.values[id].rank == unknown_rank) continue;
      shapes[id].emplace(static_cast<size_t>(graph.values[id].rank));
    }
    ShapeProbe(graph, kernels, node, shapes).run();
  } catch (const NeedsData&) {
    return;  // Only the ranks are known.
  }
}

}  // namespace fourlane
