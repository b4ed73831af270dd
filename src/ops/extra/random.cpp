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

void infer_dropout(Inference& inference) {
  if (const float ratio = inference.attributes().real("ratio", 0); !(ratio >= 0 && ratio < 1))
    fail(ErrorCode::bad_attribute, "ratio must be at least 0 and less than 1");
  same_rank(inference);
}

// Nodes with one seed drop the same places in a run, so the gradient needs no mask.
void plan_dropout(Planning& p) {
  const Operand& x = p.input(0);
  const double ratio = p.attributes().real("ratio", 0);
  p.step([seed = static_cast<uint64_t>(p.attributes().integer("seed")),
          least_kept = static_cast<uint64_t>(ratio * 0x1p32),
          factor = static_cast<float>(1 / (1 - ratio)), count = x.elements(), in = x.address,
          out = p.output_in_place(0, x.shape).address](const Memory& m) {
    const uint64_t stream = draw(draw(seed, 0), m.run_number);
    m.split(count, 8, [&](size_t first, size_t last, size_t /*thread*/) {
      const float* const from = m.at(in);
      float* const to = m.at(out);
      for (size_t i = first; i < last; ++i) {
        const uint32_t keeps = 0 - static_cast<uint32_t>(draw(stream, i) >> 32 >= least_kept);
        to[i] = std::bit_cast<float>(std::bit_cast<uint32_t>(from[i] * factor) & keeps);
      }
    });
  });
}

constexpr Operator operators[] = {
    // The first does nothing. A trainer's step turns it into the second.
    {"ai.fourlane.Dropout", "T", "T", types::float32, "ratio:f! seed:i!", infer_dropout,
     [](Planning& p) { p.set_output(0, p.input(0)); }},
    {.name = "fourlane.ActiveDropout",
     .inputs = "T",
     .outputs = "T",
     .types = types::float32,
     .attributes = "ratio:f! seed:i!",
     .plan = plan_dropout,
     .is_random = true},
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
