// Random operators, as functions of uniform and normal noise.
#include "onnx/lower/formula.h"

namespace fourlane::onnx {
namespace {

// Noise of `shape`, from the node's seed if it has one.
ValueId noise(Translation& t, ValueId shape, DataType type, bool is_normal = false) {
  Attributes attributes;
  if (const Attribute* seed = t.node.attributes.find("seed")) attributes.set(*seed);
  attributes.set_integer("to", static_cast<int64_t>(type)).set_integer("normal", is_normal);
  return t.builder.op("fourlane.Random", {shape}, attributes);
}

ValueId noise_like(Translation& t, DataType type) {
  const ValueId y = noise(t, t.builder.op("Shape", {t.input(0)}), type);
  t.builder.graph().values[y].rank = t.rank();
  return y;
}

DataType result_type(const Translation& t, DataType fallback) {
  return data_type_from_onnx(t.integer("dtype", static_cast<int64_t>(fallback)));
}

void lower_random(Translation& t) {
  Builder& g = t.builder;
  const Attributes& attributes = t.node.attributes;
  const bool is_like = t.has_input(0);
  const bool is_normal = t.op_type.starts_with("RandomNormal");
  const DataType type = result_type(t, is_like ? t.type() : DataType::float32);
  check_type(type, types::floats);
  const DataType working = is_half(type) ? DataType::float32 : type;
  const ValueId shape =
      is_like ? g.op("Shape", {t.input(0)}) : g.integers(attributes.integers("shape"));
  const ValueId drawn = noise(t, shape, working, is_normal);
  if (is_like) g.graph().values[drawn].rank = t.rank();
  const float offset = attributes.real(is_normal ? "mean" : "low", 0);
  const float scale = is_normal ? attributes.real("scale", 1) : attributes.real("high", 1) - offset;
  t.set_output(0, g.cast(decompose(g, "x scale offset => Add(Mul(x, scale), offset)",
                                   {drawn, g.real(scale, working), g.real(offset, working)}),
                         type));
}

void lower_bernoulli(Translation& t) {
  Builder& g = t.builder;
  const ValueId chances = g.cast(t.input(0), DataType::float64);
  t.set_output(0, g.cast(g.op("Less", {noise_like(t, DataType::float64), chances}),
                         result_type(t, t.type())));
}

bool is_constant_false(const Tensor& flag) {
  return flag && flag.type() == DataType::boolean && flag.shape().elements() == 1 &&
         flag.elements<uint8_t>()[0] == 0;
}

void lower_dropout(Translation& t) {
  Builder& g = t.builder;
  const bool may_train = t.has_input(2) && !is_constant_false(g.graph().constant(t.input(2)));
  check_is_test(t, may_train);
  if (!may_train) {
    if (t.wants_output(1)) {
      const ValueId kept = g.real(1, t.opset < 10 ? t.type() : DataType::boolean);
      t.set_output(1, decompose(g, "kept x => Expand(kept, Shape(x))", {kept, t.input(0)}));
    }
    return t.set_output(0, t.input(0));
  }
  const DataType type = is_half(t.type()) ? DataType::float32 : t.type();
  const ValueId ratio = decompose(
      g, "ratio training => fourlane.DropoutRatio(Reshape(Where(training, ratio, 0), []))",
      {t.has_input(1) ? g.cast(t.input(1), type) : g.real(0.5f, type), t.input(2)});
  const ValueId kept = g.op("GreaterOrEqual", {noise_like(t, type), ratio});
  t.set_output(1, kept);
  t.set_output(0, g.cast(decompose(g, "x ratio kept => Where(kept, Div(x, Sub(1, ratio)), 0)",
                                   {g.cast(t.input(0), type), ratio, kept}),
                         t.type()));
}

constexpr Lowering table[] = {
    {.op_type = "Bernoulli",
     .inputs = "probabilities",
     .types = types::floats,
     .attributes = "dtype:int seed:float",
     .lower = lower_bernoulli},
    {.op_type = "Dropout",
     .engine = Engine::lite,
     .inputs = "x ratio? training_mode?",
     .outputs = "y mask?",
     .types = types::floats,
     .attributes = "seed:float is_test:int",
     .lower = lower_dropout},
    {.op_type = "RandomNormal",
     .engine = Engine::lite,
     .inputs = "",
     .types = types::floats,
     .attributes = "dtype:int mean:float scale:float seed:float shape:ints!",
     .lower = lower_random},
    {.op_type = "RandomNormalLike",
     .engine = Engine::lite,
     .inputs = "x",
     .types = types::all,
     .attributes = "dtype:int mean:float scale:float seed:float",
     .lower = lower_random},
    {.op_type = "RandomUniform",
     .engine = Engine::lite,
     .inputs = "",
     .types = types::floats,
     .attributes = "dtype:int high:float low:float seed:float shape:ints!",
     .lower = lower_random},
    {.op_type = "RandomUniformLike",
     .engine = Engine::lite,
     .inputs = "x",
     .types = types::all,
     .attributes = "dtype:int high:float low:float seed:float",
     .lower = lower_random},
};

}  // namespace

FOURLANE_FAMILY(random_lowerings, table)

}  // namespace fourlane::onnx
