// Operators that give as many results as the data holds. Each counts them first.
#include <algorithm>
#include <cstring>

#include "ops/common/copy.h"
#include "ops/common/ordering.h"

namespace fourlane {
namespace {

size_t observed_count(Planning& p, const Operand& count) {
  return *reinterpret_cast<const uint32_t*>(p.observe(count));
}

void plan_non_zero(Planning& p) {
  const Operand flags = converted(p, p.input(0), DataType::boolean);
  const Operand counted = p.scratch(DataType::uint32, {});
  p.step([in = flags.address, size = flags.elements(),
          out = counted.address](const StepContext& context) {
    *context.at<uint32_t>(out) = static_cast<uint32_t>(
        std::count(context.at<uint8_t>(in), context.at<uint8_t>(in) + size, 1));
  });
  const size_t count = observed_count(p, counted);
  p.step([count, shape = flags.shape, in = flags.address,
          out = p.output(0, {flags.rank(), count}).address](const StepContext& context) {
    for (size_t i = 0, found = 0; found < count; ++i) {
      if (context.at<uint8_t>(in)[i] == 0) continue;
      for (size_t axis = shape.rank(), rest = i; axis-- > 0; rest /= shape[axis]) {
        context.at<uint64_t>(out)[axis * count + found] = rest % shape[axis];
      }
      ++found;
    }
  });
}

// The slices of a tensor along an axis, in groups of equal ones.
struct Groups {
  DataType type;
  size_t length, width;
  bool is_sorted;
  Address rows, ranked, order;
  // The first two have an entry for each group, and the third the group of each slice.
  Address firsts, sizes, group_of;
  Address count;

  // Leaves each slice's group as the key beside its position, sorted. Each element in turn splits
  // the groups so far, which orders them as words are ordered.
  void sort_slices(const StepContext& context) const {
    auto* const items = context.at<Ranked>(ranked);
    auto* const column = context.at<Ranked>(order);
    for (uint32_t i = 0; i < length; ++i) items[i] = {0, i};
    for (size_t k = 0; k < width && length > 1; ++k) {
      rank_line(type, context.at<std::byte>(rows) + k * size_of(type), width, length, false,
                column);
      for (size_t begin = 0, end = 0, next_group = 0; begin < length; begin = end) {
        const uint64_t group = items[begin].key;
        for (; end < length && items[end].key == group; ++end)
          items[end].key = column[items[end].position].key;
        sort_front(items + begin, end - begin, end - begin);
        for (size_t i = begin; i < end; ++i) {
          const bool ends_group = i + 1 == end || items[i].key != items[i + 1].key;
          items[i].key = next_group;
          if (ends_group) ++next_group;
        }
      }
    }
  }

  void operator()(const StepContext& context) const {
    sort_slices(context);
    const auto* const items = context.at<Ranked>(ranked);
    auto* const starts = context.at<Ranked>(order);
    uint32_t groups = 0;
    for (uint32_t i = 0; i < length; ++i) {
      if (items[i].key == groups) starts[groups++] = {is_sorted ? i : items[i].position, i};
    }
    sort_front(starts, groups, groups);
    for (uint32_t group = 0; group < groups; ++group) {
      const size_t begin = starts[group].position;
      size_t end = begin;
      for (; end < length && items[end].key == items[begin].key; ++end)
        context.at<int64_t>(group_of)[items[end].position] = group;
      context.at<uint32_t>(firsts)[group] = items[begin].position;
      context.at<uint64_t>(sizes)[group] = end - begin;
    }
    *context.at<uint32_t>(count) = groups;
  }
};

void infer_unique(Inference& inference) {
  for (size_t i = 0; i < 4; ++i) inference.set_rank(1, i);
  if (inference.attributes().find("axis") != nullptr) inference.set_rank(inference.input(0).rank);
}

void plan_unique(Planning& p) {
  const bool is_flat = p.attributes().find("axis") == nullptr;
  const Operand x = is_flat ? p.input(0).view({p.input(0).elements()}) : p.input(0);
  const size_t axis = p.axis(p.attributes().integer("axis"), x.rank());
  const size_t length = x.shape[axis];
  const Operand firsts = p.scratch(DataType::uint32, {length});
  const Operand sizes = p.scratch(DataType::int64, {length});
  const Operand group_of = p.scratch(DataType::int64, {length});
  const Operand counted = p.scratch(DataType::uint32, {});
  p.step(Groups{x.type, length, without_axis(x.shape, axis).elements(),
                p.attributes().integer("sorted", 1) != 0, moved_axis(p, x, axis, 0).address,
                ranked_scratch(p, length), ranked_scratch(p, length), firsts.address, sizes.address,
                group_of.address, counted.address});
  const size_t count = observed_count(p, counted);
  p.set_output(0, gathered(p, x, axis, firsts.address, count));
  p.set_output(1, converted(p, firsts.view({count}), DataType::int64));
  p.set_output(2, group_of);
  p.set_output(3, sizes.view({count}));
}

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

