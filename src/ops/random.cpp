// Noise that is a function of the seed, the run and the position alone, so it needs no state.
#include <bit>
#include <cmath>
#include <numbers>

#include "base/entropy.h"
#include "ops/wide.h"

namespace fourlane {
namespace {

// The SplitMix64 generator's output at position `i` from `seed`.
uint64_t draw(uint64_t seed, uint64_t i) {
  uint64_t bits = seed + (i + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

// From 0 up to 1. It has only the digits that `type` holds, so it cannot round to 1.
double uniform(uint64_t bits, DataType type) {
  if (type == DataType::float32) return static_cast<double>(bits >> 40) * 0x1p-24;
  return static_cast<double>(bits >> 11) * 0x1p-53;
}

// By the Box-Muller transform.
double normal(uint64_t bits) {
  const double radius = std::sqrt(-2 * std::log(1 - uniform(bits, DataType::float64)));
  return radius * std::cos(2 * std::numbers::pi * uniform(draw(bits, 0), DataType::float64));
}

void infer_random(Inference& inference) {
  inference.set_type(data_type_from_onnx(inference.attributes().integer("to")));
  inference.set_rank(inference.constant_length(0));
}

void plan_random(Planning& p) {
  const Attribute* given = p.attributes().find("seed");
  const uint64_t seed = given != nullptr ? std::bit_cast<uint32_t>(given->reals[0]) : fresh_seed();
  const Operand y = p.output(0, shape_in(p, 0));
  p.step([seed, is_normal = p.attributes().integer("normal") != 0, type = y.type,
          count = y.elements(), out = y.address](const Memory& m) {
    const uint64_t stream = draw(seed, m.run_number);
    by_real(type, [&]<class Real>(Real) {
      for (size_t i = 0; i < count; ++i) {
        const uint64_t bits = draw(stream, i);
        m.at<Real>(out)[i] = static_cast<Real>(is_normal ? normal(bits) : uniform(bits, type));
      }
    });
  });
}

constexpr Operator operators[] = {
    {.name = "fourlane.Random",
     .inputs = "L",
     .outputs = "O",
     .types = types::reals,
     .attributes = "normal:i seed:f to:i!",
     .infer = infer_random,
     .plan = plan_random,
     .is_random = true},
};

}  // namespace

std::span<const Operator> random_operators() { return operators; }

}  // namespace fourlane
