// Decision trees, in a form that is walked without branches. Every test is `key < bound`, where the
// key stands for a feature or for its negative. NaN fails every test, so the sign also chooses the
// way of a missing value. onnx/lower/ml/forest_builder.h brings ONNX's tests into this form.
#pragma once

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace fourlane::kernels::portable {

// Integers compare in half the time that floats take, and a walk waits for each comparison.
template <class Real>
using Key = std::conditional_t<sizeof(Real) == 4, int32_t, int64_t>;

// Keys are in the order of their numbers, and that of -x is the negative of that of x. Every NaN
// has the largest key.
template <class Real>
Key<Real> key_of(Real number) {
  constexpr Key<Real> largest = std::numeric_limits<Key<Real>>::max();
  const auto bits = std::bit_cast<Key<Real>>(number);
  const Key<Real> magnitude = bits & largest;
  // All ones or all zeros, since a branch on the sign could not be predicted.
  const Key<Real> sign = bits >> (8 * sizeof(Real) - 1);
  return std::isnan(number) ? largest : (magnitude ^ sign) - sign;
}

// This many walks go on at once, so that each fills the time in which the others wait for memory.
inline constexpr size_t forest_lanes = 8;

// The keys that the nodes test are gathered for a group of `forest_lanes` rows, as one column after
// another. First comes a column of NaN's key for each target, which leaves test, and so stay put.
template <class Real>
struct TreeNode {
  // In a leaf, the bits of the weight for its column's target. If the forest has votes, it is the
  // position of the leaf's Votes instead.
  Key<Real> bound;
  // In bytes, from the start of the group.
  uint32_t column;
  // In bytes, from here to the child for a failed test, which the other child follows. 0 in a leaf.
  uint32_t jump;
};

inline constexpr size_t targets_per_vote = 4;

// What a leaf gives to a few neighbouring targets.
template <class Real>
struct Votes {
  // A target without a vote has 0 in a sum, and NaN in a minimum or a maximum.
  Real weights[targets_per_vote];
  // A multiple of `targets_per_vote`.
  uint32_t first_target;
  // The position of the leaf's further Votes, or 0.
  uint32_t next;
};

// The numbers are those of TreeEnsemble's `aggregate_function`.
enum class Aggregate : uint8_t { average, sum, min, max };

struct Forest {
  // The roots come first, and empty leaves fill them up to a multiple of `forest_lanes`.
  const void* nodes;
  size_t trees;
  // Null if the forest is a sum of leaves that each have one target.
  const void* votes;
  // For each column after the targets': twice its feature, plus 1 if that is negated.
  const int64_t* tested;
  size_t tested_count;
  size_t targets;
  // An average is left as its sum.
  Aggregate aggregate;

  size_t columns() const { return targets + tested_count; }
  size_t padded_targets() const {
    return (targets + targets_per_vote - 1) / targets_per_vote * targets_per_vote;
  }
  // The elements of scratch that each row needs.
  size_t scratch_per_row() const { return columns() + padded_targets(); }
};

// Scores `rows` rows of `features` elements each. `scratch` has room for whole groups of rows. The
// trees add up in their own order, so a row's scores do not depend on the other rows.
template <class Real>
void score_rows(const Forest& forest, const Real* x, size_t rows, size_t features, void* scratch,
                Real* scores);

}  // namespace fourlane::kernels::portable
