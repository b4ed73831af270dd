// Unique, whose output sizes depend on the data. A step counts the results, and the rest is planned
// for that count.
#include "ops/common/copy.h"
#include "ops/common/ordering.h"

namespace fourlane {
namespace {

// Sorts the slices of a tensor along an axis into groups of equal ones.
struct GroupSlices {
  DataType type;
  // There are `length` slices of `width` elements.
  size_t length, width;
  // Whether the groups are in order of value, and not of first appearance.
  bool is_sorted;
  // The input, with a row for each slice.
  Address rows;
  // Two scratch lists of a Ranked for each slice.
  Address ranked, order;
  // The results: each group's first slice, each group's size, each slice's group, and the number of
  // groups.
  Address firsts, sizes, group_of, count;

  // Sorts the slices lexicographically into `ranked`, where the key of each is the number of its
  // group. All start in one group, and each column splits the groups so far.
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
  enum Output : uint8_t { y, indices, inverse_indices, counts };
  const bool is_flat = p.attributes().find("axis") == nullptr;
  const Operand x = is_flat ? p.input(0).view({p.input(0).elements()}) : p.input(0);
  const size_t axis = p.axis(p.attributes().integer("axis"), x.rank());
  const size_t length = x.shape[axis];
  const Operand firsts = p.scratch(DataType::uint32, {length});
  const Operand sizes = p.scratch(DataType::int64, {length});
  const Operand group_of = p.scratch(DataType::int64, {length});
  const Operand counted = p.scratch(DataType::uint32, {});
  const Address rows = moved_axis(p, x, axis, 0).address;
  const Address ranked = ranked_scratch(p, length);
  const Address order = ranked_scratch(p, length);
  p.step(GroupSlices{.type = x.type,
                     .length = length,
                     .width = without_axis(x.shape, axis).elements(),
                     .is_sorted = p.attributes().integer("sorted", 1) != 0,
                     .rows = rows,
                     .ranked = ranked,
                     .order = order,
                     .firsts = firsts.address,
                     .sizes = sizes.address,
                     .group_of = group_of.address,
                     .count = counted.address});
  const size_t count = *reinterpret_cast<const uint32_t*>(p.observe(counted));
  p.set_output(y, gathered(p, x, axis, firsts.address, count));
  p.set_output(indices, converted(p, firsts.view({count}), DataType::int64));
  p.set_output(inverse_indices, group_of);
  p.set_output(counts, sizes.view({count}));
}

constexpr Operator operators[] = {
    {.name = "Unique",
     .inputs = "x:T",
     .outputs = "y:T? indices:int64? inverse_indices:int64? counts:int64?",
     .types = types::numbers | types::boolean,
     .attributes = "axis:int sorted:int",
     .infer = infer_unique,
     .plan = plan_unique},
};

}  // namespace

FOURLANE_FAMILY(unique_operators, operators)

}  // namespace fourlane
