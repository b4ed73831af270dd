// Operators that move elements.
#include <algorithm>

#include "autodiff/rule.h"

namespace fourlane::autodiff {
namespace {

void derive_transpose(Backward& b) {
  const Integers& order = b.attributes().integers("perm");
  Integers back = order;
  const int64_t rank = std::ssize(order);
  // An order that is not valid fails in the forward node.
  for (int64_t axis = 0; axis < rank; ++axis) back[(order[axis] % rank + rank) % rank] = axis;
  b.give(0, b.builder().transpose(b.take(0), back));
}

void derive_move_axis(Backward& b) {
  b.give(0, b.apply(b.node().op->name, {b.take(0)},
                    Attributes()
                        .set_integer("from", b.attributes().integer("to"))
                        .set_integer("to", b.attributes().integer("from"))));
}

void derive_concat(Backward& b) {
  const ValueId axis = b.builder().integers({b.attributes().integer("axis")});
  ValueIds sizes;
  for (const ValueId x : b.node().inputs)
    sizes.push_back(b.decompose("x axis => Gather(Shape(x), axis)", {x, axis}));
  const ValueIds parts =
      b.add("Split", {b.take(0), b.apply("Concat", sizes, Attributes().set_integer("axis", 0))},
            b.attributes(), sizes.size());
  for (size_t i = 0; i < parts.size(); ++i) b.give(i, parts[i]);
}

// Runs the operator on the positions of input `i`, which tells where each result came from. Any
// other data is zeros, which stand for no position.
void derive_by_positions(Backward& b, size_t i) {
  const Node& node = b.node();
  Attributes attributes = node.attributes;
  ValueIds inputs = node.inputs;
  for (size_t k = 0; k < inputs.size(); ++k) {
    if (inputs[k] == no_value || node.op->inputs.kind(k) != Signature::Kind::T) continue;
    inputs[k] = b.decompose(
        k == i ? "x => fourlane.Positions(Shape(x))" : "x => Expand(Cast(#0, to=6), Shape(x))",
        {inputs[k]});
  }
  attributes.remove("extrapolation_value");
  const ValueIds sources = b.add(node.op->name, inputs, attributes, node.outputs.size());
  for (size_t k = 0; k < sources.size(); ++k) {
    if (b.take(k) == no_value) continue;
    b.derive(i,
             "x g sources => shape = Shape(x); end = Add(ReduceProd(shape), [1]);"
             "Reshape(Slice(fourlane.GatherGrad(g, sources, end), [1], end), shape, allowzero=1)",
             {b.input(i), b.take(k), sources[k]});
  }
}

void derive_picks(Backward& b) {
  for (const size_t i : {0, 2}) {
    if (b.wants(i)) derive_by_positions(b, i);
  }
}

void derive_scatter(Backward& b) {
  if (b.attributes().choice("reduction", "none add") == 0) return derive_picks(b);
  Attributes attributes = b.attributes();
  attributes.remove("reduction");
  b.give(0, b.take(0));
  b.give(2, b.apply(b.node().is("ScatterND") ? "GatherND" : "GatherElements",
                    {b.take(0), b.input(1)}, attributes));
}

void derive_top_k(Backward& b) {
  const Attributes axis = Attributes().set_integer("axis", b.attributes().integer("axis", -1));
  const ValueId indices = b.add("TopK", b.node().inputs, b.attributes(), 2)[1];
  b.give(0, b.apply("ScatterElements", {b.decompose("Expand(0, Shape(a))"), indices, b.take(0)},
                    axis));
}

void derive_resize(Backward& b) {
  if (b.take(0) == no_value || !b.wants(0)) return;
  Attributes attributes = b.attributes();
  if (attributes.choice("mode", "nearest linear cubic") == 0) return derive_by_positions(b, 0);
  ValueIds inputs{b.take(0), b.input(1), b.input(2), b.input(3), b.decompose("Shape(a)")};
  if (b.node().is("Upsample")) {
    std::swap(inputs[1], inputs[2]);
    attributes.set_text("coordinate_transformation_mode", "asymmetric");
  }
  attributes.choice("coordinate_transformation_mode",
                    "half_pixel asymmetric align_corners pytorch_half_pixel half_pixel_symmetric");
  b.give(0, b.apply("fourlane.ResizeGrad", inputs, attributes));
}

constexpr Rule rules[] = {
    {"Flatten Reshape Squeeze Unsqueeze", "Reshape(dy, Shape(a), allowzero=1)"},
    {"Expand", "SumLike(dy, a)"},
    {"Gather", "fourlane.GatherGrad(dy, b, Shape(a), ...)"},
    {"Trilu", "Trilu(dy, b, ...)"},
    {"Transpose", nullptr, derive_transpose},
    {"fourlane.MoveAxis", nullptr, derive_move_axis},
    {"Concat", nullptr, derive_concat},
    {"CenterCropPad DepthToSpace GatherElements GatherND Pad ReverseSequence Slice SpaceToDepth "
     "Split Tile",
     nullptr, derive_picks},
    {"ScatterElements ScatterND", nullptr, derive_scatter},
    {"TopK", nullptr, derive_top_k},
    {"Resize Upsample", nullptr, derive_resize},
};

}  // namespace

std::span<const Rule> movement_rules() { return rules; }

}  // namespace fourlane::autodiff
