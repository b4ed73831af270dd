#include "base/fail.h"
#include "onnx/translate.h"

namespace fourlane::onnx {
namespace {

// An attribute that a later opset made an input.
struct Moved {
  const char* op_type;  // Or a prefix, such as "Reduce".
  const char* attribute;
  uint8_t input;
};

// Not bound to opsets, since converters mix the two forms.
constexpr Moved moved_attributes[] = {
    {"Clip", "min", 1},        {"Clip", "max", 2},     {"Pad", "pads", 1},
    {"Pad", "value", 2},       {"Reduce", "axes", 1},  {"Reshape", "shape", 1},
    {"Slice", "starts", 1},    {"Slice", "ends", 2},   {"Slice", "axes", 3},
    {"Split", "split", 1},     {"Squeeze", "axes", 1}, {"Unsqueeze", "axes", 1},
    {"Upsample", "scales", 1}, {"TopK", "k", 1},       {"DFT", "axis", 2},
    {"Dropout", "ratio", 1},
};

ValueId as_constant(Translation& t, const Attribute& attribute) {
  switch (attribute.kind) {
    case Attribute::Kind::integers: return t.builder.integers(attribute.integers);
    case Attribute::Kind::integer:
      return t.builder.cast(t.builder.integer(attribute.integers[0]),
                            t.op_type == "Clip" || t.op_type == "Pad" ? t.type() : DataType::int64);
    case Attribute::Kind::real: return t.builder.real(attribute.reals[0], t.type());
    case Attribute::Kind::reals:
      return t.builder.graph().add_constant(
          Tensor({DataType::float32, {attribute.reals.size()}, attribute.reals.data()}));
    default:
      fail(ErrorCode::bad_attribute, "attribute {} is of the wrong kind", Quoted{attribute.name});
  }
}

void move_attributes_to_inputs(Translation& t) {
  if (t.node.input(0) == no_value) return;
  for (const Moved& moved : moved_attributes) {
    const Attribute* attribute = t.node.attributes.find(moved.attribute);
    if (attribute == nullptr || !t.op_type.starts_with(moved.op_type)) continue;
    if (t.node.input(moved.input) != no_value) {
      fail(ErrorCode::bad_attribute, "{} is both an attribute and an input", moved.attribute);
    }
    t.node.set_input(moved.input, as_constant(t, *attribute));
    t.node.attributes.remove(moved.attribute);
  }
}

void default_to(Attributes& attributes, const char* name, int64_t value) {
  if (attributes.find(name) == nullptr) attributes.set_integer(name, value);
}

// Outputs of a Split that are left out still take their share, so they are counted before they go.
void count_parts(Node& split) {
  const int64_t count = std::ssize(split.outputs);
  default_to(split.attributes, "num_outputs", count);
  if (const Integers& given = split.attributes.integers("num_outputs");
      given.size() == 1 && given[0] != count)
    fail(ErrorCode::bad_attribute, "num_outputs is {}, but it has {} outputs", given[0], count);
}

// Before opset 7 a list of slopes ran along axis 1, so [C] becomes [C, 1, ...].
void align_slopes_with_channels(Translation& t) {
  Builder& g = t.builder;
  if (t.node.input(0) == no_value || t.node.input(1) == no_value) return;
  const int rank = g.value(t.node.inputs[0]).rank;
  ValueId& slopes = t.node.inputs[1];
  if (g.value(slopes).rank > 1 || rank == 0 || rank == 1 || rank == 2) return;
  const ValueId x_rank = g.op("Size", {g.op("Shape", {t.node.inputs[0]})});
  const ValueId last = rank == unknown_rank ? x_rank : g.integer(rank);
  const ValueId axes =
      g.op("Range", {g.integer(1), g.op("Sub", {last, g.integer(1)}), g.integer(1)});
  slopes = g.op("Unsqueeze", {g.op("Reshape", {slopes, g.integers({-1})}), axes});
}

}  // namespace

void upgrade(Translation& t) {
  Attributes& attributes = t.node.attributes;
  // A hint about memory, from before opset 6.
  attributes.remove("consumed_inputs");
  if (t.op_type == "DFT" && t.opset < 20) default_to(attributes, "axis", 1);
  move_attributes_to_inputs(t);

  if ((t.op_type == "Softmax" || t.op_type == "LogSoftmax" || t.op_type == "Hardmax") &&
      t.opset < 13) {
    default_to(attributes, "axis", 1);
    attributes.set_integer("flatten", 1);
  } else if (t.op_type == "Selu" && t.opset < 6) {
    if (attributes.find("alpha") == nullptr) attributes.set_real("alpha", 1.6732f);
    if (attributes.find("gamma") == nullptr) attributes.set_real("gamma", 1.0507f);
  } else if (t.op_type == "PRelu" && t.opset < 7) {
    align_slopes_with_channels(t);
  } else if (t.op_type == "Split") {
    count_parts(t.node);
  } else if (t.op_type == "Concat" && t.opset < 4) {
    default_to(attributes, "axis", 1);
  } else if (t.op_type == "Resize" && t.opset < 11) {
    t.op_type = "Upsample";
  } else if (t.op_type == "RoiAlign" && t.opset < 16) {
    if (attributes.find("coordinate_transformation_mode") == nullptr) {
      attributes.set_text("coordinate_transformation_mode", "output_half_pixel");
    }
  }
}

}  // namespace fourlane::onnx
