// Lays decision trees out for kernels/portable/ml/forest.h.
#pragma once

#include "kernels/portable/ml/forest.h"
#include "onnx/lower/ml/common.h"
#include "onnx/lower/ml/id_table.h"

namespace fourlane::onnx {

using kernels::portable::Aggregate;

// The numbers are those of TreeEnsemble's `nodes_modes`.
enum class Comparison : uint8_t { at_most, less, at_least, greater, equal, unequal };

// A node that tests a feature. Its children are positions among the builder's nodes.
struct Branch {
  Comparison comparison;
  uint32_t feature;
  double threshold;
  bool is_true_if_missing;
  uint32_t if_true;
  uint32_t if_false;
};

// Every node starts as a leaf without votes. Branches may share their children.
class ForestBuilder {
 public:
  // `type` is float32 or float64, and is that of the rows, the thresholds and the scores.
  ForestBuilder(DataType type, size_t nodes, size_t targets, Aggregate aggregate);

  uint32_t add_node();
  void add_root(uint32_t node) { roots_.push_back(node); }
  void set_branch(uint32_t node, Branch branch);
  // Comes after all branches are set. A vote of a branch is ignored: old exporters wrote some.
  void add_vote(uint32_t node, uint32_t target, double weight);

  // Adds the nodes that give the aggregated scores of the rows. Throws `badAttribute` for a cycle.
  ValueId finish(Builder& builder, ValueId rows);

 private:
  // `key < bound`, for the key in a column.
  struct Test {
    // In a leaf, the bits of its latest vote's weight.
    int64_t bound = 0;
    // In a leaf, the target of its latest vote.
    uint32_t column = 0;
    // In a leaf, the position of the Votes that hold its earlier votes, or 0.
    uint32_t votes : 28 = 0;
    uint32_t has_vote : 1 = 0;
    // Whether the latest vote fits into those Votes.
    uint32_t may_share_votes : 1 = 0;
    // It stands for `key == bound` until search_sets() has run.
    uint32_t is_equality : 1 = 0;
    uint32_t is_true_if_missing : 1 = 0;
    // For a failed test, and for a passed one.
    uint32_t children[2] = {};
  };

  bool is_leaf(const Test& test) const { return test.column < targets_; }
  uint32_t column_of(uint32_t feature, bool is_negated);
  int64_t bound_of(double threshold, bool is_strict) const;
  int64_t bits_of(double number) const;
  std::vector<uint32_t> count_parents() const;
  uint32_t add_search(const Test& equality, const Integers& members, size_t first, size_t last);
  void search_sets();
  void start_votes(uint32_t first_target, uint32_t next);
  void store_vote(Test& leaf);
  std::vector<uint32_t> place_children(uint32_t& next_place) const;
  void write_wide(uint32_t* words, int64_t bits) const;

  const DataType type_;
  // How many words of 4 bytes a number of that type takes.
  const size_t real_words_;
  const uint32_t targets_;
  const Aggregate aggregate_;
  // The nodes, and then the further tests that some of them need.
  std::vector<Test> tests_;
  std::vector<uint32_t> roots_;
  IdTable tested_;
  // The words of the kernel's Votes. The first Votes are empty.
  std::vector<uint32_t> votes_;
  // Whether the leaves' own fields are not enough.
  bool needs_votes_;
};

}  // namespace fourlane::onnx
