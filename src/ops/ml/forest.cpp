// The one operator that all tree ensembles become: see onnx/lower/ml/forest_builder.h.
#include "kernels/portable/ml/forest.h"

#include <algorithm>

#include "plan/planning.h"

namespace fourlane {
namespace {

using kernels::portable::Forest;
using kernels::portable::forest_lanes;

enum Input : uint8_t { rows_input, nodes_input, tested_input, votes_input };

// Each tree takes a block of rows in turn. Small trees want a block that stays in the nearest
// cache, and large ones as many rows as possible for each time that they come from memory.
size_t groups_per_block(size_t tree_bytes, size_t group_bytes) {
  const size_t block_bytes = std::clamp<size_t>(tree_bytes, 2 << 10, 32 << 10) * 8;
  return std::max<size_t>(block_bytes / group_bytes, 4);
}

void plan_forest(Planning& p) {
  const Operand& x = p.input(rows_input);
  const Attributes& attributes = p.attributes();
  const size_t rows = x.shape[0];
  const size_t features = x.shape[1];
  const Forest forest{
      .nodes = p.contents(nodes_input),
      .trees = static_cast<size_t>(attributes.integer("trees")),
      .votes = p.input(votes_input) ? p.contents(votes_input) : nullptr,
      .tested = reinterpret_cast<const int64_t*>(p.contents(tested_input)),
      .tested_count = p.input(tested_input).elements(),
      .targets = static_cast<size_t>(attributes.integer("targets")),
      .aggregate = static_cast<kernels::portable::Aggregate>(attributes.integer("aggregate"))};
  for (size_t i = 0; i < forest.tested_count; ++i) {
    if (const size_t feature = static_cast<size_t>(forest.tested[i]) / 2; feature >= features) {
      fail(ErrorCode::bad_shape, "the trees test feature {}, but a row has only {} features",
           feature, features);
    }
  }
  const Address from = x.address;
  const Address to = p.output(0, {rows, forest.targets}).address;
  const size_t width = size_of(x.type);
  const size_t groups = (rows + forest_lanes - 1) / forest_lanes;
  const size_t block_rows =
      forest_lanes *
      std::min(groups, groups_per_block(p.input(nodes_input).bytes() / (forest.trees + 1),
                                        forest.scratch_per_row() * forest_lanes * width));
  const Address scratch =
      p.scratch(x.type, {p.threads(), block_rows, forest.scratch_per_row()}).address;
  const uint64_t cost = uint64_t{forest.trees} * forest_lanes * 32;
  p.step([=](const StepContext& context) {
    context.split(groups, cost, [&](size_t first, size_t last, size_t thread) {
      std::byte* const own =
          context.at<std::byte>(scratch) + thread * block_rows * forest.scratch_per_row() * width;
      const size_t end = std::min(rows, last * forest_lanes);
      for (size_t row = first * forest_lanes; row < end; row += block_rows) {
        const size_t count = std::min(block_rows, end - row);
        const Address in = from + row * features * width;
        const Address out = to + row * forest.targets * width;
        if (width == sizeof(float)) {
          score_rows(forest, context.at<float>(in), count, features, own, context.at<float>(out));
        } else {
          score_rows(forest, context.at<double>(in), count, features, own, context.at<double>(out));
        }
      }
    });
  });
}

constexpr Operator operators[] = {
    {.name = "fourlane.Forest",
     .inputs = "rows:T nodes:any tested:int64 votes:any?",
     .outputs = "scores:T",
     .types = types::reals,
     .attributes = "aggregate:int targets:int trees:int",
     .infer = fixed_rank<2>,
     .plan = plan_forest},
};

}  // namespace

FOURLANE_FAMILY(forest_operators, operators)

}  // namespace fourlane
