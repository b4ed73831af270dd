#include "onnx/lower/ml/forest_builder.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "base/fail.h"

namespace fourlane::onnx {
namespace {

using kernels::portable::forest_lanes;
using kernels::portable::key_of;
using kernels::portable::targets_per_vote;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// A column's place in bytes must fit 32 bits, with room to spare.
constexpr size_t max_columns = 1 << 22;

}  // namespace

ForestBuilder::ForestBuilder(DataType type, size_t nodes, size_t targets, Aggregate aggregate)
    : type_(type),
      real_words_(size_of(type) / sizeof(uint32_t)),
      targets_(static_cast<uint32_t>(targets)),
      aggregate_(aggregate),
      tests_(nodes),
      tested_(nodes),
      needs_votes_(aggregate > Aggregate::sum) {
  if (targets == 0) fail(ErrorCode::bad_attribute, "n_targets must be at least 1");
  start_votes(0, 0);
}

uint32_t ForestBuilder::column_of(uint32_t feature, bool is_negated) {
  return targets_ + tested_.add(int64_t{feature} * 2 + (is_negated ? 1 : 0));
}

// For `x < threshold` if it is strict, and otherwise for `x <= threshold`. NaN gives a bound
// below every key.
int64_t ForestBuilder::bound_of(double threshold, bool is_strict) const {
  if (std::isnan(threshold)) return bound_of(-infinity, true) - 1;
  const int64_t key =
      type_ == DataType::float64 ? key_of(threshold) : key_of(static_cast<float>(threshold));
  return is_strict ? key : key + 1;
}

int64_t ForestBuilder::bits_of(double number) const {
  if (type_ == DataType::float64) return std::bit_cast<int64_t>(number);
  return std::bit_cast<int32_t>(static_cast<float>(number));
}

uint32_t ForestBuilder::add_node() {
  tests_.push_back({});
  return static_cast<uint32_t>(tests_.size() - 1);
}

void ForestBuilder::set_branch(uint32_t node, Branch branch) {
  const Comparison comparison = branch.comparison;
  double threshold = branch.threshold;
  // NaN is unequal to everything, whichever way the node has for missing values.
  if (comparison == Comparison::unequal) {
    std::swap(branch.if_true, branch.if_false);
    branch.is_true_if_missing = false;
  }
  if (comparison >= Comparison::equal) {
    tests_[node] = {.bound = bound_of(threshold, true),
                    .column = column_of(branch.feature, false),
                    .is_equality = true,
                    .is_true_if_missing = branch.is_true_if_missing,
                    .children = {branch.if_false, branch.if_true}};
    return;
  }
  bool is_negated = comparison == Comparison::at_least || comparison == Comparison::greater;
  bool is_strict = comparison == Comparison::less || comparison == Comparison::greater;
  // NaN fails every test, so the opposite one is made, with the children exchanged.
  if (branch.is_true_if_missing) {
    std::swap(branch.if_true, branch.if_false);
    is_negated = !is_negated;
    is_strict = !is_strict;
  }
  if (is_negated) threshold = -threshold;
  const bool all_pass = branch.is_true_if_missing && std::isnan(threshold);
  tests_[node] = {.bound = all_pass ? bound_of(infinity, false) : bound_of(threshold, is_strict),
                  .column = column_of(branch.feature, is_negated),
                  .children = {branch.if_false, branch.if_true}};
}

// Writes a key or a weight, with its low word first.
void ForestBuilder::write_wide(uint32_t* words, int64_t bits) const {
  words[0] = static_cast<uint32_t>(bits);
  if (real_words_ == 2) words[1] = static_cast<uint32_t>(bits >> 32);
}

void ForestBuilder::start_votes(uint32_t first_target, uint32_t next) {
  const int64_t no_vote = bits_of(aggregate_ > Aggregate::sum ? not_a_number : 0);
  for (size_t i = 0; i < targets_per_vote; ++i) {
    for (size_t word = 0; word < real_words_; ++word) votes_.push_back(0);
    write_wide(&votes_[votes_.size() - real_words_], no_vote);
  }
  votes_.push_back(first_target);
  votes_.push_back(next);
}

// Copies the leaf's latest vote to its Votes. Targets that come in rising order share those.
void ForestBuilder::store_vote(Test& leaf) {
  if (!leaf.has_vote) return;
  const size_t words = targets_per_vote * real_words_ + 2;
  const uint32_t slot = leaf.column % targets_per_vote;
  if (leaf.votes == 0 || !leaf.may_share_votes) {
    start_votes(leaf.column - slot, leaf.votes);
    leaf.votes = static_cast<uint32_t>(votes_.size() / words - 1);
  }
  write_wide(&votes_[leaf.votes * words + slot * real_words_], leaf.bound);
}

void ForestBuilder::add_vote(uint32_t node, uint32_t target, double weight) {
  Test& leaf = tests_[node];
  if (!is_leaf(leaf) || (weight == 0 && aggregate_ <= Aggregate::sum)) return;
  needs_votes_ = needs_votes_ || leaf.has_vote;
  store_vote(leaf);
  leaf.has_vote = true;
  leaf.may_share_votes =
      target > leaf.column && target / targets_per_vote == leaf.column / targets_per_vote;
  leaf.bound = bits_of(weight);
  leaf.column = target;
}

std::vector<uint32_t> ForestBuilder::count_parents() const {
  std::vector<uint32_t> parents(tests_.size(), 0);
  for (const Test& test : tests_) {
    if (is_leaf(test)) continue;
    for (const uint32_t child : test.children) ++parents[child];
  }
  return parents;
}

// A binary search, whose first test is added last. Member i starts at bound 2i and ends at bound
// 2i + 1, so a key is in the set if the search ends after an odd number of bounds.
uint32_t ForestBuilder::add_search(const Test& equality, const Integers& members, size_t first,
                                   size_t last) {
  if (first == last) return equality.children[first % 2];
  const size_t middle = (first + last) / 2;
  const Test test{.bound = members[middle / 2] + static_cast<int64_t>(middle % 2),
                  .column = equality.column,
                  .children = {add_search(equality, members, middle + 1, last),
                               add_search(equality, members, first, middle)}};
  const uint32_t node = add_node();
  tests_[node] = test;
  return node;
}

// Exporters write a set of categories as a chain of equalities that share their true child. Each
// chain becomes one search, even if it has a single link.
void ForestBuilder::search_sets() {
  std::vector<uint32_t> parents = count_parents();
  for (const uint32_t root : roots_) ++parents[root];
  const auto has_next_link = [&](const Test& link) {
    const Test& next = tests_[link.children[0]];
    return link.is_equality && next.is_equality && parents[link.children[0]] == 1 &&
           next.column == link.column && next.children[1] == link.children[1];
  };
  std::vector<uint32_t> is_later_link(tests_.size(), 0);
  for (const Test& test : tests_) {
    if (has_next_link(test)) is_later_link[test.children[0]] = 1;
  }
  Integers members;
  for (size_t node = 0; node < is_later_link.size(); ++node) {
    if (!tests_[node].is_equality || is_later_link[node] != 0) continue;
    Test link = tests_[node];
    members.assign(1, link.bound);
    bool is_true_if_missing = link.is_true_if_missing;
    while (has_next_link(link)) {
      link = std::exchange(tests_[link.children[0]], {});
      members.push_back(link.bound);
      is_true_if_missing = is_true_if_missing || link.is_true_if_missing;
    }
    // NaN's key is above that of infinity, in a last member that has no end.
    if (is_true_if_missing) members.push_back(bound_of(infinity, false));
    // A heap sort, since std::sort would add a kilobyte to the download.
    std::ranges::make_heap(members);
    std::ranges::sort_heap(members);
    const uint32_t search =
        add_search(link, members, 0, members.size() * 2 - (is_true_if_missing ? 1 : 0));
    tests_[node] = tests_[search];
    tests_.pop_back();
  }
}

// Gives each branch two neighbouring places for its children, depth first, and after those of all
// its parents. A node with several parents is written once for each, with the same children.
std::vector<uint32_t> ForestBuilder::place_children(uint32_t& next_place) const {
  std::vector<uint32_t> waiting_parents = count_parents();
  std::vector<uint32_t> ready;
  for (auto node = static_cast<uint32_t>(tests_.size()); node-- > 0;) {
    if (waiting_parents[node] == 0) ready.push_back(node);
  }
  std::vector<uint32_t> places(tests_.size(), 0);
  for (size_t left = tests_.size(); left > 0; --left) {
    if (ready.empty()) fail(ErrorCode::bad_attribute, "the nodes of a tree form a cycle");
    const uint32_t node = ready.back();
    ready.pop_back();
    if (is_leaf(tests_[node])) continue;
    places[node] = next_place;
    next_place += 2;
    for (const uint32_t child : tests_[node].children) {
      if (--waiting_parents[child] == 0) ready.push_back(child);
    }
  }
  return places;
}

ValueId ForestBuilder::finish(Builder& builder, ValueId rows) {
  if (const size_t columns = targets_ + tested_.ids().size(); columns > max_columns) {
    fail(ErrorCode::limit, "{} targets and features are over the limit of {}", columns,
         max_columns);
  }
  if (needs_votes_) {
    for (Test& test : tests_) store_vote(test);
  }
  search_sets();
  auto count = static_cast<uint32_t>((roots_.size() / forest_lanes + 1) * forest_lanes);
  const std::vector<uint32_t> places = place_children(count);

  const size_t node_words = real_words_ + 2;
  const Tensor nodes(DataType::uint32, {count, node_words});
  const std::span<uint32_t> words = nodes.elements<uint32_t>();
  std::ranges::fill(words, 0);
  const auto write = [&](size_t place, uint32_t node) {
    const Test& test = tests_[node];
    uint32_t* const to = &words[place * node_words];
    write_wide(to, is_leaf(test) && needs_votes_ ? test.votes : test.bound);
    to[real_words_] = static_cast<uint32_t>(test.column * forest_lanes * size_of(type_));
    if (!is_leaf(test)) {
      to[real_words_ + 1] =
          static_cast<uint32_t>((places[node] - place) * node_words * sizeof(uint32_t));
    }
  };
  for (size_t tree = 0; tree < roots_.size(); ++tree) write(tree, roots_[tree]);
  for (size_t node = 0; node < tests_.size(); ++node) {
    if (is_leaf(tests_[node])) continue;
    for (size_t side = 0; side < 2; ++side) write(places[node] + side, tests_[node].children[side]);
  }

  Graph& graph = builder.graph();
  const ValueId votes =
      needs_votes_ ? graph.add_constant(Tensor({DataType::uint32, {votes_.size()}, votes_.data()}))
                   : no_value;
  const ValueId scores = builder.op(
      "fourlane.Forest", {rows, graph.add_constant(nodes), builder.integers(tested_.ids()), votes},
      Attributes()
          .set_integer("aggregate", static_cast<int64_t>(aggregate_))
          .set_integer("targets", targets_)
          .set_integer("trees", std::ssize(roots_)));
  if (aggregate_ != Aggregate::average) return scores;
  return builder.op("Div", {scores, builder.cast(builder.integer(std::ssize(roots_)), type_)});
}

}  // namespace fourlane::onnx
