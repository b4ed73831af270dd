// The operators that prepare features: scalers, imputers, encoders and the like.
#include <cmath>

#include "base/fail.h"
#include "onnx/lower/ml/common.h"

namespace fourlane::onnx {
namespace {

// A list with one element for all features of `x`, or with one for each. It makes `x` check that.
ValueId per_feature(Builder& g, ValueId& x, const List& list, const char* name) {
  const ValueId values = g.cast(list.constant(), g.value(x).type);
  if (list.size() == 1) return decompose(g, "x => Reshape(x, [])", {values});
  x = g.op("fourlane.NoLarger", {x, values}, Attributes().set_text("of", name));
  return values;
}

void lower_scaler(Translation& t) {
  Builder& g = t.builder;
  ValueId x = t.type() == DataType::float64 ? t.input(0) : g.cast(t.input(0), DataType::float32);
  const auto apply = [&](const char* op_type, const char* attribute) {
    const List list(t, attribute);
    if (list.size() == 0) return;
    const ValueId operand = per_feature(g, x, list, attribute);
    x = g.op(op_type, {x, operand});
  };
  apply("Sub", "offset");
  apply("Mul", "scale");
  t.set_output(0, g.cast(x, DataType::float32));
}

void lower_imputer(Translation& t) {
  Builder& g = t.builder;
  const bool is_real = is_floating(t.type());
  const char* const name = is_real ? "imputed_value_floats" : "imputed_value_int64s";
  ValueId x = t.input(0);
  const ValueId imputed = per_feature(g, x, List(t, name), name);
  const float replaced = t.node.attributes.real("replaced_value_float", 0);
  const ValueId marker = is_real ? g.real(replaced) : g.integer(t.integer("replaced_value_int64"));
  const ValueId is_missing = is_real && std::isnan(replaced)
                                 ? g.op("IsNaN", {x})
                                 : g.op("Equal", {x, g.cast(marker, t.type())});
  t.set_output(0, g.op("Where", {is_missing, imputed, x}));
}

void lower_normalizer(Translation& t) {
  static constexpr const char* formulas[] = {"x => ReduceMax(x, [-1])", "x => ReduceL1(x, [-1])",
                                             "x => ReduceL2(x, [-1])"};
  Builder& g = t.builder;
  const ValueId x = g.cast(t.input(0), DataType::float32);
  const ValueId norms = decompose(g, formulas[t.node.attributes.choice("norm", "MAX L1 L2")], {x});
  define(t, "x norms => Div(x, Where(Equal(norms, 0), 1, norms))", {x, norms});
}

void lower_binarizer(Translation& t) {
  Builder& g = t.builder;
  const ValueId x = g.cast(t.input(0), is_floating(t.type()) ? t.type() : DataType::float64);
  const ValueId is_above =
      decompose(g, "x => Greater(x, attribute(threshold, default=0))", {x}, t.node.attributes);
  t.set_output(0, g.cast(is_above, t.type()));
}

// A list becomes one row, as in onnxruntime, and exporters count on that.
void lower_feature_extractor(Translation& t) {
  define(t,
         t.rank() >= 2 ? "x indices => Gather(x, Reshape(indices, [-1]), axis=-1)"
                       : "x indices => Gather(Expand(x, [1,1]), Reshape(indices, [-1]), axis=-1)",
         {t.input(0), t.input(1)});
}

// An input is cut to its declared width, or filled up with zeros.
void lower_feature_vectorizer(Translation& t) {
  Builder& g = t.builder;
  const List widths(t, "inputdimensions");
  ValueIds parts;
  for (size_t i = 0; i < t.node.inputs.size(); ++i) {
    ValueId x = g.cast(required(t, i), DataType::float32);
    x = decompose(g, "x => Flatten(Expand(x, [1,1]))", {x});
    if (widths.size() > 0) {
      x = decompose(g,
                    "x width => cut = Slice(x, [0], width, [1]);"
                    "Pad(cut, Concat([0,0,0], Sub(width, Shape(cut, start=1)), axis=0))",
                    {x, g.integers({widths.of_size(t.node.inputs.size()).index(i)})});
    }
    parts.push_back(x);
  }
  t.set_output(0, call(g, "Concat", parts, Attributes().set_integer("axis", 1))[0]);
}

// The type in which keys of this type are compared.
DataType key_type(DataType type) {
  if (type == DataType::string) return type;
  return is_floating(type) ? DataType::float64 : DataType::int64;
}

// For each element of `x`, its position among the keys, or else their number.
ValueId find_keys(Builder& g, ValueId x, ValueId keys, bool is_strict) {
  const DataType type = key_type(g.value(keys).type);
  if (key_type(g.value(x).type) != type) {
    fail(ErrorCode::bad_type, "its keys are {}, but its input is {}", g.value(keys).type,
         g.value(x).type);
  }
  return decompose(
      g, "x keys => fourlane.FindKeys(x, keys, fourlane.HashKeys(keys), ...attributes)",
      {g.cast(x, type), g.cast(keys, type)}, Attributes().set_integer("strict", is_strict ? 1 : 0));
}

void lower_one_hot_encoder(Translation& t) {
  Builder& g = t.builder;
  const List categories(t, "cats_int64s cats_strings");
  const ValueId x = t.type() == DataType::string ? t.input(0) : g.cast(t.input(0), DataType::int64);
  define(t, "positions count => OneHot(positions, count, Cast([0,1], to=float32))",
         {find_keys(g, x, categories.constant(), t.integer("zeros", 1) == 0),
          g.integer(static_cast<int64_t>(categories.size()))});
}

// A list of the one value that an element gets if it is no key.
ValueId default_value(Translation& t, DataType type) {
  Builder& g = t.builder;
  if (const List given(t, "default_tensor"); given.size() > 0) return given.of_size(1).constant();
  if (type == DataType::string) {
    const List given(t, "default_string");
    return given.size() > 0 ? given.constant()
                            : g.graph().add_constant(Tensor::of_strings({1}, {"_Unused"}));
  }
  const ValueId number = is_floating(type) ? g.real(t.node.attributes.real("default_float", -0.0f))
                                           : g.integer(t.integer("default_int64", -1));
  return decompose(g, "x => Reshape(x, [1])", {g.cast(number, type)});
}

void map_keys(Translation& t, ValueId keys, ValueId values) {
  Builder& g = t.builder;
  define(t, "positions values default => Gather(Concat(values, default, axis=0), positions)",
         {find_keys(g, t.input(0), keys, false), values, default_value(t, g.value(values).type)});
}

// The input's type tells which way to map.
void map_either_way(Translation& t, ValueId strings, ValueId numbers) {
  if (t.type() == DataType::string) return map_keys(t, strings, numbers);
  map_keys(t, numbers, strings);
}

void lower_category_mapper(Translation& t) {
  const List strings(t, "cats_strings");
  map_either_way(t, strings.constant(), List(t, "cats_int64s").of_size(strings.size()).constant());
}

void lower_label_encoder(Translation& t) {
  // The first version maps between strings and their positions.
  if (t.node.attributes.find("classes_strings") != nullptr) {
    const ValueId classes = List(t, "classes_strings").constant();
    return map_either_way(
        t, classes, decompose(t.builder, "x => Range(int64(0), Size(x), int64(1))", {classes}));
  }
  const List keys(t, "keys_floats keys_int64s keys_strings keys_tensor");
  const List values(t, "values_floats values_int64s values_strings values_tensor");
  map_keys(t, keys.constant(), values.of_size(keys.size()).constant());
}

constexpr Lowering table[] = {
    {.op_type = "ai.onnx.ml.ArrayFeatureExtractor",
     .inputs = "x indices",
     .types = feature_types | types::string,
     .lower = lower_feature_extractor},
    {.op_type = "ai.onnx.ml.Binarizer",
     .inputs = "x",
     .types = feature_types,
     .attributes = "threshold:float",
     .lower = lower_binarizer},
    {.op_type = "ai.onnx.ml.CategoryMapper",
     .inputs = "x",
     .types = only(DataType::int64) | types::string,
     .attributes = "cats_int64s:ints cats_strings:strings default_int64:int default_string:string",
     .lower = lower_category_mapper},
    {.op_type = "ai.onnx.ml.FeatureVectorizer",
     .inputs = "x...",
     .types = feature_types,
     .attributes = "inputdimensions:ints",
     .lower = lower_feature_vectorizer},
    {.op_type = "ai.onnx.ml.Imputer",
     .inputs = "x",
     .types = feature_types,
     .attributes = "imputed_value_floats:floats imputed_value_int64s:ints "
                   "replaced_value_float:float replaced_value_int64:int",
     .lower = lower_imputer},
    {.op_type = "ai.onnx.ml.LabelEncoder",
     .inputs = "x",
     .types = feature_types | only(DataType::int16) | types::string,
     .attributes = "classes_strings:strings default_float:float default_int64:int "
                   "default_string:string default_tensor:tensor keys_floats:floats "
                   "keys_int64s:ints keys_strings:strings keys_tensor:tensor values_floats:floats "
                   "values_int64s:ints values_strings:strings values_tensor:tensor",
     .lower = lower_label_encoder},
    {.op_type = "ai.onnx.ml.Normalizer",
     .inputs = "x",
     .types = feature_types,
     .attributes = "norm:string",
     .lower = lower_normalizer},
    {.op_type = "ai.onnx.ml.OneHotEncoder",
     .inputs = "x",
     .types = feature_types | types::string,
     .attributes = "cats_int64s:ints cats_strings:strings zeros:int",
     .lower = lower_one_hot_encoder},
    {.op_type = "ai.onnx.ml.Scaler",
     .inputs = "x",
     .types = feature_types,
     .attributes = "offset:floats scale:floats",
     .lower = lower_scaler},
};

}  // namespace

FOURLANE_FAMILY(feature_lowerings, table)

}  // namespace fourlane::onnx
