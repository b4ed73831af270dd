// The parts of support vector machines that no other operator computes. onnx/lower/ml/linear.cpp
// makes these nodes, and has checked the sizes of their constants.
#include "kernels/portable/ml/svm.h"

#include "plan/planning.h"

namespace fourlane {
namespace {

namespace portable = kernels::portable;

void plan_distances(Planning& p) {
  const size_t rows = p.input(0).shape[0];
  const size_t blocks = p.input(1).shape[0];
  const size_t features = p.input(1).shape[1];
  check_input_shape(p, 0, "the input", {rows, features});
  const size_t points = blocks * portable::points_per_block;
  const Address x = p.input(0).address;
  const Address vectors = p.input(1).address;
  const Address y = p.output(0, {rows, points}).address;
  p.step([=](const StepContext& context) {
    context.split(rows, points * features, [&](size_t first, size_t last, size_t /*thread*/) {
      for (size_t row = first; row < last; ++row) {
        portable::squared_distances(context.at(x) + row * features, features, context.at(vectors),
                                    blocks, context.at(y) + row * points);
      }
    });
  });
}

void infer_decisions(Inference& inference) {
  inference.set_rank(2, 0);
  inference.set_rank(1, 1);
}

// A row of the kernel's values may have more of them than there are support vectors.
void plan_decisions(Planning& p) {
  enum Input : uint8_t { kernel_values, starts, coefficients, intercepts };
  const size_t rows = p.input(kernel_values).shape[0];
  const size_t stride = p.input(kernel_values).shape[1];
  const size_t pairs = p.input(intercepts).elements();
  const portable::PairMachines machines{
      .classes = p.input(starts).elements() - 1,
      .starts = reinterpret_cast<const uint32_t*>(p.contents(starts)),
      .coefficients = reinterpret_cast<const float*>(p.contents(coefficients)),
      .intercepts = reinterpret_cast<const float*>(p.contents(intercepts))};
  const Address values = p.input(kernel_values).address;
  const Address decisions = p.output(0, {rows, pairs}).address;
  const Address winners = p.output(1, {rows}).address;
  const Address wins = p.scratch(DataType::uint32, {p.threads(), machines.classes}).address;
  const size_t cost = p.input(coefficients).elements();
  p.step([=](const StepContext& context) {
    context.split(rows, cost, [&](size_t first, size_t last, size_t thread) {
      for (size_t row = first; row < last; ++row) {
        context.at<int32_t>(winners)[row] = static_cast<int32_t>(portable::decide_pairs(
            machines, context.at(values) + row * stride, context.at(decisions) + row * pairs,
            context.at<uint32_t>(wins) + thread * machines.classes));
      }
    });
  });
}

void plan_coupling(Planning& p) {
  const size_t rows = p.input(0).shape[0];
  const size_t pairs = p.input(0).shape[1];
  const auto classes = static_cast<size_t>(p.attributes().integer("classes"));
  const Address x = p.input(0).address;
  const Address y = p.output(0, {rows, classes}).address;
  const Address scratch = p.scratch(DataType::float64, {p.threads(), classes, classes + 2}).address;
  p.step([=](const StepContext& context) {
    context.split(rows, uint64_t{pairs} * 64, [&](size_t first, size_t last, size_t thread) {
      for (size_t row = first; row < last; ++row) {
        portable::couple_pairs(context.at(x) + row * pairs, classes,
                               context.at<double>(scratch) + thread * classes * (classes + 2),
                               context.at(y) + row * classes);
      }
    });
  });
}

constexpr Operator operators[] = {
    {.name = "fourlane.SquaredDistances",
     .inputs = "rows:T blocks_of_points:T",
     .outputs = "distances:T",
     .types = types::float32,
     .infer = fixed_rank<2>,
     .plan = plan_distances},
    {.name = "fourlane.DecidePairs",
     .inputs = "kernel_values:T starts:int32 coefficients:T intercepts:T",
     .outputs = "decisions:T winners:int32",
     .types = types::float32,
     .infer = infer_decisions,
     .plan = plan_decisions},
    {.name = "fourlane.CouplePairs",
     .inputs = "pair_probabilities:T",
     .outputs = "probabilities:T",
     .types = types::float32,
     .attributes = "classes:int",
     .infer = fixed_rank<2>,
     .plan = plan_coupling},
};

}  // namespace

FOURLANE_FAMILY(svm_operators, operators)

}  // namespace fourlane
