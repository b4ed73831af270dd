// Random operators. What they draw depends on the seed and on the number of the run.
#include <bit>

#include "base/entropy.h"
#include "base/noise.h"
#include "ops/common/wide.h"

namespace fourlane {
namespace {

void infer_random(Inference& inference) {
  inference.set_type(data_type_from_onnx(inference.attributes().integer("to")));
  inference.set_rank(inference.constant_length(0));
}

void plan_random(Planning& p) {
  const Attribute* given = p.attributes().find("seed");
  const uint64_t seed = given != nullptr ? std::bit_cast<uint32_t>(given->reals[0]) : fresh_seed();
  const Operand y = p.output(0, shape_in(p, 0));
  const bool is_normal = p.attributes().integer("normal") != 0;
  const DataType type = y.type;
  const size_t count = y.elements();
  const Address out = y.address;
  p.step([=](const StepContext& context) {
    const uint64_t stream = draw(seed, context.run_number);
    by_real(type, [&]<class Real>(Real) {
      for (size_t i = 0; i < count; ++i) {
        const uint64_t bits = draw(stream, i);
        context.at<Real>(out)[i] =
            static_cast<Real>(is_normal ? normal(bits) : uniform(bits, type));
      }
    });
  });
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
};

}  // namespace

FOURLANE_FAMILY(random_operators, operators)

}  // namespace fourlane
