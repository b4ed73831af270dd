// NonMaxSuppression: of boxes that overlap, only the one with the best score stays.
#include "kernels/portable/image/suppression.h"

#include <algorithm>

#include "ops/common/copy.h"
#include "ops/common/wide.h"

namespace fourlane {
namespace {

using kernels::portable::Suppressor;

struct Suppression {
  size_t batch, classes, boxes, max_per_class;
  bool is_centered;
  // The inputs. `score_threshold` may be null.
  Address corners, scores, iou_threshold, score_threshold;
  // Scratch: for the Suppressor, and for the positions that one class selects.
  Address scratch, positions;
  // The results: a row (image, class, box) for each box that stays, and the number of rows.
  Address selected, count;

  Fault operator()(const StepContext& context) const {
    if (!(*context.at(iou_threshold) >= 0 && *context.at(iou_threshold) <= 1))
      return {ErrorCode::bad_input, "iou_threshold must be from 0 to 1"};
    auto* const kept = context.at<uint32_t>(positions);
    auto* out = context.at<uint64_t>(selected);
    uint32_t total = 0;
    for (size_t image = 0; image < batch && max_per_class > 0; ++image) {
      Suppressor suppressor(context.at(corners) + image * boxes * 4, boxes, is_centered,
                            *context.at(iou_threshold), context.at<std::byte>(scratch));
      for (size_t i = 0; i < classes; ++i) {
        const size_t found = suppressor.select(context.at(scores) + (image * classes + i) * boxes,
                                               context.at(score_threshold), max_per_class, kept);
        for (size_t k = 0; k < found; ++k, ++total) {
          *out++ = image;
          *out++ = i;
          *out++ = kept[k];
        }
      }
    }
    *context.at<uint32_t>(count) = total;
    return {};
  }
};

void plan_suppression(Planning& p) {
  enum Input : uint8_t { boxes, box_scores, max_output_boxes, iou_threshold, score_threshold };
  const int64_t asked = scalar_integer(p, max_output_boxes, "max_output_boxes_per_class");
  check_input_rank(p, box_scores, "the scores", 3);
  // [batch, classes, boxes]
  const Shape& scores = p.input(box_scores).shape;
  check_input_shape(p, boxes, "the boxes", {scores[0], scores[2], 4});
  check_scalar(p, iou_threshold, "iou_threshold");
  check_scalar(p, score_threshold, "score_threshold");
  const auto max_per_class =
      static_cast<size_t>(std::clamp(asked, int64_t{0}, static_cast<int64_t>(scores[2])));
  const Operand selected = p.scratch(DataType::int64, {scores[0], scores[1], max_per_class, 3});
  const Operand counted = p.scratch(DataType::uint32, {});
  const auto words = static_cast<int64_t>(Suppressor::scratch_words(scores[2]));
  const Operand scratch = p.scratch(DataType::uint64, {checked_size(words)});
  const Operand positions = p.scratch(DataType::uint32, {max_per_class});
  const Address max_overlap =
      (p.input(iou_threshold) ? p.input(iou_threshold) : zero(DataType::float32)).address;
  p.step(Suppression{.batch = scores[0],
                     .classes = scores[1],
                     .boxes = scores[2],
                     .max_per_class = max_per_class,
                     .is_centered = p.attributes().integer("center_point_box") != 0,
                     .corners = p.input(boxes).address,
                     .scores = p.input(box_scores).address,
                     .iou_threshold = max_overlap,
                     .score_threshold = p.input(score_threshold).address,
                     .scratch = scratch.address,
                     .positions = positions.address,
                     .selected = selected.address,
                     .count = counted.address});
  const size_t count = *reinterpret_cast<const uint32_t*>(p.observe(counted));
  p.set_output(0, selected.view({count, 3}));
}

constexpr Operator operators[] = {
    {.name = "NonMaxSuppression",
     .inputs =
         "boxes:T scores:T max_output_boxes_per_class:index? iou_threshold:T? score_threshold:T?",
     .outputs = "selected_indices:int64",
     .types = types::float32,
     .attributes = "center_point_box:int",
     .infer = fixed_rank<2>,
     .plan = plan_suppression},
};

}  // namespace

FOURLANE_FAMILY(suppression_operators, operators)

}  // namespace fourlane
