// The importer leaves each operator on half floats between casts, so that each result is rounded.
// Published models rely on more: a sum that passes 65,504 on its way into a normalization, or a
// mask of -1e9. So this pass takes those casts out, and carries the values as float32.
//
// A value is still rounded at the graph's outputs. So is the result of the model's own Cast, if it
// reaches another Cast or a QuantizeLinear with no arithmetic between.
#include <algorithm>
#include <utility>

#include "graph/builder.h"
#include "graph/product_inputs.h"
#include "passes/passes.h"
#include "passes/queries.h"

namespace fourlane {
namespace {

// A constant with fewer elements is not worth widening in every run.
constexpr size_t least_half_weights = 16384;

// The other casts come from Builder or from a lowering, and have the origin of the node they serve.
// Nor does the gradient of a Cast count, since small gradients would be rounded to zero.
bool is_cast_of_model(const Node& node) {
  return node.is("Cast") && is_among("Cast CastLike", node.origin.op_type);
}

bool asks_for_rounding(const Node& node) {
  return is_cast_of_model(node) || node.is("QuantizeLinear") || node.is("BitCast") ||
         (is_full_engine() && node.is("fourlane.NarrowQuantizeLinear"));
}

class Widening {
 public:
  Widening(Graph& graph, HalfWeights half_weights)
      : graph_(graph), values_(graph.values.size()), half_weights_(half_weights) {
    for (ValueId id = 0; id < values_.size(); ++id) {
      values_[id].declared = type(id);
      retype(id, type(id));
      values_[id].forms.is_weights = graph.constant(id).shape().elements() >= least_half_weights;
    }
  }

  void run() {
    note_readers(graph_.body);
    rewrite(graph_.body);
  }

 private:
  // What stands for a value of the old graph. A constant or an input of half floats has only the
  // first form, and the result of arithmetic only the second. That of the model's Cast to 16 bits
  // has both, unless it must be rounded.
  struct Forms {
    ValueId half = no_value;
    // In float32. A value that is no half float stands here for itself.
    ValueId unrounded = no_value;
    // It is a large constant, or was moved from one, as by a Transpose or a Gather.
    bool is_weights = false;

    ValueId rounded_if_any() const { return half != no_value ? half : unrounded; }
  };

  // What reads a value, at once or after operators that only move its elements.
  enum Readers : uint8_t { arithmetic = 1, rounding = 2 };

  struct Entry {
    Forms forms;
    DataType declared = DataType::unknown;
    uint8_t readers = 0;
    // The latest Cast of this value to float32, which serves only in its own subgraph.
    ValueId cast = no_value;
    const Subgraph* cast_in = nullptr;
  };

  DataType type(ValueId id) const { return graph_.values[id].type; }

  void retype(ValueId id, DataType to) {
    graph_.values[id].type = to;
    values_[id].forms = is_half(to) ? Forms{.half = id} : Forms{.unrounded = id};
  }

  // An operator that takes every type does no arithmetic, unless it is a scatter with a reduction.
  bool only_moves(const Node& node) const {
    return node.op->types == types::all && node.subgraphs.empty() &&
           node.attributes.choice("reduction", "none add mul max min") == 0 &&
           is_float(graph_, node.output());
  }

  uint8_t readers_of(const ValueIds& ids) const {
    uint8_t readers = 0;
    for (const ValueId id : ids) readers |= id != no_value ? values_[id].readers : 0;
    return readers;
  }

  // Gives each of `sources`, from `first` on, the readers of the result at its position.
  void pass_readers(const ValueIds& results, const ValueIds& sources, size_t first) {
    for (size_t i = 0; i < results.size() && first + i < sources.size(); ++i) {
      if (results[i] != no_value)
        values_[sources[first + i]].readers |= values_[results[i]].readers;
    }
  }

  void note_readers(const Subgraph& subgraph) {
    for (size_t i = subgraph.nodes.size(); i-- > 0;) {
      const Node& node = subgraph.nodes[i];
      for (const Subgraph& inner : node.subgraphs) {
        // The body of a loop gives its condition first.
        pass_readers(node.outputs, inner.outputs, inner.inputs.empty() ? 0 : 1);
        note_readers(inner);
        pass_readers(inner.inputs, node.inputs, 0);
      }
      if (node.op->has(Trait::reads_only_shape)) continue;
      uint8_t readers =
          node.is("Cast") || only_moves(node) ? readers_of(node.outputs) : uint8_t{arithmetic};
      if (asks_for_rounding(node)) readers = rounding;
      for (const ValueId id : node.inputs) {
        if (id != no_value) values_[id].readers |= readers;
      }
    }
  }

  bool is_container(ValueId id) const {
    return is_full_engine() && graph_.values[id].container != Container::none;
  }

  ValueId cast(ValueId id, DataType to) {
    if (!is_container(id) || type(id) == to) return builder_->cast(id, to);
    return builder_->op("fourlane.CastParts", {id},
                        Attributes().set_integer("to", static_cast<int64_t>(to)));
  }

  // What an operator reads in place of `id`: float32 for a half float, and any other type as it is.
  ValueId widened(ValueId id, bool prefers_rounded = false) {
    const Forms& forms = values_[id].forms;
    if (forms.half == no_value || (forms.unrounded != no_value && !prefers_rounded))
      return forms.unrounded;
    Entry& half = values_[forms.half];
    if (std::exchange(half.cast_in, subgraph_) != subgraph_)
      half.cast = cast(forms.half, DataType::float32);
    return half.cast;
  }

  ValueId in_declared_type(ValueId id) {
    return cast(values_[id].forms.rounded_if_any(), values_[id].declared);
  }

