// Operators with subgraphs. Loop, Scan and SequenceMap all become the one loop of runtime/loop.h.
#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "graph/narrow_types.h"
#include "onnx/lower/formula.h"

namespace fourlane::onnx {
namespace {

ValueIds import_subgraph(Translation& t, const char* attribute, Builder& builder,
                         const ValueIds& arguments) {
  if (t.subgraphs == nullptr) fail(ErrorCode::unsupported, "a subgraph");
  return t.subgraphs->import(static_cast<size_t>(t.integer(attribute)), builder, arguments);
}

void set_outputs(Translation& t, const ValueIds& results) {
  if (t.node.outputs.size() > results.size()) {
    fail(ErrorCode::bad_model, "it has {} outputs, but its body gives {}", t.node.outputs.size(),
         results.size());
  }
  for (size_t i = 0; i < results.size(); ++i) t.set_output(i, results[i]);
}

void check_all_given(const Translation& t, size_t first) {
  for (size_t i = first; i < t.node.inputs.size(); ++i) {
    required(t, i);
  }
}

ValueIds part_of(const ValueIds& ids, size_t first, size_t last) {
  return {ids.data() + std::min(first, ids.size()), ids.data() + std::min(last, ids.size())};
}

// A loop node while its body is made.
class Loop {
 public:
  // `trip_count` and `condition` may be left out.
  Loop(Builder& outer, ValueId trip_count, ValueId condition, const ValueIds& initial)
      : outer_(outer), subgraph_(node_.subgraphs.emplace_back()), body_(outer.graph(), subgraph_) {
    body_.set_origin(outer.origin());
    node_.op = outer.graph().use_operator("fourlane.Loop");
    outer.graph()
        .values[carry(trip_count != no_value ? trip_count : outer.integer(INT64_MAX))]
        .rank = 0;
    carry(condition != no_value ? condition : outer.real(1, DataType::boolean));
    for (const ValueId id : initial) carry(id);
  }

  // Returns the body's input for one more loop-carried value. Its rank may change from one
  // iteration to the next.
  ValueId carry(ValueId initial) {
    Graph& graph = outer_.graph();
    const ValueId input = graph.add_value(graph.values[initial].type);
    graph.values[input].container = graph.values[initial].container;
    node_.inputs.push_back(initial);
    subgraph_.inputs.push_back(input);
    return input;
  }

  Builder& body() { return body_; }
  const ValueIds& inputs() const { return subgraph_.inputs; }
  ValueId iteration() const { return inputs()[0]; }
  ValueId condition() const { return inputs()[1]; }
  ValueIds carried() const { return part_of(inputs(), 2, SIZE_MAX); }

  // Imports the attribute "body" of a node whose scan outputs are this loop's.
  ValueIds import_body(Translation& t, const ValueIds& arguments) {
    ValueIds results = import_subgraph(t, "body", body_, arguments);
    node_.attributes.set_integers(
        "declared", t.subgraphs->declared_shapes(static_cast<size_t>(t.integer("body"))));
    return results;
  }

  // `results` are the next loop-carried values, and then the scan outputs. Returns the loop's
  // outputs.
  ValueIds finish(ValueId next_condition, const ValueIds& results) {
    subgraph_.outputs = {next_condition};
    for (const ValueId id : results) {
      subgraph_.outputs.push_back(id);
      node_.outputs.push_back(outer_.graph().add_value());
    }
    delay_updates();
    ValueIds outputs = node_.outputs;
    outer_.add(std::move(node_));
    return outputs;
  }

 private:
  // Only the last reader of a carried value can change it in place. So the nodes that update one,
  // and all that depend on those, move behind the others.
  void delay_updates() {
    // By value, counted from the body's first input. Any earlier one is from outside.
    std::vector<uint8_t> is_delayed(outer_.graph().values.size() - iteration());
    std::vector<Node> delayed;
    for (Node& node : std::exchange(subgraph_.nodes, {})) {
      bool delays = node.op->has(Trait::updates | Trait::concatenates) &&
                    std::ranges::count(inputs(), node.inputs[0]) > 0;
      for_each_read(node, [&](ValueId id) {
        delays = delays || (id > iteration() && is_delayed[id - iteration()] != 0);
      });
      for (const ValueId id : node.outputs) {
        if (delays && id != no_value) is_delayed[id - iteration()] = 1;
      }
      (delays ? delayed : subgraph_.nodes).push_back(std::move(node));
    }
    for (Node& node : delayed) subgraph_.nodes.push_back(std::move(node));
  }

