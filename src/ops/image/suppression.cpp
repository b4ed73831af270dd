// NonMaxSuppression: of boxes that overlap, only the one with the best score stays.
#include <algorithm>

#include "ops/common/copy.h"
#include "ops/common/ordering.h"

namespace fourlane {
namespace {

struct Box {
  float low[2], high[2];

  Box(const float* numbers, bool is_centered) {
    for (size_t i = 0; i < 2; ++i) {
      const float a = is_centered ? numbers[i] - numbers[i + 2] / 2 : numbers[i];
      const float b = is_centered ? numbers[i] + numbers[i + 2] / 2 : numbers[i + 2];
      low[i] = std::min(a, b);
      high[i] = std::max(a, b);
    }
  }

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  float intersection_over_union(const Box& other) const {
    const auto common = [&](size_t i) {
      return std::max(0.0f, std::min(high[i], other.high[i]) - std::max(low[i], other.low[i]));
    };
    const float both = common(0) * common(1);
    return both > 0 ? both / (area() + other.area() - both) : 0;
  }
};

struct Suppression {
  size_t batch, classes, boxes, max_per_class;
  bool is_centered;
  // The inputs. `score_threshold` may be null.
  Address corners, scores, iou_threshold, score_threshold;
  // Scratch, with a Ranked for each box.
  Address ranked;
  // The results: a row (image, class, box) for each box that stays, and the number of rows.
  Address selected, count;

  // Leaves the boxes that stay at the front of `items`, and returns how many they are.
  size_t select(const StepContext& context, const float* all_boxes, const float* class_scores,
                Ranked* items) const {
    const float* const threshold = context.at(score_threshold);
    size_t candidates = 0;
    for (uint32_t i = 0; i < boxes; ++i) {
      if (threshold != nullptr && !(class_scores[i] > *threshold)) continue;
      items[candidates++] = {~key_of(Domain::real, {.real = class_scores[i]}), i};
    }
    sort_front(items, candidates, candidates);
    const auto box_of = [&](const Ranked& item) {
      return Box(all_boxes + size_t{4} * item.position, is_centered);
    };
    size_t kept = 0;
    for (size_t i = 0; i < candidates && kept < max_per_class; ++i) {
      const Box box = box_of(items[i]);
      const auto suppresses = [&](const Ranked& better) {
        return box.intersection_over_union(box_of(better)) > *context.at(iou_threshold);
      };
      if (std::none_of(items, items + kept, suppresses)) items[kept++] = items[i];
    }
    return kept;
  }

  Fault operator()(const StepContext& context) const {
    if (!(*context.at(iou_threshold) >= 0 && *context.at(iou_threshold) <= 1))
      return {ErrorCode::bad_input, "iou_threshold must be from 0 to 1"};
    auto* const items = context.at<Ranked>(ranked);
    auto* out = context.at<uint64_t>(selected);
    uint32_t total = 0;
    for (size_t i = 0; i < batch * classes && max_per_class > 0; ++i) {
      const size_t kept = select(context, context.at(corners) + i / classes * boxes * 4,
                                 context.at(scores) + i * boxes, items);
      for (size_t k = 0; k < kept; ++k, ++total) {
        *out++ = i / classes;
        *out++ = i % classes;
        *out++ = items[k].position;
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
  const Address ranked = ranked_scratch(p, scores[2]);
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
                     .ranked = ranked,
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
