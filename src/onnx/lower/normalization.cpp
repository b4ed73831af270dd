// The normalizations, in terms of the layer normalization and of plain arithmetic.
#include "base/fail.h"
#include "onnx/lower/formula.h"

namespace fourlane::onnx {
namespace {

// Makes a list [C] into [C, 1, ...], which broadcasts along axis 1 of input 0.
ValueId per_channel(Translation& t, ValueId list) {
  Builder& g = t.builder;
  list = g.cast(list, t.type());
  if (t.rank() == 1 || t.rank() == 2) return list;
  if (t.rank() == unknown_rank) {
    return decompose(g, "list axes => Unsqueeze(list, Sub(axes, int64(1)))",
                     {list, axes_from(g, t.input(0), 2)});
  }
  Integers new_axes;
  for (int axis = 1; axis + 1 < t.rank(); ++axis) new_axes.push_back(axis);
  return g.op("Unsqueeze", {list, g.integers(new_axes)});
}

// Input `i` in the type of input 0, checked to have the shape of `like`. Without the check, a wrong
// shape could broadcast.
ValueId shaped_like(Translation& t, size_t i, ValueId like) {
  return t.builder.op("fourlane.SameShape", {t.builder.cast(t.input(i), t.type()), like},
                      Attributes().set_text("of", "each parameter"));
}

// Normalizes with the batch's own statistics, and gives the running ones after it.
void lower_training_batch_norm(Translation& t) {
  Builder& g = t.builder;
  const ValueId x = t.input(0);
  const ValueId axes = decompose(g, "rest => Concat([0], rest, axis=0)", {axes_from(g, x, 2)});
  const ValueId mean = g.op("ReduceMean", {x, axes});
  const ValueId deviations = g.op("Sub", {x, mean});
  const ValueId variance =
      decompose(g, "d axes => ReduceMean(Mul(d, d), axes)", {deviations, axes});
  ValueId y = decompose(g, "d variance epsilon => Div(d, Sqrt(Add(variance, epsilon)))",
                        {deviations, variance, t.real("epsilon", 1e-5f)});
  y = apply_to(g, y, "Mul", per_channel(t, t.input(1)), "the scale");
  t.set_output(0, apply_to(g, y, "Add", per_channel(t, t.input(2)), "the bias"));
  const ValueId momentum = t.real("momentum", 0.9f);
  for (const size_t i : {1, 2}) {
    const ValueId fresh = decompose(g, "now momentum => Mul(Reshape(now, [-1]), Sub(1, momentum))",
                                    {i == 1 ? mean : variance, momentum});
    const ValueId kept = g.op("Mul", {g.cast(t.input(i + 2), t.type()), momentum});
    t.set_output(i, g.cast(apply_to(g, fresh, "Add", kept, "a running statistic"), t.type(i + 2)));
  }
  if (!is_full_engine() || t.node.outputs.size() <= 3) return;
  // Before opset 14 there are two more. As in onnxruntime, the last is 1 over the deviation.
  const ValueId inverse = decompose(g, "variance epsilon => Div(1, Sqrt(Add(variance, epsilon)))",
                                    {variance, t.real("epsilon", 1e-5f)});
  for (const size_t i : {3, 4})
    t.set_output(
        i, g.cast(decompose(g, "x => Reshape(x, [-1])", {i == 3 ? mean : inverse}), t.type(i)));
}

void lower_batch_norm(Translation& t) {
  Builder& g = t.builder;
  const DataType type = t.type();
  if (is_half(type)) t.node.inputs[0] = g.cast(t.input(0), DataType::float32);
  const bool is_spatial = t.integer("spatial", 1) != 0;
  const bool is_training = t.integer("training_mode") != 0 || t.node.outputs.size() > 1;
  if (is_training && !is_spatial) fail(ErrorCode::unsupported, "spatial=0 in training");
  if (t.node.outputs.size() > 3) g.graph().require_full(t.op_type);
  check_is_test(t, is_training);
  if (t.opset >= 14 && t.node.outputs.size() > 1 && t.integer("training_mode") == 0)
    fail(ErrorCode::bad_model, "only training_mode gives statistics");
  if (is_spatial && t.rank(1) > 1) fail(ErrorCode::bad_shape, "the scale must be a list");
  if (is_training) {
    lower_training_batch_norm(t);
  } else {
    const ValueId gain = g.cast(t.input(1), t.type());
    const auto parameter = [&](size_t i) { return shaped_like(t, i, gain); };
    const auto spread = [&](ValueId list) { return is_spatial ? per_channel(t, list) : list; };
    const ValueId scale =
        decompose(g, "scale variance epsilon => Div(scale, Sqrt(Add(variance, epsilon)))",
                  {gain, parameter(4), t.real("epsilon", 1e-5f)});
    const ValueId shift = decompose(g, "bias mean scale => Sub(bias, Mul(mean, scale))",
                                    {parameter(2), parameter(3), scale});
    const ValueId scaled = apply_to(g, t.input(0), "Mul", spread(scale), "the scale");
    t.set_output(0, g.op("Add", {scaled, spread(shift)}));
  }
  if (t.wants_output(0)) t.set_output(0, g.cast(t.node.output(), type));
}

Attributes with_epsilon(const Translation& t) {
  return Attributes().set_real("epsilon", t.node.attributes.real("epsilon", 1e-5f));
}

// Makes the output `normalized` times input 1 plus input 2, which have a value for each channel.
void define_scaled(Translation& t, ValueId normalized) {
  const ValueId channels = decompose(t.builder, "zero x => Expand(zero, Shape(x, start=1, end=2))",
                                     {t.builder.real(0, t.type()), t.input(0)});
  define(t, "y scale bias => Add(Mul(y, scale), bias)",
         {normalized, per_channel(t, shaped_like(t, 1, channels)),
          per_channel(t, shaped_like(t, 2, channels))});
}

void lower_instance_norm(Translation& t) {
  define_scaled(t, decompose(t.builder, "x => LayerNormalization(x, ...attributes, axis=2)",
                             {t.input(0)}, with_epsilon(t)));
}

void lower_group_norm(Translation& t) {
  Builder& g = t.builder;
  const int64_t groups = t.integer("num_groups");
  if (groups < 1)
    fail(ErrorCode::bad_attribute, "num_groups must be at least 1, but is {}", groups);
  // With an axis for the channels of a group, the first reshape checks that the groups divide them.
  const ValueId grouped =
      decompose(g,
                "x groups => size = Div(Shape(x, start=1, end=2), groups);"
                "shape = Concat(Shape(x, end=1), groups, size, Shape(x, start=2), axis=0);"
                "Reshape(x, shape, allowzero=1)",
                {t.input(0), g.integers({groups})});
  const ValueId normalized =
      decompose(g,
                "grouped x => y = LayerNormalization(grouped, ...attributes, axis=2);"
                "Reshape(y, Shape(x), allowzero=1)",
                {grouped, t.input(0)}, with_epsilon(t));
  g.graph().values[normalized].rank = t.rank();
  // Before opset 21, the scale and the bias had one value for each group.
  for (size_t i = 1; t.opset < 21 && i < 3; ++i) {
    t.node.inputs[i] = decompose(g,
                                 "list grouped => shape = Shape(grouped, start=1, end=3);"
                                 "Reshape(Expand(Unsqueeze(list, [1]), shape), [-1])",
                                 {t.input(i), grouped});
  }
  define_scaled(t, normalized);
}

// Also SimplifiedLayerNormalization. The result has the type of the scale.
void lower_rms_norm(Translation& t) {
  Builder& g = t.builder;
  const DataType type = is_half(t.type()) ? DataType::float32 : t.type();
  t.node.attributes.remove("stash_type");
  const ValueIds results =
      call(g, "fourlane.RmsNormalization", {g.cast(t.input(0), type), g.cast(t.input(1), type)},
           t.node.attributes, t.node.outputs.size());
  t.set_output(0, g.cast(results[0], t.type(1)));
  if (t.wants_output(1)) t.set_output(1, results[1]);
}

void lower_lp_norm(Translation& t) {
  const int64_t power = t.integer("p", 2);
  if (power != 1 && power != 2)
    fail(ErrorCode::bad_attribute, "p must be 1 or 2, but is {}", power);
  const ValueId norm = call(t.builder, power == 1 ? "ReduceL1" : "ReduceL2",
                            {t.input(0), t.builder.integers({t.integer("axis", -1)})}, {})[0];
  define(t, "x norm => Div(x, Where(Equal(norm, 0), 1, norm))", {t.input(0), norm});
}

// "across_channels" and "normalize_variance" are from before opset 9.
void lower_mean_variance_norm(Translation& t) {
  Builder& g = t.builder;
  Integers list = t.node.attributes.integers("axes");
  if (list.empty())
    list = t.integer("across_channels") != 0 ? Integers{0, 1, 2, 3} : Integers{0, 2, 3};
  const ValueId axes = g.integers(list);
  const ValueId centered =
      decompose(g, "x axes => Sub(x, ReduceMean(x, axes))", {t.input(0), axes});
  if (t.integer("normalize_variance", 1) == 0) return t.set_output(0, centered);
  define(t, "d axes epsilon => Div(d, Add(Sqrt(Relu(ReduceMean(Mul(d, d), axes))), epsilon))",
         {centered, axes, g.real(1e-9f, t.type())});
}

// The window runs along the channels, so they become the rows of an image.
void lower_lrn(Translation& t) {
  const int64_t size = t.integer("size");
  if (size < 1) fail(ErrorCode::bad_attribute, "size must be at least 1, but is {}", size);
  const ValueId base =
      decompose(t.builder,
                "x alpha bias => image = Unsqueeze(Reshape(Mul(x, x), [0,0,-1]), [1]);"
                "pooled = AveragePool(image, ...attributes, count_include_pad=1);"
                "Add(bias, Mul(alpha, Reshape(pooled, Shape(x), allowzero=1)))",
                {t.input(0), t.real("alpha", 1e-4f), t.real("bias", 1)},
                Attributes()
                    .set_integers("kernel_shape", {size, 1})
                    .set_integers("pads", {(size - 1) / 2, 0, size / 2, 0}));
  // Nearly every model has the default power, for which two roots are faster.
  if (t.node.attributes.real("beta", 0.75f) == 0.75f)
    return define(t, "x base => root = Sqrt(base); Div(x, Mul(root, Sqrt(root)))",
                  {t.input(0), base});
  define(t, "x base beta => Div(x, Pow(base, beta))", {t.input(0), base, t.real("beta", 0.75f)});
}

constexpr const char* rms_attributes = "axis:int epsilon:float stash_type:int";

constexpr Lowering table[] = {
    {.op_type = "BatchNormalization",
     .engine = Engine::lite,
     .inputs = "x scale bias mean variance",
     .outputs = "y running_mean? running_variance? saved_mean? saved_variance?",
     .types = types::floats,
     .attributes = "epsilon:float momentum:float spatial:int training_mode:int is_test:int",
     .lower = lower_batch_norm},
    {.op_type = "GroupNormalization",
     .engine = Engine::lite,
     .inputs = "x scale bias",
     .types = types::reals,
     .attributes = "epsilon:float num_groups:int! stash_type:int",
     .lower = lower_group_norm},
    {.op_type = "InstanceNormalization",
     .engine = Engine::lite,
     .inputs = "x scale bias",
     .types = types::reals,
     .attributes = "epsilon:float",
     .lower = lower_instance_norm},
    {.op_type = "LpNormalization",
     .engine = Engine::lite,
     .inputs = "x",
     .types = types::reals,
     .attributes = "axis:int p:int",
     .lower = lower_lp_norm},
    {.op_type = "LRN",
     .inputs = "x",
     .types = types::reals,
     .attributes = "alpha:float beta:float bias:float size:int!",
     .lower = lower_lrn},
    {.op_type = "MeanVarianceNormalization",
     .inputs = "x",
     .types = types::reals,
     .attributes = "across_channels:int axes:ints normalize_variance:int",
     .lower = lower_mean_variance_norm},
    {.op_type = "RMSNormalization",
     .engine = Engine::lite,
     .inputs = "x scale",
     .types = types::floats,
     .attributes = rms_attributes,
     .lower = lower_rms_norm},
    // onnxruntime puts this one in the default domain.
    {.op_type = "SimplifiedLayerNormalization",
     .engine = Engine::lite,
     .inputs = "x scale",
     .outputs = "y inverse_deviation?",
     .types = types::floats,
     .attributes = rms_attributes,
     .lower = lower_rms_norm},
    {.op_type = "com.microsoft.SimplifiedLayerNormalization",
     .engine = Engine::lite,
     .inputs = "x scale",
     .outputs = "y inverse_deviation?",
     .types = types::floats,
     .attributes = rms_attributes,
     .lower = lower_rms_norm},
};

}  // namespace

FOURLANE_FAMILY(normalization_lowerings, table)

}  // namespace fourlane::onnx
