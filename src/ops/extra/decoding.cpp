// What onnxruntime does around a decoder: it blocks repeats, and aligns tokens in time.
#include <algorithm>
#include <limits>

#include "ops/common/copy.h"

namespace fourlane {
namespace {

// Gives a score of minus infinity to each token that would complete an n-gram of its row again.
void plan_repeat_block(Planning& p) {
  check_input_rank(p, 0, "input_ids", 2);
  check_input_rank(p, 1, "scores", 2);
  const size_t rows = p.input(0).shape[0];
  const size_t length = p.input(0).shape[1];
  const size_t vocabulary = p.input(1).shape[1];
  check_input_shape(p, 1, "scores", {rows, vocabulary});
  const size_t context_length = positive_attribute(p, "ngram_size") - 1;
  const Operand y = expanded(p, p.input(1), p.input(1).shape);
  const Address ids = p.input(0).address;
  const Address scores = y.address;
  p.step([=](const StepContext& context) -> Fault {
    for (size_t row = 0; row < rows; ++row) {
      const int64_t* const tokens = context.at<int64_t>(ids) + row * length;
      for (size_t i = context_length; i < length; ++i) {
        if (!std::equal(tokens + i - context_length, tokens + i, tokens + length - context_length))
          continue;
        if (static_cast<uint64_t>(tokens[i]) >= vocabulary) {
          return {ErrorCode::bad_index, "token {} is not among the {} that have a score", tokens[i],
                  static_cast<int64_t>(vocabulary)};
        }
        context.at(scores)[row * vocabulary + tokens[i]] = -std::numeric_limits<float>::infinity();
      }
    }
    return {};
  });
  p.set_output(0, y);
}

// The neighbour that the cheapest path to a cell comes from.
enum class Move : uint8_t { diagonal, down, right };

// `totals` holds the cheapest sums for the row above, and then those for this one. A tie goes to
// the right, as in Whisper's own code.
[[gnu::noinline]] void warp_row(const float* costs, size_t columns, float corner, float* totals,
                                Move* moves) {
  float left = std::numeric_limits<float>::infinity();
  for (size_t column = 0; column < columns; ++column) {
    const float above = totals[column];
    moves[column] = Move::right;
    if (corner < above && corner < left) {
      moves[column] = Move::diagonal;
      left = corner;
    } else if (above < corner && above < left) {
      moves[column] = Move::down;
      left = above;
    }
    totals[column] = left += costs[column];
    corner = above;
  }
}

// Gives the rows and the columns of the cheapest path from the first cell to the last.
void plan_time_warping(Planning& p) {
  const Operand& x = p.input(0);
  const size_t rows = x.shape[p.axis(-2, x.rank())];
  const size_t columns = x.shape.back();
  if (x.elements() != rows * columns) fail(ErrorCode::bad_shape, "the costs must be one matrix");
  // The path is found from its end, and so fills each line of this from the back.
  const size_t room = rows + columns;
  const Operand path = p.scratch(DataType::int32, {2, room});
  const Operand unused = p.scratch(DataType::uint32, {});
  const Address costs = x.address;
  const Address totals = p.scratch(DataType::float32, {columns}).address;
  const Address moves = p.scratch(DataType::uint8, x.shape).address;
  p.step([=, lines = path.address, start = unused.address](const StepContext& context) {
    constexpr float infinity = std::numeric_limits<float>::infinity();
    std::fill_n(context.at(totals), columns, infinity);
    for (size_t row = 0; row < rows; ++row) {
      warp_row(context.at(costs) + row * columns, columns, row == 0 ? 0 : infinity,
               context.at(totals), context.at<Move>(moves) + row * columns);
    }
    uint32_t at = room;
    // Before the first row or column, the counter wraps around.
    for (uint32_t row = rows - 1, column = columns - 1; row < rows && column < columns;) {
      context.at<uint32_t>(lines)[--at] = row;
      context.at<uint32_t>(lines)[room + at] = column;
      const Move move = context.at<Move>(moves)[row * columns + column];
      row -= move != Move::right;
      column -= move != Move::down;
    }
    *context.at<uint32_t>(start) = at;
  });
  const size_t first = *reinterpret_cast<const uint32_t*>(p.observe(unused));
  p.set_output(0, sliced(p, path, 1, first, room - first));
}

constexpr Operator operators[] = {
    {.name = "com.microsoft.DynamicTimeWarping",
     .inputs = "costs:T",
     .outputs = "path:int32",
     .types = types::float32,
     .infer = fixed_rank<2>,
     .plan = plan_time_warping},
    {.name = "com.microsoft.NGramRepeatBlock",
     .inputs = "ids:int64 scores:T",
     .outputs = "y:T",
     .types = types::float32,
     .attributes = "ngram_size:int!",
     .infer = fixed_rank<2>,
     .plan = plan_repeat_block},
};

}  // namespace

FOURLANE_FAMILY(decoding_operators, operators)

}  // namespace fourlane
