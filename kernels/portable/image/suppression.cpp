#include "kernels/portable/image/suppression.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "kernels/portable/vector.h"

namespace fourlane::kernels::portable {

struct Suppressor::Box {
  // The low edge along each axis, and then the high one.
  float edges[4];

  float area() const { return (edges[2] - edges[0]) * (edges[3] - edges[1]); }
};

namespace {

using Box = Suppressor::Box;
using Floats = Vector<float>;

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr size_t group_floats = 16;

size_t groups_for(size_t boxes) { return (boxes + 3) / 4; }

// As std::min and std::max, which give `a` if either is NaN.
Floats min(Floats a, Floats b) { return b < a ? b : a; }
Floats max(Floats a, Floats b) { return a < b ? b : a; }

// Fills a group with boxes that overlap nothing, and that any box widens.
void clear_group(float* group) {
  for (size_t edge = 0; edge < 4; ++edge)
    store(group + 4 * edge, splat(edge < 2 ? infinity : -infinity));
}

float& edge_of(float* groups, size_t box, size_t edge) {
  return groups[box / 4 * group_floats + 4 * edge + box % 4];
}

[[gnu::always_inline]] inline Floats intersections(const Box& box, const float* group) {
  const auto common = [&](size_t axis) {
    return max(Floats{}, min(splat(box.edges[axis + 2]), load<float>(group + 4 * axis + 8)) -
                             max(splat(box.edges[axis]), load<float>(group + 4 * axis)));
  };
  return common(0) * common(1);
}

// Where nothing is in common, the share is 0 or NaN, and so is not above the threshold.
bool suppresses(const float* groups, size_t count, const Box& given, float threshold) {
  const Box box = given;
  for (const float* group = groups; group < groups + count * group_floats; group += group_floats) {
    const Floats both = intersections(box, group);
    const Floats areas = (load<float>(group + 8) - load<float>(group)) *
                         (load<float>(group + 12) - load<float>(group + 4));
    if (any(both / (box.area() + areas - both) > threshold)) return true;
  }
  return false;
}

// A key holds a position in its low half, and sorts by descending value, and then by position.
uint64_t key_of(float value, size_t position) {
  const auto bits = std::bit_cast<int32_t>(value + 0.0f);
  const auto rank = static_cast<uint32_t>(bits ^ (~(bits >> 31) & INT32_MAX));
  return uint64_t{std::isnan(value) ? 0 : rank} << 32 | position;
}

// Splits keys[first, last) around one of them, and returns where that now is. The pivot is picked
// by a hash, so that no natural order is slow, and no branch depends on the keys.
[[gnu::noinline]] size_t partition(uint64_t* keys, size_t first, size_t last) {
  const uint64_t hash = (keys[first] + last) * 0x9e3779b97f4a7c15 >> 32;
  std::swap(keys[first + static_cast<size_t>(hash * (last - first) >> 32)], keys[last - 1]);
  const uint64_t pivot = keys[last - 1];
  size_t middle = first;
  for (size_t i = first; i < last; ++i) {
    const uint64_t key = keys[i];
    keys[i] = keys[middle];
    keys[middle] = key;
    middle += key < pivot ? 1 : 0;
  }
  return middle;
}

[[gnu::noinline]] size_t find_candidates(const float* scores, size_t count, const float* threshold,
                                         uint64_t* keys) {
  const bool takes_all = threshold == nullptr;
  const float least = takes_all ? 0 : *threshold;
  size_t found = 0;
  for (size_t first = 0; first < count; first += 4) {
    if (!takes_all && first + 4 <= count && !any(load<float>(scores + first) > least)) continue;
    for (size_t i = first; i < std::min(first + 4, count); ++i) {
      keys[found] = key_of(scores[i], i);
      found += takes_all || scores[i] > least ? 1 : 0;
    }
  }
  return found;
}

}  // namespace

// Two keys, two positions, and a box in the list and in the tree, whose higher levels add a third.
uint64_t Suppressor::scratch_words(size_t count) {
  return uint64_t{8} * count + (max_levels + 1) * group_floats;
}

Suppressor::Suppressor(const float* boxes, size_t count, bool is_centered, float iou_threshold,
                       void* scratch)
    : boxes_(boxes),
      count_(count),
      is_centered_(is_centered),
      iou_threshold_(iou_threshold),
      candidates_(static_cast<uint64_t*>(scratch)),
      by_place_(candidates_ + count),
      pivots_(reinterpret_cast<uint32_t*>(by_place_ + count)),
      list_(reinterpret_cast<float*>(pivots_ + 2 * count)),
      leaves_(pivots_ + count) {
  levels_[0] = list_ + groups_for(count) * group_floats;
  for (size_t groups = groups_for(count); groups > 1; groups = groups_for(groups), ++top_level_)
    levels_[top_level_ + 1] = levels_[top_level_] + groups * group_floats;
}

Box Suppressor::box_at(size_t position) const {
  const float* const numbers = boxes_ + 4 * position;
  Box box;
  for (size_t i = 0; i < 2; ++i) {
    const float a = is_centered_ ? numbers[i] - numbers[i + 2] / 2 : numbers[i];
    const float b = is_centered_ ? numbers[i] + numbers[i + 2] / 2 : numbers[i + 2];
    box.edges[i] = std::min(a, b);
    box.edges[i + 2] = std::max(a, b);
  }
  return box;
}

// Orders boxes as the leaves of a k-d tree with `room` of them, which is a power of two. Each split
// is by the number in which the boxes differ most.
void Suppressor::order_by_place(uint64_t* keys, size_t count, size_t room) {
  if (count <= 16) return;
  const size_t half = room / 2;
  if (count <= half) return order_by_place(keys, count, half);
  const auto numbers_of = [&](uint64_t key) {
    return boxes_ + size_t{4} * static_cast<uint32_t>(key);
  };
  Floats least = splat(infinity);
  Floats most = splat(-infinity);
  for (size_t i = 0; i < count; ++i) {
    least = min(least, load<float>(numbers_of(keys[i])));
    most = max(most, load<float>(numbers_of(keys[i])));
  }
  float spreads[4];
  store(spreads, most - least);
  const auto widest = std::max_element(spreads, spreads + 4) - spreads;
  for (size_t i = 0; i < count; ++i)
    keys[i] = key_of(numbers_of(keys[i])[widest], static_cast<uint32_t>(keys[i]));
  for (size_t first = 0, last = count; first < half && last > half;) {
    const size_t middle = partition(keys, first, last);
    if (middle < half) {
      first = middle + 1;
    } else {
      last = middle;
    }
  }
  order_by_place(keys, half, half);
  order_by_place(keys + half, count - half, half);
}

void Suppressor::start_tree() {
  for (float* group = levels_[0]; group <= levels_[top_level_]; group += group_floats)
    clear_group(group);
  if (has_leaves_) return;
  has_leaves_ = true;
  for (size_t i = 0; i < count_; ++i) by_place_[i] = i;
  order_by_place(by_place_, count_, std::bit_ceil(count_));
  for (uint32_t i = 0; i < count_; ++i) leaves_[static_cast<uint32_t>(by_place_[i])] = i;
}

void Suppressor::add_to_tree(size_t position) {
  const Box box = box_at(position);
  // Such a box suppresses none.
  if (!(box.area() > 0)) return;
  for (size_t level = 0, at = leaves_[position]; level <= top_level_; ++level, at /= 4) {
    for (size_t edge = 0; edge < 4; ++edge) {
      float& bound = edge_of(levels_[level], at, edge);
      bound = edge < 2 ? std::min(bound, box.edges[edge]) : std::max(bound, box.edges[edge]);
    }
  }
}

bool Suppressor::tree_suppresses(const Box& box, size_t level, size_t group) const {
  const float* const boxes = levels_[level] + group * group_floats;
  if (level == 0) return suppresses(boxes, 1, box, iou_threshold_);
  // A union is at least this box, but for rounding, so a smaller intersection cannot suppress it.
  const float least = iou_threshold_ * 0.999f * box.area();
  const Floats both = intersections(box, boxes);
  const auto is_near = (both > 0.0f) & (both >= least);
  const Vector<int32_t> bits = is_near & Vector<int32_t>{1, 2, 4, 8};
  for (auto near = static_cast<uint32_t>(bits[0] | bits[1] | bits[2] | bits[3]); near != 0;
       near &= near - 1) {
    if (tree_suppresses(box, level - 1, 4 * group + std::countr_zero(near))) return true;
  }
  return false;
}

size_t Suppressor::select(const float* scores, const float* score_threshold, size_t most,
                          uint32_t* selected) {
  // The tree is faster than a list this long. It waits until the list has cost about what it does.
  constexpr size_t longest_list = 128;
  const uint64_t tree_cost = uint64_t{count_} * (has_leaves_ ? 4 : 128);
  const size_t candidates = find_candidates(scores, count_, score_threshold, candidates_);
  size_t kept = 0;
  size_t pivots = 0;
  uint64_t list_cost = 0;
  bool uses_tree = false;
  for (size_t i = 0; i < candidates && kept < most; ++i) {
    // Quicksort, only as far as the next key. The stack has the pivots that are not yet reached.
    while (pivots == 0 || pivots_[pivots - 1] > i) {
      const size_t last = pivots > 0 ? pivots_[pivots - 1] : candidates;
      pivots_[pivots++] = static_cast<uint32_t>(partition(candidates_, i, last));
    }
    --pivots;
    const auto position = static_cast<uint32_t>(candidates_[i]);
    const Box box = box_at(position);
    list_cost += kept;
    if (!uses_tree && kept > longest_list && list_cost > tree_cost) {
      uses_tree = true;
      start_tree();
      for (size_t k = 0; k < kept; ++k) add_to_tree(selected[k]);
    }
    if (uses_tree) {
      if (tree_suppresses(box, top_level_, 0)) continue;
      add_to_tree(position);
    } else {
      if (suppresses(list_, groups_for(kept), box, iou_threshold_)) continue;
      if (kept % 4 == 0) clear_group(list_ + kept / 4 * group_floats);
      for (size_t edge = 0; edge < 4; ++edge) edge_of(list_, kept, edge) = box.edges[edge];
    }
    selected[kept++] = position;
  }
  return kept;
}

}  // namespace fourlane::kernels::portable
