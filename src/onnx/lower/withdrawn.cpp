// The experimental operators that ONNX withdrew in version 1.5. Old model zoos and converters from
// Core ML and Caffe have them.
#include "base/fail.h"
#include "onnx/lower/formula.h"

namespace fourlane::onnx {
namespace {

void lower_affine(Translation& t) {
  define(t, "x => Add(Mul(x, attribute(alpha, default=1)), attribute(beta, default=0))",
         {t.input(0)});
}

void lower_scale(Translation& t) {
  define(t, "x => Mul(x, attribute(scale, default=1))", {t.input(0)});
}

void lower_scaled_tanh(Translation& t) {
  define(t, "x => Mul(Tanh(Mul(x, attribute(beta, default=1))), attribute(alpha, default=1))",
         {t.input(0)});
}

void lower_parametric_softplus(Translation& t) {
  define(t, "x => Mul(Softplus(Mul(x, attribute(beta, default=1))), attribute(alpha, default=1))",
         {t.input(0)});
}

void lower_image_scaler(Translation& t) {
  Builder& g = t.builder;
  // A Transpose that moves nothing checks that the input has the axes of an image.
  const ValueId image = t.rank() == 4 ? t.input(0) : g.transpose(t.input(0), {0, 1, 2, 3});
  ValueId y = g.op("Mul", {image, t.real("scale", 1)});
  if (const Attribute* bias = t.node.attributes.find("bias")) {
    const Tensor per_channel(
        {DataType::float32, {1, bias->reals.size(), 1, 1}, bias->reals.data()});
    y = apply_to(g, y, "Add", g.cast(g.graph().add_constant(per_channel), t.type()), "the bias");
  }
  t.set_output(0, y);
}

// "border" is (left, top, right, bottom). "scale" is the height and the width that are kept, and
// takes the place of the last two.
void lower_crop(Translation& t) {
  Builder& g = t.builder;
  const Integers& border = t.node.attributes.integers("border");
  const Integers& kept = t.node.attributes.integers("scale");
  if (border.size() != 4 || (!kept.empty() && kept.size() != 2)) {
    fail(ErrorCode::bad_attribute, "border {} must have 4 entries, and scale {} none or 2", border,
         kept);
  }
  for (const Integers* sizes : {&border, &kept}) {
    for (const int64_t size : *sizes) checked_size(size);
  }
  if (kept.empty()) {
    return define(t, "x border => Pad(x, Neg(Gather(border, [1,0,3,2])), none, [2,3])",
                  {t.input(0), g.integers(border)});
  }
  // The Reshape refuses a window that reaches past the image.
  const ValueId y = decompose(g,
                              "x border kept => first = Gather(border, [1,0]);"
                              "Reshape(Slice(x, first, Add(first, kept), [2,3]),"
                              "Concat(Shape(x, end=2), kept, axis=0), allowzero=1)",
                              {t.input(0), g.integers(border), g.integers(kept)});
  g.graph().values[y].rank = 4;
  t.set_output(0, y);
}

void lower_dynamic_slice(Translation& t) {
  t.set_output(0, call(t.builder, "Slice", t.node.inputs, {})[0]);
}

constexpr Lowering table[] = {
    {.op_type = "Affine",
     .inputs = "x",
     .types = types::reals,
     .attributes = "alpha:float beta:float",
     .lower = lower_affine},
    {.op_type = "Crop",
     .inputs = "x",
     .types = types::floats,
     .attributes = "border:ints! scale:ints",
     .lower = lower_crop},
    {.op_type = "DynamicSlice",
     .inputs = "x starts ends axes?",
     .types = types::all,
     .lower = lower_dynamic_slice},
    {.op_type = "ImageScaler",
     .inputs = "x",
     .types = types::reals,
     .attributes = "bias:floats scale:float",
     .lower = lower_image_scaler},
    {.op_type = "ParametricSoftplus",
     .inputs = "x",
     .types = types::reals,
     .attributes = "alpha:float beta:float",
     .lower = lower_parametric_softplus},
    {.op_type = "Scale",
     .inputs = "x",
     .types = types::reals,
     .attributes = "scale:float",
     .lower = lower_scale},
    {.op_type = "ScaledTanh",
     .inputs = "x",
     .types = types::reals,
     .attributes = "alpha:float beta:float",
     .lower = lower_scaled_tanh},
};

}  // namespace

FOURLANE_FAMILY(withdrawn_lowerings, table)

}  // namespace fourlane::onnx
