// Random operators. What they draw depends on the seed and on the number of the run.
#include <algorithm>
#include <bit>

#include "base/entropy.h"
#include "base/noise.h"
#include "kernels/portable/normal.h"
#include "ops/common/wide.h"
#include "ops/elementwise/elementwise.h"

namespace fourlane {
namespace {

void infer_random(Inference& inference) {
  inference.set_type(data_type_from_onnx(inference.attributes().integer("to")));
  inference.set_rank(inference.constant_length(0));
}

uint64_t seed_of(const Attributes& attributes) {
  const Attribute* given = attributes.find("seed");
  return given != nullptr ? std::bit_cast<uint32_t>(given->reals[0]) : fresh_seed();
}

constexpr size_t noise_run = 512;

// Writes up to `noise_run` numbers, from position `first` of a stream on. Normal ones are
// those of normal(), but for rounding.
template <class Real>
void write_noise(uint64_t stream, bool is_normal, size_t first, size_t count, Real* to) {
  if (!is_normal) {
    for (size_t i = 0; i < count; ++i) to[i] = uniform<Real>(draw(stream, first + i));
    return;
  }
  using Bits = kernels::portable::BitsOf<Real>;
  constexpr int unused_bits = 64 - 8 * sizeof(Bits);
  Bits radii[noise_run];
  Bits angles[noise_run];
  Real values[noise_run];
  const size_t padded = (count + 3) / 4 * 4;
  if (padded == 0) return;  // Without this, GCC 12 warns that the arrays may be unset.
  for (size_t i = 0; i < padded; ++i) {
    const uint64_t bits = draw(stream, first + i);
    radii[i] = static_cast<Bits>(bits >> unused_bits);
    angles[i] = static_cast<Bits>(draw(bits, 0) >> unused_bits);
  }
  kernels::portable::box_muller(radii, angles, padded, values);
  std::copy_n(values, count, to);
}

void plan_random(Planning& p) {
  const uint64_t seed = seed_of(p.attributes());
  const Operand y = p.output(0, shape_in(p, 0));
  const bool is_normal = p.attributes().integer("normal") != 0;
  const DataType type = y.type;
  const size_t count = y.elements();
  const Address out = y.address;
  p.step([=](const StepContext& context) {
    const uint64_t stream = draw(seed, context.run_number);
    for (size_t first = 0; first < count; first += noise_run) {
      by_real(type, [&]<class Real>(Real) {
        write_noise(stream, is_normal, first, std::min(noise_run, count - first),
                    context.at<Real>(out) + first);
      });
    }
  });
}

void infer_multinomial(Inference& inference) {
  const DataType type = data_type_from_onnx(inference.attributes().integer("dtype", 6));
  check_type(type, types::numbers);
  inference.set_type(type);
  inference.set_rank(2);
}

// exp(x - the largest of its row), for rows of logits.
Operand class_weights(Planning& p, const Operand& logits) {
  const Operand weights = p.scratch(DataType::float32, logits.shape);
  const DataType type = logits.type;
  const size_t rows = logits.shape[0];
  const size_t classes = logits.shape[1];
  const Address in = logits.address;
  const Address out = weights.address;
  p.step([=](const StepContext& context) {
    by_real(type, [&]<class Real>(Real) {
      for (size_t row = 0; row < rows; ++row) {
        const Real* const from = context.at<Real>(in) + row * classes;
        float* const to = context.at(out) + row * classes;
        Real largest = from[0];
        for (size_t i = 1; i < classes; ++i) largest = std::max(largest, from[i]);
        for (size_t i = 0; i < classes; ++i) to[i] = static_cast<float>(from[i] - largest);
      }
    });
  });
  emit_unary(p, kernels::Unary::exp, weights, weights);
  return weights;
}

// The first of the ascending `sums` that is above `share`, or 0 if that is NaN. No branch depends
// on the data.
size_t first_above(const double* sums, size_t count, double share) {
  size_t first = 0;
  for (; count > 1; count -= count / 2)
    first += count / 2 & (0 - static_cast<size_t>(sums[first + count / 2 - 1] <= share));
  return first;
}

// The class is the first whose cumulative weight is above a uniform share of the total.
void plan_multinomial(Planning& p) {
  check_input_rank(p, 0, "the input", 2);
  const size_t rows = p.input(0).shape[0];
  const size_t classes = p.input(0).shape[1];
  const size_t samples = checked_size(p.attributes().integer("sample_size", 1));
  if (classes == 0) fail(ErrorCode::bad_shape, "there must be at least one class");
  const uint64_t seed = seed_of(p.attributes());
  const Address weights = class_weights(p, p.input(0)).address;
  const Address cumulative = p.scratch(DataType::float64, {classes}).address;
  const Operand y = p.scratch(DataType::int32, {rows, samples});
  const Address out = y.address;
  p.step([=](const StepContext& context) {
    const uint64_t stream = draw(seed, context.run_number);
    auto* const sums = context.at<double>(cumulative);
    for (size_t row = 0; row < rows; ++row) {
      const float* const from = context.at(weights) + row * classes;
      double total = 0;
      for (size_t i = 0; i < classes; ++i) sums[i] = total += from[i];
      for (size_t i = row * samples; i < (row + 1) * samples; ++i) {
        const double share = uniform<double>(draw(stream, i)) * total;
        context.at<int32_t>(out)[i] = static_cast<int32_t>(first_above(sums, classes, share));
      }
    }
  });
  p.set_output(0, converted(p, y, p.output_type()));
}

constexpr const char* ratio_rule = "ratio must be at least 0 and less than 1";

bool is_ratio(double value) { return value >= 0 && value < 1; }

void infer_dropout(Inference& inference) {
  if (!is_ratio(inference.attributes().real("ratio", 0)))
    fail(ErrorCode::bad_attribute, ratio_rule);
  same_rank(inference);
}

// ONNX's Dropout takes its ratio as an input, which only a run can check.
void plan_ratio(Planning& p) {
  const bool is_float32 = p.input(0).type == DataType::float32;
  const Address in = p.input(0).address;
  p.step([=](const StepContext& context) {
    const double ratio = is_float32 ? *context.at(in) : *context.at<double>(in);
    return is_ratio(ratio) ? Fault{} : Fault{ErrorCode::bad_attribute, ratio_rule};
  });
  p.set_output(0, p.input(0));
}

// Nodes with one seed drop the same elements in a run, so the gradient needs no mask.
void plan_dropout(Planning& p) {
  const Operand& x = p.input(0);
  const double ratio = p.attributes().real("ratio", 0);
  const auto seed = static_cast<uint64_t>(p.attributes().integer("seed"));
  // An element stays if its 32 random bits reach this.
  const auto least_kept = static_cast<uint64_t>(ratio * 0x1p32);
  const auto factor = static_cast<float>(1 / (1 - ratio));
  const size_t count = x.elements();
  const Address in = x.address;
  const Address out = p.output_in_place(0, x.shape).address;
  p.step([=](const StepContext& context) {
    const uint64_t stream = draw(draw(seed, 0), context.run_number);
    context.split(count, 8, [&](size_t first, size_t last, size_t /*thread*/) {
      const float* const from = context.at(in);
      float* const to = context.at(out);
      for (size_t i = first; i < last; ++i) {
        // All ones or all zeros, so that no branch depends on a random number.
        const uint32_t keep_mask = 0 - static_cast<uint32_t>(draw(stream, i) >> 32 >= least_kept);
        to[i] = std::bit_cast<float>(std::bit_cast<uint32_t>(from[i] * factor) & keep_mask);
      }
    });
  });
}

constexpr Operator operators[] = {
    // Dropout passes its input on. A trainer replaces it with ActiveDropout.
    {.name = "ai.fourlane.Dropout",
     .inputs = "x:T",
     .outputs = "y:T",
     .types = types::float32,
     .attributes = "ratio:float! seed:int!",
     .infer = infer_dropout,
     .plan = [](Planning& p) { p.set_output(0, p.input(0)); },
     .traits = Trait::only_for_training},
    {.name = "fourlane.ActiveDropout",
     .inputs = "x:T",
     .outputs = "y:T",
     .types = types::float32,
     .attributes = "ratio:float! seed:int!",
     .plan = plan_dropout,
     .traits = Trait::random},
    {.name = "fourlane.DropoutRatio",
     .engine = Engine::lite,
     .inputs = "ratio:T",
     .outputs = "y:T",
     .types = types::reals,
     .infer = same_rank,
     .plan = plan_ratio,
     .traits = Trait::only_checks},
    {.name = "fourlane.Random",
     .engine = Engine::lite,
     .inputs = "shape:int64",
     .outputs = "y:inferred",
     .types = types::reals,
     .attributes = "normal:int seed:float to:int!",
     .infer = infer_random,
     .plan = plan_random,
     .traits = Trait::random},
    {.name = "Multinomial",
     .inputs = "logits:T",
     .outputs = "y:inferred",
     .types = types::reals,
     .attributes = "dtype:int sample_size:int seed:float",
     .infer = infer_multinomial,
     .plan = plan_multinomial,
     .traits = Trait::random},
};

}  // namespace

FOURLANE_FAMILY(random_operators, operators)

}  // namespace fourlane
