// Unique, whose output sizes depend on the data. A step counts the results, and the rest is planned
// for that count.
#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "ops/common/copy.h"
#include "ops/common/ordering.h"

namespace fourlane {
namespace {

// Sorts items that are in order of position, with room for as many in `spare`. Many short keys
// take a radix sort, whose time is linear.
void sort_items(Ranked* items, size_t count, Ranked* spare) {
  constexpr size_t digits = 256;
  uint64_t used_bits = 0;
  for (size_t i = 0; i < count; ++i) used_bits |= items[i].key;
  if (count < digits || used_bits > UINT32_MAX) return sort_front(items, count, count);
  Ranked* from = items;
  Ranked* to = spare;
  for (int shift = 0; used_bits >> shift != 0; shift += 8, std::swap(from, to)) {
    uint32_t places[digits] = {};
    for (size_t i = 0; i < count; ++i) ++places[(from[i].key >> shift) % digits];
    std::exclusive_scan(places, places + digits, places, uint32_t{0});
    for (size_t i = 0; i < count; ++i) to[places[(from[i].key >> shift) % digits]++] = from[i];
  }
  if (from != items) std::copy_n(from, count, items);
}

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
  // Scratch: for each slice, the position of an equal one that is sorted in its stead, or its own.
  Address stand_ins;
  // Scratch: a hash table of 2^table_bits places in `ranked`.
  Address table;
  int table_bits;
  // The results: each group's first slice, each group's size, each slice's group, and the number of
  // groups.
  Address firsts, sizes, group_of, count;

  // Drops most repeats from `items`, and returns how many are left. A place in the table holds only
  // the latest key that came to it, so collisions cost no more than a longer sort.
  size_t drop_repeats(const StepContext& context, Ranked* items) const {
    auto* const latest = context.at<uint32_t>(table);
    auto* const stand_in = context.at<uint32_t>(stand_ins);
    std::fill_n(latest, size_t{1} << table_bits, 0);
    uint32_t kept = 0;
    for (size_t i = 0; i < length; ++i) {
      const uint64_t key = items[i].key;
      uint32_t& place = latest[(key ^ key >> 32) * 0x9e3779b97f4a7c15 >> (64 - table_bits)];
      if (kept == 0 || items[place].key != key) {
        place = kept++;
        items[place] = items[i];
      }
      stand_in[i] = items[place].position;
    }
    return kept;
  }

  // Sorts each run of equal keys by the keys in `column`, and gives its items the numbers of the
  // new runs as their keys. Returns the number of runs.
  static size_t split_groups(Ranked* items, size_t count, const Ranked* column) {
    size_t groups = 0;
    for (size_t begin = 0, end = 0; begin < count; begin = end) {
      const uint64_t group = items[begin].key;
      bool is_in_order = true;
      for (; end < count && items[end].key == group; ++end) {
        items[end].key = column[items[end].position].key;
        if (end > begin && items[end].key < items[end - 1].key) is_in_order = false;
      }
      if (!is_in_order) sort_front(items + begin, end - begin, end - begin);
      for (size_t i = begin; i < end; ++i) {
        const bool ends_group = i + 1 == end || items[i].key != items[i + 1].key;
        items[i].key = groups;
        if (ends_group) ++groups;
      }
    }
    return groups;
  }

  // Gives each item a key that orders it by as many leading columns as fit in 64 bits, and returns
  // their number. A column takes only the bits that its range needs.
  size_t pack_columns(const std::byte* x, Ranked* items, Ranked* column) const {
    for (uint32_t i = 0; i < length; ++i) items[i] = {0, i};
    int free_bits = 64;
    for (size_t k = 0; k < width && length > 1; ++k) {
      rank_line(type, x + k * size_of(type), width, length, column);
      uint64_t least = UINT64_MAX;
      uint64_t greatest = 0;
      for (size_t i = 0; i < length; ++i) {
        least = std::min(least, column[i].key);
        greatest = std::max(greatest, column[i].key);
      }
      const int bits = std::bit_width(greatest - least);
      free_bits -= bits;
      if (free_bits < 0) return k;
      // If the column takes all 64 bits, the keys so far are 0.
      for (size_t i = 0; i < length; ++i)
        items[i].key = items[i].key << bits % 64 | (column[i].key - least);
    }
    return width;
  }

