// CastMap, which lays the values of a map out and then casts them.
#include "base/fail.h"
#include "onnx/lower/formula.h"

namespace fourlane::onnx {
namespace {

ValueId sparse_values(Translation& t) {
  Builder& g = t.builder;
  const int64_t length = t.integer("max_map", 1);
  if (length < 1) fail(ErrorCode::bad_attribute, "max_map must be positive, but is {}", length);
  const ValueId zero = t.type() == DataType::string
                           ? g.graph().add_constant(Tensor::of_strings({}, {"0"}))
                           : g.real(0, t.type());
  return g.op("fourlane.SparseValues", {t.input(0), zero},
              Attributes().set_integer("length", length));
}

void lower_cast_map(Translation& t) {
  constexpr DataType targets[] = {DataType::float32, DataType::int64, DataType::string};
  const Attributes& attributes = t.node.attributes;
  const DataType to = targets[attributes.choice("cast_to", "TO_FLOAT TO_INT64 TO_STRING")];
  const bool is_dense = attributes.choice("map_form", "DENSE SPARSE") == 0;
  const ValueId row =
      is_dense ? t.builder.op("fourlane.DenseValues", {t.input(0)}) : sparse_values(t);
  t.set_output(0, t.builder.cast(row, to));
}

constexpr Lowering table[] = {
    {.op_type = "ai.onnx.ml.CastMap",
     .inputs = "map",
     .types = types::all,
     .attributes = "cast_to:string map_form:string max_map:int",
     .lower = lower_cast_map},
};

}  // namespace

FOURLANE_FAMILY(map_lowerings, table)

}  // namespace fourlane::onnx
