#include "graph/shape_probe.h"

#include <algorithm>

namespace fourlane {
namespace {

struct NeedsData {};

// The sizes that stand in for the free ones: `first`, and `step` more for each further name.
struct Trial {
  size_t first;
  size_t step = 0;
};

class ShapeProbe final : public Planning {
 public:
  ShapeProbe(const Graph& graph, const kernels::KernelSet& kernels, const Node& node,
             std::vector<DeclaredShape>& shapes)
      : Planning(graph, kernels, own_pool_, own_steps_), shapes_(shapes) {
    node_ = &node;
  }

  void run() {
    // The first are ordinary sizes: larger than most windows, and divisible by most factors. Errors
    // of the later ones, which broadcast or are small, may be their own fault.
    std::vector<Trial> trials{{64, 32}, {192, 64}, {96}, {1}, {2}};
    constexpr size_t ordinary_trials = 3;
    if (!survey_inputs(trials)) return;
    if (free_count_ == 0) trials.resize(1);

    std::optional<Error> first_error;
    bool is_certain = true;
    for (size_t i = 0; i < trials.size(); ++i) {
      try {
        attempt(trials[i]);
      } catch (const NeedsData&) {
        return;
      } catch (const Error& error) {
        if (!first_error) first_error = error;
        const bool is_same = error.what() == std::string_view(first_error->what());
        is_certain = is_certain && (is_same || i >= ordinary_trials);
      }
    }
    if (successes_ == 0 && first_error && is_certain) {
      fail(first_error->code(), "{}{}: {}", node_->origin.describe(), describe_inputs(),
           first_error->what());
    }
    // One size that fits says nothing of which results follow from it.
    if (successes_ == 1 && free_count_ > 0) forget_sizes();
  }

  const std::byte* contents(size_t i) override {
    const Tensor& constant = graph().constant(node_->inputs[i]);
    if (!constant) throw NeedsData();
    return constant.data();
  }

  void inline_block(size_t /*i*/) override { throw NeedsData(); }

 private:
  void allocate(Operand& operand, size_t /*bytes*/) override { operand.address = {Address::arena}; }
  bool may_overwrite(size_t /*input*/) const override { return false; }

  // A free size may have to equal a fixed one, so each of those is tried too.
  bool survey_inputs(std::vector<Trial>& trials) {
    for (const ValueId id : node_->inputs) {
      if (id == no_value) continue;
      if (!shapes_[id]) return false;
      for (const Dimension& dimension : *shapes_[id]) {
        if (!dimension.size) {
          ++free_count_;
          if (std::count(names_.begin(), names_.end(), dimension.name) == 0) {
            names_.push_back(dimension.name);
          }
          continue;
        }
        const auto size = static_cast<size_t>(*dimension.size);
        const auto is_tried = [&](const Trial& trial) {
          return trial.first == size && trial.step == 0;
        };
        if (size > 0 && std::none_of(trials.begin(), trials.end(), is_tried))
          trials.push_back({size});
      }
    }
    return true;
  }

  size_t stand_in(const Trial& trial, std::string_view name) const {
    return trial.first +
           trial.step * (std::find(names_.begin(), names_.end(), name) - names_.begin());
  }

  void attempt(const Trial& trial) {
    inputs_.clear();
    for (const ValueId id : node_->inputs) {
      Operand& operand = inputs_.emplace_back();
      if (const Tensor& constant = graph().constant(id)) {
        operand = constant_operand(constant);
      } else if (id != no_value) {
        operand.type = graph().values[id].type;
        for (const Dimension& dimension : *shapes_[id]) {
          operand.shape.push_back(dimension.size ? static_cast<size_t>(*dimension.size)
                                                 : stand_in(trial, dimension.name));
        }
        allocate(operand, byte_size(operand.type, operand.shape));
      }
    }
    outputs_.assign(node_->outputs.size(), Operand());
    node_->op->plan(*this);
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (wants_output(i)) merge(shapes_[node_->outputs[i]], outputs_[i].shape, trial);
    }
    ++successes_;
  }

  // Keeps of `known` what also holds for `shape`.
  void merge(DeclaredShape& known, const Shape& shape, const Trial& trial) const {
    if (successes_ == 0) known.emplace(shape.rank());
    if (known && known->size() != shape.rank()) known.reset();
    for (size_t axis = 0; known && axis < shape.rank(); ++axis) {
      Dimension& dimension = (*known)[axis];
      const auto size = static_cast<int64_t>(shape[axis]);
      if (successes_ == 0) {
        dimension.size = size;
        for (const std::string_view name : names_) {
          const bool is_unambiguous = trial.step > 0 || names_.size() == 1;
          if (is_unambiguous && stand_in(trial, name) == shape[axis]) dimension.name = name;
        }
      }
      if (stand_in(trial, dimension.name) != shape[axis]) dimension.name.clear();
      if (dimension.size != size) dimension.size.reset();
    }
  }

  void forget_sizes() {
    for (const ValueId id : node_->outputs) {
      if (id != no_value && shapes_[id]) shapes_[id].emplace(shapes_[id]->size());
    }
  }

  std::string describe_inputs() const {
    std::string text;
    for (const ValueId id : node_->inputs) {
      if (id == no_value) continue;
      text += fill_in("{}{}[{}]", {text.empty() ? " with " : ", ", graph().values[id].type,
                                   describe(*shapes_[id])});
    }
    return text;
  }

  Pool own_pool_;
  std::vector<Step> own_steps_;
  std::vector<DeclaredShape>& shapes_;
  std::vector<std::string_view> names_;
  size_t free_count_ = 0;
  size_t successes_ = 0;
};

}  // namespace

void probe_shapes(const Graph& graph, const kernels::KernelSet& kernels, const Node& node,
                  std::vector<DeclaredShape>& shapes) {
  for (const ValueId id : node.outputs) {
    if (id == no_value || graph.values[id].rank == unknown_rank) continue;
    shapes[id].emplace(static_cast<size_t>(graph.values[id].rank));
  }
  ShapeProbe(graph, kernels, node, shapes).run();
}

}  // namespace fourlane
