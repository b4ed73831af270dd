// A GraphBuilder's parameters, and their initial values.
#include <cmath>

#include "api/graph_state.h"
#include "base/noise.h"

namespace fourlane {
namespace {

// The standard deviation of the initial values. It depends on the layer's fan-in and fan-out.
double deviation_of(const Initialization& how, const Shape& shape) {
  using Kind = Initialization::Kind;
  if (how.kind == Kind::normal) return how.deviation;
  const size_t rank = shape.rank();
  const auto fan = [&](size_t axis) {
    return static_cast<double>(rank < 2 ? shape.elements() : shape[axis] * shape.elements(2, rank));
  };
  const double fan_in = fan(rank == 2 ? 0 : 1);
  if (how.kind == Kind::glorot) return std::sqrt(2 / (fan(0) + fan(1)));
  return std::sqrt((how.kind == Kind::he ? 2 : 1) / fan_in);
}

}  // namespace

GraphBuilder::Value GraphBuilder::parameter(const std::string& name, const Tensor& tensor) {
  state_->check_is_new(name);
  if (tensor.type() != DataType::float32)
    fail(ErrorCode::bad_type, "parameter {} must be float32, but is {}", Quoted{name},
         tensor.type());
  const Value result = constant(tensor);
  state_->names.push_back({name, result.id, true});
  return result;
}

GraphBuilder::Value GraphBuilder::parameter(const std::string& name, const Shape& shape,
                                            const Initialization& how) {
  using Kind = Initialization::Kind;
  if (!(how.deviation >= 0 && how.deviation < 1e30))
    fail(ErrorCode::bad_attribute, "the deviation of {} must be finite, and not negative",
         Quoted{name});
  const Tensor tensor(DataType::float32, shape);
  uint64_t seed = draw(how.seed.value_or(0), 0);
  for (size_t i = 0; !how.seed && i < name.size(); ++i)
    seed = draw(seed, static_cast<uint8_t>(name[i]));
  const double deviation = deviation_of(how, shape);
  uint64_t position = 0;
  for (float& element : tensor.elements<float>()) {
    element = how.kind == Kind::zeros ? 0
              : how.kind == Kind::ones
                  ? 1
                  : static_cast<float>(deviation * normal(draw(seed, position++)));
  }
  return parameter(name, tensor);
}

std::vector<std::string> GraphBuilder::parameters() const {
  std::vector<std::string> names;
  for (const NamedValue& named : state_->unfrozen()) {
    if (named.is_parameter) names.push_back(named.name);
  }
  return names;
}

}  // namespace fourlane
