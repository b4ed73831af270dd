// MatMul(Softmax(MatMul(q, k) * scale + mask), v) becomes one node. The nodes that it replaces move
// into its subgraph, and it falls back on them for shapes that its kernel does not take.
#include <algorithm>
#include <cmath>
#include <utility>

#include "passes/passes.h"
#include "passes/queries.h"
#include "passes/rewriter.h"

namespace fourlane {
namespace {

// The kernel takes nothing smaller than a matrix, so a value of unknown rank counts as one.
constexpr int least_rank = 2;

// Looks backwards from a node that may end an attention, and notes the nodes that belong to it. The
// graph stays as it is until fuse().
class Candidate {
 public:
  explicit Candidate(Rewriter& rewriter) : r_(rewriter) {}

  bool find(const Node& last) {
    const Node* weighting = &last;
    if (last.is("Transpose")) {
      if (!keeps_last_axis(last)) return false;
      attributes_.set_integers("y_order", last.attributes.integers("perm"));
      weighting = claim(last.inputs[0], "MatMul");
    }
    if (weighting == nullptr || !weighting->is("MatMul") ||
        r_.type(last.output()) != DataType::float32)
      return false;
    const Node* const softmax = claim_softmax(weighting->inputs[0]);
    if (softmax == nullptr) return false;

    ValueId mask = no_value;
    const Node* scores = claim_scores(softmax->inputs[0]);
    const Node* const sum = scores == nullptr ? claim(softmax->inputs[0], "Add") : nullptr;
    for (size_t side = 0; sum != nullptr && scores == nullptr && side < 2; ++side) {
      scores = claim_scores(sum->inputs[side]);
      mask = sum->inputs[1 - side];
    }
    if (scores == nullptr) return false;
    const int64_t axis = softmax->attributes.integer("axis", -1);
    if (axis != -1 && (axis < 0 || axis + 1 != r_.rank(softmax->inputs[0]))) return false;

    inputs_ = {claim_transpose(claim_scales(scores->inputs[0]), "q_order"),
               claim_transpose(claim_scales(scores->inputs[1]), "k_order"),
               claim_transpose(weighting->inputs[1], "v_order"), mask};
    claim_repetition(keys);
    claim_repetition(values);
    if (attributes_.find("k_order") == nullptr && inputs_[key_expansion] == no_value)
      claim_flat_transpose();
    while (inputs_.back() == no_value) inputs_.pop_back();
    // The kernel scales after the product, which an extreme scale might have kept from overflowing.
    // Constant keys or values are weights, which a plain product packs once.
    const auto is_weights = [&](ValueId id) { return r_.constant(id) || is_half(r_.type(id)); };
    return std::fabs(scale_) > 1e-4f && std::fabs(scale_) < 1e4f && !is_weights(inputs_[keys]) &&
           !is_weights(inputs_[values]);
  }

  void fuse(Node last) {
    Node fused;
    fused.origin = softmax_origin_;
    fused.inputs = inputs_;
    fused.outputs = last.outputs;
    fused.attributes = attributes_.set_real("scale", scale_);
    Subgraph& fallback = fused.subgraphs.emplace_back();
    // This rule adds none of these nodes, so they lie in one list, and addresses give their order.
    while (!claimed_.empty()) {
      const auto first = std::min_element(claimed_.begin(), claimed_.end());
      fallback.nodes.push_back(r_.take_producer((*first)->output()));
      claimed_.erase(first);
    }
    fallback.outputs = {r_.graph().add_value(DataType::float32, r_.rank(last.output()))};
    last.outputs = fallback.outputs;
    fallback.nodes.push_back(std::move(last));
    r_.add(std::move(fused), "fourlane.Attention");
  }

 private:
  enum Input : uint8_t { queries, keys, values, key_expansion = 4 };

  // The producer of `id`, if it is of this operator and nothing outside the attention needs it.
  const Node* claim(ValueId id, const char* op_name) {
    const Node* const node = r_.single_use_producer(id, op_name);
    if (node != nullptr) claimed_.push_back(node);
    return node;
  }

  // PyTorch follows its softmax with Where(IsNaN(weights), 0, weights).
  const Node* claim_softmax(ValueId id) {
    const Node* softmax = claim(id, "Softmax");
    if (const Node* where = claim(id, "Where")) {
      const Node* const test = claim(where->inputs[0], "IsNaN");
      const ValueId weights = where->inputs[2];
      if (test == nullptr || test->inputs[0] != weights || r_.reads(weights) != 2 ||
          broadcast_scalar(r_.graph(), where->inputs[1], weights, least_rank) != 0.0f) {
        return nullptr;
      }
      softmax = r_.producer(weights, "Softmax");
      claimed_.push_back(softmax);
      attributes_.set_integer("replaces_nan", 1);
    }
    if (softmax != nullptr) softmax_origin_ = softmax->origin;
    return softmax;
  }

