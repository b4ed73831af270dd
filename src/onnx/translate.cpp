#include "onnx/translate.h"

#include <algorithm>

#include "base/fail.h"
#include "onnx/lower/fused.h"
#include "onnx/lower/narrow.h"

namespace fourlane::onnx {

namespace {

void check_arity(const Lowering& lowering, const Node& node) {
  for (size_t i = 0; i < lowering.inputs.required; ++i) {
    if (node.input(i) == no_value) fail(ErrorCode::bad_model, "input {} is missing", i);
  }
  const auto exceeds = [](const ValueIds& ids, uint8_t most) {
    return most != Arity::any_number && ids.size() > most;
  };
  if (exceeds(node.inputs, lowering.inputs.most) || exceeds(node.outputs, lowering.outputs.most)) {
    fail(ErrorCode::bad_model, "it has {} inputs and {} outputs, but takes at most {} and {}",
         node.inputs.size(), node.outputs.size(), lowering.inputs.most, lowering.outputs.most);
  }
}

void cast_each(Builder& builder, ValueIds& ids, DataType from, DataType to) {
  for (ValueId& id : ids) {
    if (id != no_value && builder.value(id).type == from) id = builder.cast(id, to);
  }
}

void lower(const Lowering& lowering, Translation& t) {
  if (lowering.engine == Engine::full) t.builder.graph().require_full(lowering.op_type);
  t.node.attributes.check(lowering.attributes);
  check_arity(lowering, t.node);
  // An input of unknown type comes from a node that the engine lacks, so the model will be refused.
  const auto is_lacking = [&](ValueId id) {
    return id != no_value && t.builder.value(id).type == DataType::unknown;
  };
  if (std::any_of(t.node.inputs.begin(), t.node.inputs.end(), is_lacking)) return;

  const DataType type = t.has_input(0) ? t.type() : DataType::unknown;
  const bool widens =
      is_half(type) && (lowering.types & (types::halves | types::float32)) == types::float32;
  if (!widens) check_type(type, lowering.types);
  if (widens) cast_each(t.builder, t.node.inputs, type, DataType::float32);
  lowering.lower(t);
  if (widens) cast_each(t.builder, t.node.outputs, DataType::float32, type);
}

}  // namespace

DataType Translation::type(size_t input) const { return builder.value(node.inputs[input]).type; }

int Translation::rank(size_t input) const { return builder.value(node.inputs[input]).rank; }

int64_t Translation::integer(const char* attribute, int64_t fallback) const {
  return node.attributes.integer(attribute, fallback);
}

ValueId Translation::real(const char* attribute, float fallback) const {
  return builder.real(node.attributes.real(attribute, fallback), type());
}

void Translation::set_output(size_t i, ValueId value) {
  if (wants_output(i)) node.outputs[i] = value;
}

const Lowering* find_lowering(std::string_view op_type) {
  for (const Lowering* lowering : lowerings()) {
    if (lowering->op_type[0] == op_type[0] && lowering->op_type == op_type) return lowering;
  }
  return nullptr;
}

bool can_translate(const Registry& registry, std::string_view op_type) {
  if (op_type.empty() || op_type.starts_with(Registry::internal_prefix)) return false;
  return registry.find(op_type) != nullptr || find_lowering(op_type) != nullptr;
}

bool is_only_in_full(const Registry& registry, std::string_view op_type) {
  if (const Operator* const op = registry.find(op_type)) return op->engine == Engine::full;
  return find_lowering(op_type)->engine == Engine::full;
}

void translate(Translation& t) {
  upgrade(t);
  choose_attention_form(t);
  Node& node = t.node;
  while (!node.outputs.empty() && node.outputs.back() == no_value) node.outputs.pop_back();
  if (is_full_engine() && lower_narrow(t)) return;
  const Operator* const op = t.builder.graph().registry->find(t.op_type);
  if (const Lowering* lowering = find_lowering(t.op_type)) {
    if (op == nullptr || (t.has_input(0) && (only(t.type()) & lowering->types) != 0)) {
      return lower(*lowering, t);
    }
  }
  ValueIds outputs = node.outputs;
  const ValueId first_input = node.input(0);
  node.op = t.builder.graph().use_operator(t.op_type);
  t.builder.add(std::move(node));
  // Exporters leave casts that change nothing, which would hide patterns from the rewrites.
  if (t.op_type == "Cast" && t.builder.value(first_input).type == t.builder.value(outputs[0]).type)
    outputs[0] = first_input;
  node = Node();
  node.outputs = outputs;
}

ValueIds call(Builder& builder, std::string_view op_type, const ValueIds& inputs,
              const Attributes& attributes, size_t output_count) {
  Translation t{builder, std::string(op_type), latest_opset, {}};
  t.node.inputs = inputs;
  t.node.attributes = attributes;
  while (t.node.outputs.size() < output_count) {
    t.node.outputs.push_back(builder.graph().add_value());
  }
  translate(t);
  return t.node.outputs;
}

}  // namespace fourlane::onnx