  Builder& outer_;
  Node node_;
  Subgraph& subgraph_;
  Builder body_;
};

void lower_if(Translation& t) {
  Node node;
  node.op = t.builder.graph().use_operator("fourlane.If");
  node.inputs = t.node.inputs;
  node.outputs = t.node.outputs;
  for (const char* branch : {"then_branch", "else_branch"}) {
    Subgraph& subgraph = node.subgraphs.emplace_back();
    Builder builder(t.builder.graph(), subgraph);
    subgraph.outputs = import_subgraph(t, branch, builder, {});
  }
  t.builder.add(std::move(node));
}

// The counter and the condition are scalars in ONNX, but exporters also declare them as lists of
// one, and write the body for that.
ValueIds body_arguments(Translation& t, Loop& loop) {
  ValueIds arguments = loop.inputs();
  Builder& g = loop.body();
  for (size_t i = 0; i < 2 && t.subgraphs != nullptr; ++i) {
    const int rank = t.subgraphs->declared_rank(static_cast<size_t>(t.integer("body")), i);
    if (rank != unknown_rank && rank != g.value(arguments[i]).rank)
      arguments[i] = g.op("Reshape", {arguments[i], g.integers(Integers(rank, 1))});
  }
  return arguments;
}

void lower_loop(Translation& t) {
  check_all_given(t, 2);
  Loop loop(t.builder, t.input(0), t.input(1), part_of(t.node.inputs, 2, SIZE_MAX));
  const ValueIds given = loop.import_body(t, body_arguments(t, loop));
  if (given.empty()) fail(ErrorCode::bad_model, "its body gives no condition");
  // A body may take an optional and give back what is inside, as the loop then does.
  const ValueIds carried = loop.carried();
  const auto unwraps = [&](size_t i) {
    return i < carried.size() && is_optional(t.builder.value(carried[i]).container) &&
           !is_optional(t.builder.value(given[i + 1]).container);
  };
  ValueIds results = part_of(given, 1, SIZE_MAX);
  for (size_t i = 0; i < results.size(); ++i) {
    if (unwraps(i)) results[i] = loop.body().op("Optional", {results[i]});
  }
  results = loop.finish(given[0], results);
  for (size_t i = 0; i < results.size(); ++i) {
    if (unwraps(i)) results[i] = t.builder.op("OptionalGetElement", {results[i]});
  }
  set_outputs(t, results);
}

// Entry `i` of a list attribute of `count` entries, which are 0 by default.
int64_t list_entry(const Translation& t, const char* name, size_t i, size_t count) {
  const Integers& list = t.node.attributes.integers(name);
  if (list.empty()) return 0;
  if (list.size() != count)
    fail(ErrorCode::bad_attribute, "{} {} must have {} entries", name, list, count);
  return list[i];
}

// `x`, reversed along its first axis if `direction` is 1.
ValueId in_direction(Builder& g, ValueId x, int64_t direction) {
  if (direction == 0) return x;
  if (direction != 1)
    fail(ErrorCode::bad_attribute, "a direction must be 0 or 1, but is {}", direction);
  return decompose(g, "x before_start => Slice(x, [-1], before_start, [0], [-1])",
                   {x, g.integers({INT64_MIN})});
}

ValueId common_length(Builder& g, const ValueIds& tensors) {
  return call(g, "fourlane.CommonLength", tensors, {})[0];
}

ValueIds rows_of(Loop& loop, const ValueIds& tensors) {
  ValueIds rows;
  for (const ValueId id : tensors) rows.push_back(loop.body().op("Gather", {id, loop.iteration()}));
  return rows;
}

// The inputs are `states` initial states, and then the tensors to scan.
ValueIds scan(Translation& t, Builder& g, const ValueIds& inputs, size_t states) {
  ValueIds scanned = part_of(inputs, states, SIZE_MAX);
  const char* const directions =
      t.node.attributes.find("directions") != nullptr ? "directions" : "scan_input_directions";
  for (size_t i = 0; i < scanned.size(); ++i) {
    scanned[i] = move_axis(g, scanned[i], list_entry(t, "scan_input_axes", i, scanned.size()), 0);
    scanned[i] = in_direction(g, scanned[i], list_entry(t, directions, i, scanned.size()));
  }
  Loop loop(g, common_length(g, scanned), no_value, part_of(inputs, 0, states));
  ValueIds arguments = loop.carried();
  for (const ValueId row : rows_of(loop, scanned)) arguments.push_back(row);
  ValueIds results = loop.finish(loop.condition(), loop.import_body(t, arguments));
  for (size_t i = states; i < results.size(); ++i) {
    const auto setting = [&](const char* name) {
      return list_entry(t, name, i - states, results.size() - states);
    };
    results[i] = in_direction(g, results[i], setting("scan_output_directions"));
    results[i] = move_axis(g, results[i], 0, setting("scan_output_axes"));
  }
  return results;
}

// In opset 8 every tensor has a batch axis first, and input 0 may give each sequence's length.
ValueIds scan_batch(Translation& t, const ValueIds& inputs, size_t states) {
  Loop batch(t.builder, common_length(t.builder, inputs), no_value, {});
  Builder& g = batch.body();
  const ValueIds whole = rows_of(batch, inputs);
  ValueIds rows = whole;
  for (size_t i = states; t.has_input(0) && i < rows.size(); ++i) {
    rows[i] =
        decompose(g, "x lengths n => Gather(x, Range(int64(0), Gather(lengths, n), int64(1)))",
                  {rows[i], t.input(0), batch.iteration()});
  }
  ValueIds results = scan(t, g, rows, states);
  for (size_t i = states; t.has_input(0) && i < results.size(); ++i) {
    results[i] = decompose(
        g, "y x => Pad(y, Concat([0], Sub(Shape(x, end=1), Shape(y, end=1)), axis=0), none, [0])",
        {results[i], whole.back()});
  }
  return batch.finish(batch.condition(), results);
}

void lower_scan(Translation& t) {
  const size_t first = t.opset < 9 ? 1 : 0;
  check_all_given(t, first);
  const ValueIds inputs = part_of(t.node.inputs, first, SIZE_MAX);
  const int64_t scanned = t.integer("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(inputs)) {
    fail(ErrorCode::bad_attribute, "num_scan_inputs must be from 1 to {}, but is {}", inputs.size(),
         scanned);
  }
  const size_t states = inputs.size() - static_cast<size_t>(scanned);
  set_outputs(t, t.opset < 9 ? scan_batch(t, inputs, states) : scan(t, t.builder, inputs, states));
}

void lower_sequence_map(Translation& t) {
  Builder& g = t.builder;
  check_all_given(t, 0);
  ValueIds sequences{t.input(0)};
  for (const ValueId id : t.node.inputs) {
    if (g.value(id).container == Container::sequence) sequences.push_back(id);
  }
  ValueIds as_lists;
  for (const ValueId id : sequences)
    as_lists.push_back(decompose(g, "s => Range(int64(0), SequenceLength(s), int64(1))", {id}));
  Loop loop(g, common_length(g, as_lists), no_value, {});
  ValueIds arguments = t.node.inputs;
  for (ValueId& id : arguments) {
    if (g.value(id).container == Container::sequence)
      id = loop.body().op("SequenceAt", {id, loop.iteration()});
  }
  ValueIds results = import_subgraph(t, "body", loop.body(), arguments);
  for (ValueId& id : results) {
    const DataType type = g.value(id).type;
    if (type == DataType::unknown) return;
    const ValueId empty =
        g.op("SequenceEmpty", {}, Attributes().set_integer("dtype", onnx_number(type)));
    id = loop.body().op("SequenceInsert", {loop.carry(empty), id});
  }
  set_outputs(t, loop.finish(loop.condition(), results));
}

constexpr Lowering table[] = {
    {.op_type = "If",
     .engine = Engine::lite,
     .inputs = "condition",
     .outputs = "results...",
     .types = types::all,
     .attributes = "then_branch:graph! else_branch:graph!",
     .lower = lower_if},
    {.op_type = "Loop",
     .engine = Engine::lite,
     .inputs = "trip_count? condition? initial_values?...",
     .outputs = "results...",
     .types = types::all,
     .attributes = "body:graph!",
     .lower = lower_loop},
    {.op_type = "Scan",
     .inputs = "states_and_sequences?...",
     .outputs = "results...",
     .types = types::all,
     .attributes = "body:graph! directions:ints num_scan_inputs:int! scan_input_axes:ints "
                   "scan_input_directions:ints scan_output_axes:ints scan_output_directions:ints",
     .lower = lower_scan},
    {.op_type = "SequenceMap",
     .inputs = "sequence more?...",
     .outputs = "results...",
     .types = types::all,
     .attributes = "body:graph!",
     .lower = lower_sequence_map},
};

}  // namespace

FOURLANE_FAMILY(control_lowerings, table)

}  // namespace fourlane::onnx