  // Looks through a Mul and then a Div by a scalar, and returns what they scale.
  ValueId claim_scales(ValueId id) {
    for (const char* op_name : {"Mul", "Div"}) {
      const Scaling scaling =
          scaling_of(r_.graph(), r_.single_use_producer(id, op_name), least_rank);
      if (scaling.operand == no_value) continue;
      claim(id, op_name);
      scale_ *= scaling.factor;
      id = scaling.operand;
    }
    return id;
  }

  // The product of queries and keys. If there is none, nothing is claimed.
  const Node* claim_scores(ValueId id) {
    const size_t count = claimed_.size();
    const Node* const product = claim(claim_scales(id), "MatMul");
    if (product != nullptr) return product;
    claimed_.resize(count);
    scale_ = 1;
    return nullptr;
  }

  // Looks through a Transpose, whose order of axes becomes this attribute.
  ValueId claim_transpose(ValueId id, std::string_view attribute) {
    const Node* const transpose = r_.single_use_producer(id, "Transpose");
    if (transpose == nullptr || transpose->attributes.integers("perm").empty() ||
        (attribute == "q_order" && !keeps_last_axis(*transpose)))
      return id;
    attributes_.set_integers(attribute, transpose->attributes.integers("perm"));
    claimed_.push_back(transpose);
    return transpose->inputs[0];
  }

  // Where several query heads share a head of keys or values, exporters repeat that with Unsqueeze,
  // Expand and Reshape. The shapes of the last two become inputs, for the planner to check.
  void claim_repetition(Input input) {
    const size_t count = claimed_.size();
    const Node* const reshape = claim(inputs_[input], "Reshape");
    const Node* const expand = reshape != nullptr ? claim(reshape->inputs[0], "Expand") : nullptr;
    const Node* const unsqueeze =
        expand != nullptr ? claim(expand->inputs[0], "Unsqueeze") : nullptr;
    if (unsqueeze != nullptr && adds_axis_after_heads(*unsqueeze)) {
      inputs_[input] = unsqueeze->inputs[0];
      inputs_.insert(inputs_.end(), {expand->inputs[1], reshape->inputs[1]});
    } else {
      claimed_.resize(count);
      inputs_.insert(inputs_.end(), {no_value, no_value});
    }
  }

  // PyTorch's newer exporter transposes the keys with their batch and their heads reshaped into one
  // axis. The shapes of both Reshapes become inputs, for the planner to check.
  void claim_flat_transpose() {
    const size_t count = claimed_.size();
    const Node* const split = claim(inputs_[keys], "Reshape");
    const Node* const transpose = split != nullptr ? claim(split->inputs[0], "Transpose") : nullptr;
    const Node* const join =
        transpose != nullptr ? claim(transpose->inputs[0], "Reshape") : nullptr;
    if (join == nullptr || r_.rank(join->inputs[0]) != 4 ||
        transpose->attributes.integers("perm") != Integers{0, 2, 1})
      return claimed_.resize(count);
    attributes_.set_integers("k_order", {0, 1, 3, 2});
    inputs_[keys] = join->inputs[0];
    inputs_.insert(inputs_.end(), {join->inputs[1], split->inputs[1]});
  }

  // Its input is [batch, heads, length, depth].
  bool adds_axis_after_heads(const Node& unsqueeze) const {
    const Tensor& axes = r_.constant(unsqueeze.inputs[1]);
    return axes.type() == DataType::int64 && axes.shape().elements() == 1 &&
           (axes.elements<int64_t>()[0] == 2 || axes.elements<int64_t>()[0] == -3);
  }

  Rewriter& r_;
  std::vector<const Node*> claimed_;
  ValueIds inputs_;
  Attributes attributes_;
  Origin softmax_origin_;
  float scale_ = 1;
};

bool fuse(Rewriter& r, const Node& node) {
  Candidate candidate(r);
  if (!candidate.find(node)) return false;
  candidate.fuse(node);
  return true;
}

}  // namespace

// From the end, so that a Transpose after an attention is met first, and becomes part of it.
void fuse_attention(Graph& graph) { Rewriter::run(graph, fuse, Rewriter::Direction::backward); }

}  // namespace fourlane