  void rewrite(Subgraph& subgraph) {
    Builder builder(graph_, subgraph);
    if (builder_ != nullptr) builder.set_origin(builder_->origin());
    Builder* const outer_builder = std::exchange(builder_, &builder);
    const Subgraph* const outer = std::exchange(subgraph_, &subgraph);
    for (const ValueId id : subgraph.inputs) {
      if (is_half(type(id))) retype(id, DataType::float32);
    }
    for (Node& node : std::exchange(subgraph.nodes, {})) {
      builder.set_origin(node.origin);
      if (node.is("Cast")) {
        if (!rewrite_cast(node)) continue;
      } else if (node.is("BitCast") || quantizes_halves(node)) {
        for (ValueId& id : node.inputs) id = in_declared_type(id);
      } else if (!keep_in_half(node)) {
        widen(node);
      }
      subgraph.nodes.push_back(std::move(node));
    }
    for (size_t i = 0; i < subgraph.outputs.size(); ++i) {
      ValueId& id = subgraph.outputs[i];
      if (outer == nullptr) builder.set_origin({"Output", graph_.outputs[i].name});
      id = outer == nullptr ? in_declared_type(id) : widened(id);
    }
    builder_ = outer_builder;
    subgraph_ = outer;
  }

  // ONNX has it divide in 16 bits. After arithmetic it divides in float32 instead, and can be
  // fused.
  bool quantizes_halves(const Node& node) const {
    return node.is("QuantizeLinear") && values_[node.inputs[0]].forms.half != no_value;
  }

  // Returns whether the node is still needed.
  bool rewrite_cast(Node& cast) {
    const ValueId x = cast.inputs[0];
    const DataType to = type(cast.output());
    const Forms source = values_[x].forms;
    cast.inputs[0] = source.unrounded != no_value ? source.unrounded : source.half;
    const DataType from = type(cast.inputs[0]);
    if (!is_half(to) && (to != DataType::float32 || (from != to && !is_half(from)))) return true;

    Forms& result = values_[cast.output()].forms;
    if (is_cast_of_model(cast) && is_half(to) && from != to) {
      if ((values_[cast.output()].readers & rounding) == 0)
        result.unrounded = builder_->cast(cast.inputs[0], DataType::float32);
      return true;
    }
    result = source;
    if (!is_half(from)) result.unrounded = builder_->cast(cast.inputs[0], DataType::float32);
    return false;
  }

  // Elements are moved in 16 bits where no arithmetic follows, and so are weights: a Gather from a
  // table widens only the rows that it picks, and likewise a SequenceAt.
  bool keep_in_half(Node& node) {
    if (!only_moves(node) || node.op->outputs.kind(0) != Signature::Kind::T) return false;
    ValueIds inputs = node.inputs;
    DataType half = DataType::unknown;
    bool is_weights = true;
    for (ValueId& id : inputs) {
      if (!is_float(graph_, id)) continue;
      is_weights = is_weights && values_[id].forms.is_weights;
      id = values_[id].forms.half;
      if (id == no_value || (half != DataType::unknown && type(id) != half)) return false;
      half = type(id);
    }
    const bool picks = is_weights || is_container(inputs[0]);
    if (!picks && (readers_of(node.outputs) & arithmetic) != 0) return false;
    node.inputs = inputs;
    for (const ValueId id : node.outputs) {
      if (!is_float(graph_, id)) continue;
      retype(id, half);
      values_[id].forms.is_weights = is_weights;
    }
    return true;
  }

  // The result of a Cast must equal the constant that it rounds to. But beside the result of
  // arithmetic, such as its own maximum, it must stay as that arithmetic has read it.
  bool compares_halves(const Node& node) const {
    return node.output() != no_value && type(node.output()) == DataType::boolean &&
           std::ranges::all_of(node.inputs, [&](ValueId id) {
             return id != no_value && values_[id].forms.half != no_value;
           });
  }

  bool reads_in_half(const Node& node, size_t i) const {
    const Forms& forms = values_[node.inputs[i]].forms;
    if (node.op->has(Trait::reads_only_shape)) return forms.unrounded == no_value;
    return node.op->has(Trait::takes_half_weights) && i == weights && forms.is_weights &&
           forms.half != no_value && half_weights_ == HalfWeights::keep;
  }

  void widen(Node& node) {
    const bool prefers_rounded = compares_halves(node);
    bool reads_floats = !node.subgraphs.empty();
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      ValueId& id = node.inputs[i];
      if (!is_float(graph_, id)) continue;
      reads_floats = true;
      id = reads_in_half(node, i) ? values_[id].forms.half : widened(id, prefers_rounded);
    }
    for (Subgraph& inner : node.subgraphs) rewrite(inner);
    for (const ValueId id : node.outputs) {
      // What is made from nothing, as by ConstantOfShape, is widened when it is read.
      if (id == no_value || !is_half(type(id)) ||
          (!reads_floats && graph_.values[id].container == Container::none))
        continue;
      retype(id, DataType::float32);
      for (const char* name : {"dtype", "output_dtype"}) {
        if (node.attributes.find(name) != nullptr)
          node.attributes.set_integer(name, static_cast<int64_t>(DataType::float32));
      }
    }
  }

  Graph& graph_;
  // By the values of the old graph.
  std::vector<Entry> values_;
  const HalfWeights half_weights_;
  // The subgraph that is being rewritten, and what appends to it.
  const Subgraph* subgraph_ = nullptr;
  Builder* builder_ = nullptr;
};

}  // namespace

void widen_half_floats(Graph& graph, HalfWeights half_weights) {
  if (std::ranges::any_of(graph.values, [](const Value& value) { return is_half(value.type); }))
    Widening(graph, half_weights).run();
}

}  // namespace fourlane
