// Tree ensembles.
#include <cmath>

#include "base/fail.h"
#include "onnx/lower/ml/forest_builder.h"

namespace fourlane::onnx {
namespace {

// The attributes that describe branches in both forms of an ensemble.
struct BranchLists {
  explicit BranchLists(const Translation& t)
      : modes(t, "nodes_modes"),
        features(t, "nodes_featureids"),
        thresholds(t, "nodes_splits nodes_values nodes_values_as_tensor"),
        if_true(t, "nodes_truenodeids"),
        if_false(t, "nodes_falsenodeids"),
        missing(t, "nodes_missing_value_tracks_true") {
    for (const List* list : {&features, &thresholds, &if_true, &if_false}) list->of_size(size());
    if (missing.size() > 0) missing.of_size(size());
  }

  size_t size() const { return modes.size(); }
  bool is_true_if_missing(size_t i) const { return missing.size() > 0 && missing.real(i) != 0; }
  // Integers are compared as float32, as in onnxruntime.
  DataType type_for(DataType input) const {
    return input == DataType::float64 || thresholds.type() == DataType::float64 ? DataType::float64
                                                                                : DataType::float32;
  }

  const List modes, features, thresholds, if_true, if_false, missing;
};

// The aggregated scores of a TreeEnsembleRegressor or a TreeEnsembleClassifier, which name a node
// by its tree's id and its own. A tree's root is the first of its nodes.
ValueId scores_by_ids(Translation& t, size_t targets) {
  const BranchLists lists(t);
  const size_t count = lists.size();
  const List tree_ids = List(t, "nodes_treeids").of_size(count);
  const List node_ids = List(t, "nodes_nodeids").of_size(count);
  const DataType type = lists.type_for(t.type());
  const size_t function = t.node.attributes.choice("aggregate_function", "SUM AVERAGE MIN MAX");
  constexpr Aggregate aggregates[] = {Aggregate::sum, Aggregate::average, Aggregate::min,
                                      Aggregate::max};
  ForestBuilder forest(type, count, targets, aggregates[function]);

  IdTable trees(count);
  IdTable nodes(count);
  for (uint32_t i = 0; i < count; ++i) {
    const int64_t tree = tree_ids.index(i);
    if (const size_t known = trees.ids().size(); trees.add(tree) == known) forest.add_root(i);
    if (nodes.add(tree << 32 | node_ids.index(i)) != i)
      fail(ErrorCode::bad_attribute, "tree {} has node {} twice", tree, node_ids.index(i));
  }
  const auto position = [&](const List& tree_list, const List& node_list, size_t i) {
    const int64_t tree = tree_list.index(i);
    const uint32_t found = nodes.find(tree << 32 | node_list.index(i));
    if (found == IdTable::absent)
      fail(ErrorCode::bad_attribute, "tree {} has no node {}", tree, node_list.index(i));
    return found;
  };

  for (uint32_t i = 0; i < count; ++i) {
    if (lists.modes.text(i) == "LEAF") continue;
    const size_t mode =
        position_among("BRANCH_LEQ BRANCH_LT BRANCH_GTE BRANCH_GT BRANCH_EQ BRANCH_NEQ",
                       lists.modes.text(i), "nodes_modes");
    forest.set_branch(i, {.comparison = static_cast<Comparison>(mode),
                          .feature = lists.features.index(i),
                          .threshold = lists.thresholds.real(i),
                          .is_true_if_missing = lists.is_true_if_missing(i),
                          .if_true = position(tree_ids, lists.if_true, i),
                          .if_false = position(tree_ids, lists.if_false, i)});
  }

  const List target_ids(t, "class_ids target_ids");
  const size_t votes = target_ids.size();
  const List voting_trees = List(t, "class_treeids target_treeids").of_size(votes);
  const List voting_nodes = List(t, "class_nodeids target_nodeids").of_size(votes);
  const List weights =
      List(t, "class_weights class_weights_as_tensor target_weights target_weights_as_tensor")
          .of_size(votes);
  for (size_t i = 0; i < votes; ++i) {
    forest.add_vote(position(voting_trees, voting_nodes, i), target_ids.index(i, targets),
                    weights.real(i));
  }
  return forest.finish(t.builder, input_rows(t, type));
}

// Adds the base values of the first `count` targets. A single one is for all.
ValueId add_base_values(Translation& t, ValueId scores, size_t targets, size_t count) {
  const List base(t, "base_values base_values_as_tensor");
  if (base.size() == 0) return scores;
  if (base.size() > 1) base.of_size(targets);
  Builder& g = t.builder;
  return decompose(g, "scores base end => Add(scores, Slice(base, [0], end))",
                   {scores, g.cast(base.constant(), g.value(scores).type),
                    g.integers({static_cast<int64_t>(count)})});
}

void lower_regressor(Translation& t) {
  const size_t targets = List(t, "n_targets").of_size(1).index(0);
  const ValueId scores = add_base_values(t, scores_by_ids(t, targets), targets, targets);
  t.set_output(0, t.builder.cast(transformed(t.builder, scores, targets, post_transform(t)),
                                 DataType::float32));
}

// Exporters give two classes a single score: it is the second's, though its votes name the first.
// It is a probability if no weight is negative and no logistic function follows.
void lower_classifier(Translation& t) {
  Builder& g = t.builder;
  const size_t classes = class_labels(t).size();
  const PostTransform transform = post_transform(t);
  const Integers& class_ids = t.node.attributes.integers("class_ids");
  const auto all_vote_for = [&](int64_t id) {
    return classes == 2 && std::ranges::count(class_ids, id) == std::ssize(class_ids);
  };
  const size_t columns = all_vote_for(0) ? 1 : classes;
  const ValueId scores = add_base_values(t, scores_by_ids(t, columns), classes, columns);

  const List weights(t, "class_weights class_weights_as_tensor");
  bool is_probability = transform != PostTransform::logistic;
  for (size_t i = 0; is_probability && i < weights.size(); ++i)
    is_probability = weights.real(i) >= 0;
  const float threshold = is_probability ? 0.5f : 0;
  if (columns < classes) {
    return set_classes(t, class_by_threshold(g, scores, threshold),
                       both_classes(g, scores, is_probability, transform));
  }
  const ValueId positions =
      all_vote_for(1)
          ? class_by_threshold(g, decompose(g, "x => Gather(x, [1], axis=1)", {scores}), threshold)
          : top_class(g, scores);
  set_classes(t, positions, transformed(g, scores, classes, transform));
}

// Writes a BRANCH_MEMBER node as a chain of equalities, from the members at `position` up to a NaN.
void set_membership(ForestBuilder& forest, uint32_t node, Branch branch, const List& members,
                    size_t& position) {
  if (position == members.size())
    fail(ErrorCode::bad_attribute, "membership_values has too few sets");
  const uint32_t if_none = branch.if_false;
  branch.comparison = Comparison::equal;
  for (bool is_last = false; !is_last; node = branch.if_false) {
    branch.threshold = members.real(position++);
    is_last = std::isnan(branch.threshold) || position == members.size();
    branch.if_false = is_last ? if_none : forest.add_node();
    forest.set_branch(node, branch);
  }
}

// The leaves are listed apart, and follow the branches among the builder's nodes.
void lower_ensemble(Translation& t) {
  const BranchLists lists(t);
  const size_t branches = lists.size();
  const List true_is_leaf = List(t, "nodes_trueleafs").of_size(branches);
  const List false_is_leaf = List(t, "nodes_falseleafs").of_size(branches);
  const List target_ids(t, "leaf_targetids");
  const size_t leaves = target_ids.size();
  const List weights = List(t, "leaf_weights").of_size(leaves);
  const size_t targets = List(t, "n_targets").of_size(1).index(0);
  const auto choice = [&](const char* name, uint32_t count, uint32_t fallback) {
    const List given(t, name);
    return given.size() > 0 ? given.index(0, count) : fallback;
  };
  const DataType type = lists.type_for(t.type());
  ForestBuilder forest(type, branches + leaves, targets,
                       static_cast<Aggregate>(choice("aggregate_function", 4, 1)));

  const List roots(t, "tree_roots");
  for (size_t i = 0; i < roots.size(); ++i) forest.add_root(roots.index(i, branches));
  const auto child = [&](const List& is_leaf, const List& ids, size_t i) {
    return is_leaf.real(i) != 0 ? static_cast<uint32_t>(branches) + ids.index(i, leaves)
                                : ids.index(i, branches);
  };
  const List members(t, "membership_values");
  size_t next_member = 0;
  for (uint32_t i = 0; i < branches; ++i) {
    constexpr uint32_t member_mode = 6;
    const uint32_t mode = lists.modes.index(i, member_mode + 1);
    const Branch branch{.comparison = static_cast<Comparison>(mode),
                        .feature = lists.features.index(i),
                        .threshold = lists.thresholds.real(i),
                        .is_true_if_missing = lists.is_true_if_missing(i),
                        .if_true = child(true_is_leaf, lists.if_true, i),
                        .if_false = child(false_is_leaf, lists.if_false, i)};
    if (mode == member_mode) {
      set_membership(forest, i, branch, members, next_member);
    } else {
      forest.set_branch(i, branch);
    }
  }
  for (size_t i = 0; i < leaves; ++i) {
    forest.add_vote(static_cast<uint32_t>(branches + i), target_ids.index(i, targets),
                    weights.real(i));
  }
  Builder& g = t.builder;
  const ValueId scores = forest.finish(g, input_rows(t, type));
  const auto transform = static_cast<PostTransform>(choice("post_transform", 5, 0));
  t.set_output(0, g.cast(transformed(g, scores, targets, transform), t.type()));
}

constexpr Lowering table[] = {
    {.op_type = "ai.onnx.ml.TreeEnsemble",
     .inputs = "x",
     .types = types::reals,
     .attributes = "aggregate_function:int leaf_targetids:ints! leaf_weights:tensor! "
                   "membership_values:tensor n_targets:int nodes_falseleafs:ints! "
                   "nodes_falsenodeids:ints! nodes_featureids:ints! nodes_hitrates:tensor "
                   "nodes_missing_value_tracks_true:ints nodes_modes:tensor! nodes_splits:tensor! "
                   "nodes_trueleafs:ints! nodes_truenodeids:ints! post_transform:int "
                   "tree_roots:ints!",
     .lower = lower_ensemble},
    {.op_type = "ai.onnx.ml.TreeEnsembleClassifier",
     .inputs = "x",
     .outputs = "labels scores?",
     .types = feature_types,
     .attributes = "base_values:floats base_values_as_tensor:tensor class_ids:ints "
                   "class_nodeids:ints class_treeids:ints class_weights:floats "
                   "class_weights_as_tensor:tensor classlabels_int64s:ints "
                   "classlabels_strings:strings nodes_falsenodeids:ints nodes_featureids:ints "
                   "nodes_hitrates:floats nodes_hitrates_as_tensor:tensor "
                   "nodes_missing_value_tracks_true:ints nodes_modes:strings nodes_nodeids:ints "
                   "nodes_treeids:ints nodes_truenodeids:ints nodes_values:floats "
                   "nodes_values_as_tensor:tensor post_transform:string",
     .lower = lower_classifier},
    {.op_type = "ai.onnx.ml.TreeEnsembleRegressor",
     .inputs = "x",
     .types = feature_types,
     .attributes = "aggregate_function:string base_values:floats base_values_as_tensor:tensor "
                   "n_targets:int nodes_falsenodeids:ints nodes_featureids:ints "
                   "nodes_hitrates:floats nodes_hitrates_as_tensor:tensor "
                   "nodes_missing_value_tracks_true:ints nodes_modes:strings nodes_nodeids:ints "
                   "nodes_treeids:ints nodes_truenodeids:ints nodes_values:floats "
                   "nodes_values_as_tensor:tensor post_transform:string target_ids:ints "
                   "target_nodeids:ints target_treeids:ints target_weights:floats "
                   "target_weights_as_tensor:tensor",
     .lower = lower_regressor},
};

}  // namespace

FOURLANE_FAMILY(tree_lowerings, table)

}  // namespace fourlane::onnx