  // Their intersection over their union.
  float overlap(const Box& other) const {
    const auto common = [&](size_t i) {
      return std::max(0.0f, std::min(high[i], other.high[i]) - std::max(low[i], other.low[i]));
    };
    const float both = common(0) * common(1);
    return both > 0 ? both / (area() + other.area() - both) : 0;
  }
};

struct Suppression {
  size_t batch, classes, boxes, most;
  bool is_centered;
  Address corners, scores, most_overlap, least_score, ranked, selected, count;

  // Leaves the boxes that stay at the front of `items`, and returns how many they are.
  size_t select(const StepContext& context, const float* all_boxes, const float* class_scores,
                Ranked* items) const {
    const float* const threshold = context.at(least_score);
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
    for (size_t i = 0; i < candidates && kept < most; ++i) {
      const Box box = box_of(items[i]);
      const auto hides = [&](const Ranked& better) {
        return box.overlap(box_of(better)) > *context.at(most_overlap);
      };
      if (std::none_of(items, items + kept, hides)) items[kept++] = items[i];
    }
    return kept;
  }

  Fault operator()(const StepContext& context) const {
    if (!(*context.at(most_overlap) >= 0 && *context.at(most_overlap) <= 1))
      return {ErrorCode::bad_input, "iou_threshold must be from 0 to 1"};
    auto* const items = context.at<Ranked>(ranked);
    auto* out = context.at<uint64_t>(selected);
    uint32_t total = 0;
    for (size_t i = 0; i < batch * classes && most > 0; ++i) {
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
  const int64_t asked = scalar_integer(p, 2, "max_output_boxes_per_class");
  check_input_rank(p, 1, "the scores", 3);
  const Shape& scores = p.input(1).shape;
  check_input_shape(p, 0, "the boxes", {scores[0], scores[2], 4});
  check_scalar(p, 3, "iou_threshold");
  check_scalar(p, 4, "score_threshold");
  const auto most =
      static_cast<size_t>(std::clamp(asked, int64_t{0}, static_cast<int64_t>(scores[2])));
  const Operand selected = p.scratch(DataType::int64, {scores[0], scores[1], most, 3});
  const Operand counted = p.scratch(DataType::uint32, {});
  p.step(Suppression{
      scores[0], scores[1], scores[2], most, p.attributes().integer("center_point_box") != 0,
      p.input(0).address, p.input(1).address,
      (p.input(3) ? p.input(3) : zero(DataType::float32)).address, p.input(4).address,
      ranked_scratch(p, scores[2]), selected.address, counted.address});
  p.set_output(0, selected.view({observed_count(p, counted), 3}));
}

constexpr Operator operators[] = {
    {.name = "NonZero",
     .inputs = "x:T",
     .outputs = "indices:int64",
     .types = types::all,
     .infer = fixed_rank<2>,
     .plan = plan_non_zero},
    {.name = "Unique",
     .inputs = "x:T",
     .outputs = "y:T? indices:int64? inverse_indices:int64? counts:int64?",
     .types = types::numbers | types::boolean,
     .attributes = "axis:int sorted:int",
     .infer = infer_unique,
     .plan = plan_unique},
    {.name = "NonMaxSuppression",
     .inputs = "boxes:T scores:T most_per_class:index? iou_threshold:T? score_threshold:T?",
     .outputs = "selected:int64",
     .types = types::float32,
     .attributes = "center_point_box:int",
     .infer = fixed_rank<2>,
     .plan = plan_suppression},
};

}  // namespace

std::span<const Operator> selection_operators() { return operators; }

}  // namespace fourlane
