#include "graph/builder.h"

#include "base/fail.h"
#include "graph/operator.h"

namespace fourlane {
namespace {

using Kind = Signature::Kind;

// `what` is "input" or "output".
void check_presence(const Signature& signature, const ValueIds& ids, const char* what) {
  if (!signature.repeats() && ids.size() > signature.size()) {
    fail(ErrorCode::bad_model, "it has {} {}s, but takes at most {}", ids.size(), what,
         signature.size());
  }
  for (size_t i = 0; i < std::max(ids.size(), signature.size()); ++i) {
    if (!signature.is_optional(i) && (i >= ids.size() || ids[i] == no_value)) {
      fail(ErrorCode::bad_model, "{} {} is missing", what, i);
    }
  }
}

// The type that a kind stands for, where it is always the same.
DataType fixed_type(Kind kind) {
  switch (kind) {
    case Kind::boolean: return DataType::boolean;
    case Kind::float32: return DataType::float32;
    case Kind::int64: return DataType::int64;
    case Kind::int32: return DataType::int32;
    default: return DataType::unknown;
  }
}

Container container_of(Kind kind) {
  return kind == Kind::sequence ? Container::sequence : Container::none;
}

bool is_shared(Kind kind) { return kind == Kind::T || kind == Kind::sequence; }

}  // namespace

const Value& Builder::value(ValueId id) const { return graph_.values[id]; }

// Returns the type that T stands for.
DataType Builder::check_inputs(const Node& node) const {
  const Signature& signature = node.op->inputs;
  check_presence(signature, node.inputs, "input");
  DataType shared = DataType::unknown;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == no_value) continue;
    const DataType type = value(node.inputs[i]).type;
    if (type == DataType::unknown) continue;
    if (is_nibble(type) || (is_full_engine() && type == DataType::string))
      check_type(type, node.op->types);
    const Kind kind = signature.kind(i);
    if (const Container given = value(node.inputs[i]).container;
        kind != Kind::value && given != container_of(kind)) {
      fail(ErrorCode::bad_type, "input {} must be {}, but is {}", i, name_of(container_of(kind)),
           name_of(given));
    }
    if (is_shared(kind) && shared == DataType::unknown) shared = type;
    const DataType expected = is_shared(kind) ? shared : fixed_type(kind);
    if (expected != DataType::unknown && type != expected) {
      fail(ErrorCode::bad_type, "input {} must be {}, but is {}", i, expected, type);
    }
    if (kind == Kind::index && (only(type) & types::indices) == 0) {
      fail(ErrorCode::bad_type, "input {} must be int32 or int64, but is {}", i, type);
    }
  }
  return shared;
}

void Builder::add(Node node) {
  const Operator& op = *node.op;
  while (!node.inputs.empty() && node.inputs.back() == no_value) node.inputs.pop_back();
  while (!node.outputs.empty() && node.outputs.back() == no_value) node.outputs.pop_back();
  node.attributes.check(op.attributes);
  const DataType shared = check_inputs(node);
  const Signature& outputs = op.outputs;
  check_presence(outputs, node.outputs, "output");

  if (shared != DataType::unknown && (only(shared) & op.types) == 0) {
    if (!is_half(shared) || (op.types & types::float32) == 0) {
      fail(ErrorCode::unsupported, "type {}", shared);
    }
    return add_in_float32(std::move(node), shared);
  }

  if ((only(shared) & op.only_full.types) != 0)
    graph_.require_full(origin_.op_type.empty() ? op.name : origin_.op_type.c_str());

  Inference inference(graph_, node);
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const Kind kind = outputs.kind(i);
    inference.set_type(is_shared(kind) ? shared : fixed_type(kind), i, container_of(kind));
  }
  if (op.infer != nullptr) op.infer(inference);
  node.origin = origin_;
  subgraph_.nodes.push_back(std::move(node));
}

void Builder::add_in_float32(Node node, DataType half) {
  const Signature& inputs = node.op->inputs;
  const Signature& outputs = node.op->outputs;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    ValueId& id = node.inputs[i];
    if (id != no_value && inputs.kind(i) == Kind::T) id = cast(id, DataType::float32);
  }
  const ValueIds results = node.outputs;
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i] != no_value && outputs.kind(i) == Kind::T) node.outputs[i] = graph_.add_value();
  }
  const ValueIds wide = node.outputs;
  add(std::move(node));
  for (size_t i = 0; i < results.size(); ++i) {
    if (wide[i] != results[i]) cast(wide[i], half, results[i]);
  }
}

ValueId Builder::op(std::string_view name, std::initializer_list<ValueId> inputs) {
  return op(name, inputs, Attributes());
}

ValueId Builder::op(std::string_view name, std::initializer_list<ValueId> inputs,
                    const Attributes& attributes, ValueId result) {
  if (result == no_value) result = graph_.add_value();
  Node node;
  node.op = graph_.use_operator(name);
  node.inputs = inputs;
  node.outputs.push_back(result);
  node.attributes = attributes;
  add(std::move(node));
  return result;
}

ValueId Builder::cast(ValueId x, DataType to, ValueId result) {
  if (result == no_value && (value(x).type == to || to == DataType::unknown)) return x;
  return op("Cast", {x}, Attributes().set_integer("to", static_cast<int64_t>(to)), result);
}

ValueId Builder::transpose(ValueId x, const Integers& permutation, ValueId result) {
  return op("Transpose", {x}, Attributes().set_integers("perm", permutation), result);
}

ValueId Builder::integers(const Integers& list) {
  return graph_.add_constant(Tensor({DataType::int64, {list.size()}, list.data()}));
}

ValueId Builder::integer(int64_t number) {
  return graph_.add_constant(Tensor({DataType::int64, {}, &number}));
}

ValueId Builder::real(float number, DataType type) {
  return cast(graph_.add_constant(Tensor({DataType::float32, {}, &number})), type);
}

}  // namespace fourlane
