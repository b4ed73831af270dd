#include "kernels/portable/ml/forest.h"

#include <algorithm>
#include <limits>
#include <span>
#include <utility>

#include "kernels/portable/vector.h"

namespace fourlane::kernels::portable {
namespace {

// By way of an integer, since the compiler would otherwise keep a pointer for each lane's column.
template <class Element>
const Element* after(const Element* start, size_t bytes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<const Element*>(reinterpret_cast<uintptr_t>(start) + bytes);
}

// Fills the columns of a group, with key_of() for a vector of rows at a time. Lanes past the last
// row repeat it.
template <class Real>
[[gnu::noinline]] void gather_group(const Forest& forest, const Real* x, size_t rows,
                                    size_t features, Key<Real>* columns) {
  using Keys = Vector<Key<Real>>;
  constexpr size_t lanes = lanes_of<Real>;
  const Keys largest = splat(std::numeric_limits<Key<Real>>::max());
  const Keys infinite = splat(key_of(std::numeric_limits<Real>::infinity()));
  for (size_t first = 0; first < std::min(rows, forest_lanes); first += lanes) {
    const Real* row[lanes];
    for (size_t i = 0; i < lanes; ++i) row[i] = x + std::min(first + i, rows - 1) * features;
    Key<Real>* to = columns + first;
    for (size_t i = 0; i < forest.targets; ++i, to += forest_lanes) store(to, largest);
    for (const int64_t tested : std::span(forest.tested, forest.tested_count)) {
      const size_t feature = static_cast<size_t>(tested) / 2;
      Keys bits = {};
      for (size_t i = 0; i < lanes; ++i) bits[i] = std::bit_cast<Key<Real>>(row[i][feature]);
      const Keys magnitude = bits & largest;
      const Keys is_negative = (bits < 0) ^ -static_cast<Key<Real>>(tested & 1);
      store(to, magnitude > infinite ? largest : (magnitude ^ is_negative) - is_negative);
      to += forest_lanes;
    }
  }
}

// The scores of each lane are `stride` elements after those of the one before.
template <class Real>
[[gnu::noinline]] void count_votes(const Forest& forest, const TreeNode<Real>* const* leaves,
                                   Real* scores, size_t stride) {
  const auto* const all = static_cast<const Votes<Real>*>(forest.votes);
  const Aggregate aggregate = forest.aggregate;
  for (size_t lane = 0; lane < forest_lanes; ++lane, scores += stride) {
    auto position = static_cast<uint32_t>(leaves[lane]->bound);
    do {
      const Votes<Real>& votes = all[position];
      for (size_t i = 0; i < targets_per_vote; i += lanes_of<Real>) {
        Real* const place = scores + votes.first_target + i;
        const Vector<Real> old = load<Real>(place);
        const Vector<Real> weights = load<Real>(votes.weights + i);
        if (aggregate <= Aggregate::sum) {
          store(place, old + weights);
        } else {
          const auto is_better = aggregate == Aggregate::min ? weights < old : weights > old;
          const auto is_first = old != old;  // NOLINT(misc-redundant-expression)
          store(place, (is_better | is_first) ? weights : old);
        }
      }
      position = votes.next;
    } while (position != 0);
  }
}

// Unrolled from the start, so that each lane's offset becomes part of its loads.
template <size_t Lane = 0, class Work>
[[gnu::always_inline]] inline void for_each_lane(const Work& work) {
  work(Lane);
  if constexpr (Lane + 1 < forest_lanes) for_each_lane<Lane + 1>(work);
}

// What the lanes of a walk differ in.
enum class Across : uint8_t { rows, trees };

// Walks `count` times: one tree for successive groups of rows, or successive groups of trees for
// one row.
template <class Real, Across Lanes>
[[gnu::noinline]] void walk(const Forest& forest, const TreeNode<Real>* root,
                            const Key<Real>* columns, Real* scores, size_t count) {
  constexpr size_t row_step = Lanes == Across::rows ? 1 : 0;
  constexpr size_t tree_step = 1 - row_step;
  const size_t stride = forest.padded_targets() * row_step;
  for (; count > 0; --count) {
    const TreeNode<Real>* nodes[forest_lanes];
    for_each_lane([&](size_t lane) { nodes[lane] = root + lane * tree_step; });
    for (uint32_t jumps = 1; jumps != 0;) {
      jumps = 0;
      for_each_lane([&](size_t lane) {
        const TreeNode<Real>* const node = nodes[lane];
        const Key<Real> key = after(columns, node->column)[lane * row_step];
        nodes[lane] = after(after(node, node->jump), key < node->bound ? sizeof(*node) : 0);
        // Otherwise the compiler would keep this for the next step, and run out of registers.
        jumps |= *static_cast<const volatile uint32_t*>(&nodes[lane]->jump);
      });
    }
    if (forest.votes == nullptr) {
      Real* own = scores;
      for_each_lane([&](size_t lane) {
        const TreeNode<Real>& leaf = *nodes[lane];
        own[leaf.column / (forest_lanes * sizeof(Real))] += std::bit_cast<Real>(leaf.bound);
        own += stride;
      });
    } else {
      // A copy, so that the nodes themselves can stay in registers.
      const TreeNode<Real>* leaves[forest_lanes];
      for_each_lane([&](size_t lane) { leaves[lane] = nodes[lane]; });
      count_votes(forest, leaves, scores, stride);
    }
    root += forest_lanes * tree_step;
    columns += forest_lanes * forest.columns() * row_step;
    scores += forest_lanes * stride;
  }
}

// Walks one tree for a group of rows, and makes only the keys that it meets.
template <class Real>
[[gnu::noinline]] void walk_in_place(const Forest& forest, size_t tree, const Real* x, size_t rows,
                                     size_t features, Real* scores) {
  constexpr size_t column_bytes = forest_lanes * sizeof(Real);
  static constexpr Real signs[] = {1, -1};
  const auto* const roots = static_cast<const TreeNode<Real>*>(forest.nodes);
  const TreeNode<Real>* nodes[forest_lanes];
  // An empty leaf follows the roots.
#pragma GCC unroll 1
  for (size_t lane = 0; lane < forest_lanes; ++lane)
    nodes[lane] = roots + (lane < rows ? tree : forest.trees);
  for (bool has_moved = true; std::exchange(has_moved, false);) {
#pragma GCC unroll 1
    for (size_t lane = 0; lane < forest_lanes; ++lane) {
      const TreeNode<Real>* const node = nodes[lane];
      if (node->jump == 0) continue;
      const auto tested =
          static_cast<size_t>(forest.tested[node->column / column_bytes - forest.targets]);
      const Key<Real> key = key_of(x[lane * features + tested / 2] * signs[tested % 2]);
      nodes[lane] = after(after(node, node->jump), key < node->bound ? sizeof(*node) : 0);
      has_moved = true;
    }
  }
  if (forest.votes != nullptr) return count_votes(forest, nodes, scores, forest.padded_targets());
#pragma GCC unroll 1
  for (const TreeNode<Real>* const leaf : nodes) {
    scores[leaf->column / column_bytes] += std::bit_cast<Real>(leaf->bound);
    scores += forest.padded_targets();
  }
}

template <class Real>
void walk_columns(const Forest& forest, const Real* x, size_t rows, size_t features, Real* totals) {
  const auto* const roots = static_cast<const TreeNode<Real>*>(forest.nodes);
  const size_t stride = forest.padded_targets();
  auto* const columns = reinterpret_cast<Key<Real>*>(totals + rows * stride);
  const size_t groups = rows / forest_lanes;
  for (size_t row = 0; row < rows; ++row) {
    const size_t lane = row % forest_lanes;
    Key<Real>* const own = columns + (row - lane) * forest.columns() + lane;
    if (lane == 0) gather_group(forest, x + row * features, rows - row, features, own);
    if (row < groups * forest_lanes) continue;
    walk<Real, Across::trees>(forest, roots, own, totals + row * stride,
                              (forest.trees + forest_lanes - 1) / forest_lanes);
  }
  for (size_t tree = 0; groups > 0 && tree < forest.trees; ++tree)
    walk<Real, Across::rows>(forest, roots + tree, columns, totals, groups);
}

}  // namespace

template <class Real>
void score_rows(const Forest& forest, const Real* x, size_t rows, size_t features, void* scratch,
                Real* scores) {
  const size_t stride = forest.padded_targets();
  const bool is_sum = forest.aggregate <= Aggregate::sum;
  Real* const totals = static_cast<Real*>(scratch);
  std::fill_n(totals, rows * stride, is_sum ? 0 : std::numeric_limits<Real>::quiet_NaN());

  // Following a path in place takes about as long as gathering this many columns.
  constexpr size_t columns_per_path = 256;
  if (forest.tested_count / columns_per_path < std::max<size_t>(forest.trees, 1)) {
    walk_columns(forest, x, rows, features, totals);
  } else {
    for (size_t row = 0; row < rows; row += forest_lanes) {
      for (size_t tree = 0; tree < forest.trees; ++tree)
        walk_in_place(forest, tree, x + row * features, rows - row, features,
                      totals + row * stride);
    }
  }

  for (size_t row = 0; row < rows; ++row) {
    for (size_t target = 0; target < forest.targets; ++target) {
      const Real total = totals[row * stride + target];
      // A target that no leaf voted for scores 0.
      *scores++ = is_sum || !std::isnan(total) ? total : 0;
    }
  }
}

template void score_rows(const Forest&, const float*, size_t, size_t, void*, float*);
template void score_rows(const Forest&, const double*, size_t, size_t, void*, double*);

}  // namespace fourlane::kernels::portable