  // Sorts the slices lexicographically into `ranked`, where equal slices have equal keys. Returns
  // how many were sorted, which leaves out those that have a stand-in.
  size_t sort_slices(const StepContext& context) const {
    auto* const items = context.at<Ranked>(ranked);
    auto* const column = context.at<Ranked>(order);
    const std::byte* const x = context.at<std::byte>(rows);
    const size_t packed = pack_columns(x, items, column);
    if (packed == width) {
      const size_t kept = drop_repeats(context, items);
      sort_items(items, kept, column);
      return kept;
    }
    std::iota(context.at<uint32_t>(stand_ins), context.at<uint32_t>(stand_ins) + length, 0);
    sort_items(items, length, column);
    for (size_t k = packed, groups = 0; k < width && groups < length; ++k) {
      rank_line(type, x + k * size_of(type), width, length, column);
      groups = split_groups(items, length, column);
    }
    return length;
  }

  void operator()(const StepContext& context) const {
    const size_t sorted = sort_slices(context);
    const auto* const items = context.at<Ranked>(ranked);
    auto* const starts = context.at<Ranked>(order);
    auto* const group_of_slice = context.at<int64_t>(group_of);
    auto* const size_of_group = context.at<int64_t>(sizes);
    uint32_t groups = 0;
    for (uint32_t i = 0; i < sorted; ++i) {
      if (i == 0 || items[i].key != items[i - 1].key) starts[groups++] = {items[i].position, i};
    }
    if (!is_sorted) sort_front(starts, groups, groups);
    for (uint32_t group = 0; group < groups; ++group) {
      const size_t begin = starts[group].position;
      for (size_t i = begin; i < sorted && items[i].key == items[begin].key; ++i)
        group_of_slice[items[i].position] = group;
      context.at<uint32_t>(firsts)[group] = items[begin].position;
      size_of_group[group] = 0;
    }
    const auto* const stand_in = context.at<uint32_t>(stand_ins);
    for (size_t i = 0; i < length; ++i) {
      group_of_slice[i] = group_of_slice[stand_in[i]];
      ++size_of_group[group_of_slice[i]];
    }
    *context.at<uint32_t>(count) = groups;
  }
};

// Numbers in the order of the strings, which is that of their bytes. Equal strings get equal ones.
Operand ranks_of_strings(Planning& p, const Operand& x) {
  const size_t count = x.elements();
  const Operand ranks = p.scratch(DataType::uint32, x.shape);
  const Address in = x.address;
  const Address out = ranks.address;
  const Address lists = p.scratch(DataType::uint32, {2, count}).address;
  p.step([=](const StepContext& context) {
    const auto* const strings = context.at<const StringRef>(in);
    const auto is_before = [=](uint32_t a, uint32_t b) {
      return strings[a].text() < strings[b].text();
    };
    auto* order = context.at<uint32_t>(lists);
    uint32_t* merged = order + count;
    std::iota(order, merged, 0);
    for (size_t run = 1; run < count; run *= 2, std::swap(order, merged)) {
      for (size_t first = 0; first < count; first += 2 * run) {
        uint32_t* const middle = order + std::min(first + run, count);
        std::merge(order + first, middle, middle, order + std::min(first + 2 * run, count),
                   merged + first, is_before);
      }
    }
    uint32_t rank = 0;
    for (size_t i = 0; i < count; ++i) {
      if (i > 0 && is_before(order[i - 1], order[i])) ++rank;
      context.at<uint32_t>(out)[order[i]] = rank;
    }
  });
  return ranks;
}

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
  const Operand keys = x.type == DataType::string ? ranks_of_strings(p, x) : x;
  const Address rows = moved_axis(p, keys, axis, 0).address;
  const Address ranked = ranked_scratch(p, length);
  const Address order = ranked_scratch(p, length);
  const Address stand_ins = p.scratch(DataType::uint32, {length}).address;
  const int table_bits = std::clamp<int>(std::bit_width(length), 1, 16);
  const Address table = p.scratch(DataType::uint32, {size_t{1} << table_bits}).address;
  p.step(GroupSlices{.type = keys.type,
                     .length = length,
                     .width = without_axis(x.shape, axis).elements(),
                     .is_sorted = p.attributes().integer("sorted", 1) != 0,
                     .rows = rows,
                     .ranked = ranked,
                     .order = order,
                     .stand_ins = stand_ins,
                     .table = table,
                     .table_bits = table_bits,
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
     .types = types::numbers | types::boolean | types::string,
     .attributes = "axis:int sorted:int",
     .infer = infer_unique,
     .plan = plan_unique},
};

}  // namespace

FOURLANE_FAMILY(unique_operators, operators)

}  // namespace fourlane
