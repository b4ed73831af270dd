// Operators that move elements.
// In formulas, a, b, c and d are the node's inputs, y is its output, and dy is y's gradient.
#include <algorithm>

#include "autodiff/rule.h"

namespace fourlane::autodiff {
namespace {

void derive_transpose(Backward& backward) {
  const Integers& order = backward.attributes().integers("perm");
  Integers inverse = order;
  const int64_t rank = std::ssize(order);
  // An order that is not valid fails in the forward node.
  for (int64_t axis = 0; axis < rank; ++axis) inverse[(order[axis] % rank + rank) % rank] = axis;
  backward.add_gradient(0, backward.builder().transpose(backward.output_gradient(0), inverse));
}

void derive_move_axis(Backward& backward) {
  backward.add_gradient(
      0, backward.apply(backward.node().op->name, {backward.output_gradient(0)},
                        Attributes()
                            .set_integer("from", backward.attributes().integer("to"))
                            .set_integer("to", backward.attributes().integer("from"))));
}

int64_t axis_of(const Backward& backward) { return backward.attributes().integer("axis"); }

ValueId concatenated(Backward& backward, const ValueIds& parts, int64_t axis) {
  return backward.apply("Concat", parts, Attributes().set_integer("axis", axis));
}

void derive_concat(Backward& backward) {
  const ValueId axis = backward.builder().integers({axis_of(backward)});
  ValueIds sizes;
  for (const ValueId x : backward.node().inputs)
    sizes.push_back(backward.decompose("x axis => Gather(Shape(x), axis)", {x, axis}));
  const ValueIds parts =
      backward.split(backward.output_gradient(0), concatenated(backward, sizes, 0),
                     axis_of(backward), sizes.size());
  for (size_t i = 0; i < parts.size(); ++i) backward.add_gradient(i, parts[i]);
}

// Runs the operator again with the positions 1, 2, 3... in place of the elements of input `i`, and
// zeros in place of any other data. The result tells where each element came from, so the gradient
// is added up at those positions.
void derive_by_positions(Backward& backward, size_t i) {
  const Node& node = backward.node();
  Attributes attributes = node.attributes;
  ValueIds inputs = node.inputs;
  for (size_t k = 0; k < inputs.size(); ++k) {
    if (inputs[k] == no_value || node.op->inputs.kind(k) != Signature::Kind::T) continue;
    inputs[k] = backward.decompose(k == i ? "x => fourlane.Positions(Shape(x))"
                                          : "x => Expand(Cast(int64(0), to=int32), Shape(x))",
                                   {inputs[k]});
  }
  attributes.remove("extrapolation_value");
  const ValueIds sources =
      backward.add_node(node.op->name, inputs, attributes, node.outputs.size());
  for (size_t k = 0; k < sources.size(); ++k) {
    if (backward.output_gradient(k) == no_value) continue;
    backward.derive(
        i,
        "x g sources => shape = Shape(x); end = Add(ReduceProd(shape), [1]);"
        "Reshape(Slice(fourlane.GatherGrad(g, sources, end), [1], end), shape, allowzero=1)",
        {backward.input(i), backward.output_gradient(k), sources[k]});
  }
}

// For an operator that only copies elements of input 0, and perhaps of input 2: the fill value of
// Pad, or the updates of a scatter.
void derive_selection(Backward& backward) {
  for (const size_t i : {0, 2}) {
    if (backward.needs_gradient(i)) derive_by_positions(backward, i);
  }
}

void derive_split(Backward& backward) {
  ValueIds parts;
  for (size_t i = 0; i < backward.node().outputs.size(); ++i)
    parts.push_back(backward.output_gradient(i));
  // Where a part has no gradient, it may not even exist to tell its size.
  if (std::count(parts.begin(), parts.end(), no_value) > 0 ||
      backward.attributes().integer("num_outputs") > std::ssize(parts))
    return derive_selection(backward);
  backward.add_gradient(0, concatenated(backward, parts, axis_of(backward)));
}

void derive_scatter(Backward& backward) {
  if (backward.attributes().choice("reduction", "none add") == 0) return derive_selection(backward);
  Attributes attributes = backward.attributes();
  attributes.remove("reduction");
  backward.add_gradient(0, backward.output_gradient(0));
  backward.add_gradient(
      2, backward.apply(backward.node().is("ScatterND") ? "GatherND" : "GatherElements",
                        {backward.output_gradient(0), backward.input(1)}, attributes));
}

void derive_top_k(Backward& backward) {
  const Attributes axis =
      Attributes().set_integer("axis", backward.attributes().integer("axis", -1));
  const ValueId indices =
      backward.add_node("TopK", backward.node().inputs, backward.attributes(), 2)[1];
  backward.add_gradient(0, backward.apply("ScatterElements",
                                          {backward.decompose("Expand(0, Shape(a))"), indices,
                                           backward.output_gradient(0)},
                                          axis));
}

void derive_resize(Backward& backward) {
  if (backward.output_gradient(0) == no_value || !backward.needs_gradient(0)) return;
  Attributes attributes = backward.attributes();
  if (attributes.choice("mode", "nearest linear cubic") == 0)
    return derive_by_positions(backward, 0);
  ValueIds inputs{backward.output_gradient(0), backward.input(1), backward.input(2),
                  backward.input(3), backward.decompose("Shape(a)")};
  if (backward.node().is("Upsample")) {
    std::swap(inputs[1], inputs[2]);
    attributes.set_text("coordinate_transformation_mode", "asymmetric");
  }
  attributes.choice("coordinate_transformation_mode",
                    "half_pixel asymmetric align_corners pytorch_half_pixel half_pixel_symmetric");
  backward.add_gradient(0, backward.apply("fourlane.ResizeGrad", inputs, attributes));
}

constexpr Rule rules[] = {
    {"Flatten Reshape Squeeze Unsqueeze", {"Reshape(dy, Shape(a), allowzero=1)"}},
    {"Expand", {"SumLike(dy, a)"}},
    {"Gather", {"fourlane.GatherGrad(dy, b, Shape(a), ...attributes)"}},
    {"Trilu", {"Trilu(dy, b, ...attributes)"}},
    {"Transpose", derive_transpose},
    {"fourlane.MoveAxis", derive_move_axis},
    {"Concat", derive_concat},
    {"Split", derive_split},
    {"CenterCropPad DepthToSpace GatherElements GatherND Pad ReverseSequence Slice SpaceToDepth "
     "Tile",
     derive_selection},
    {"ScatterElements ScatterND", derive_scatter},
    {"TopK", derive_top_k},
    {"Resize Upsample", derive_resize},
};

}  // namespace

std::span<const Rule> movement_rules() { return rules; }

}  // namespace fourlane::autodiff
