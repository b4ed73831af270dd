// The nodes of an attention move into the block of one node, which falls back on them for shapes
// that its kernel does not take.
#include <algorithm>
#include <cmath>
#include <utility>

#include "passes/passes.h"
#include "passes/pattern.h"

namespace fourlane {
namespace {

// Every tensor here is a matrix at least, or else the block is used.
constexpr int least_rank = 2;

// One attempt, backwards from a node that may end an attention. Each taken node has one reader.
class Candidate {
 public:
  explicit Candidate(const Producers& producers)
      : producers_(producers), graph_(producers.graph()) {}

  bool find(Node& last) {
    taken_.push_back(&last);
    const Node* weighting = &last;
    if (last.is("Transpose")) {
      if (!keeps_last_axis(last)) return false;
      attributes_.set_integers("y_order", last.attributes.integers("perm"));
      weighting = take(last.inputs[0], "MatMul");
    }
    if (weighting == nullptr || !weighting->is("MatMul") ||
        graph_.values[last.output()].type != DataType::float32)
      return false;
    const Node* const softmax = take_softmax(weighting->inputs[0]);
    if (softmax == nullptr) return false;

    ValueId bias = no_value;
    const Node* product = take_product(softmax->inputs[0]);
    const Node* const sum = product == nullptr ? take(softmax->inputs[0], "Add") : nullptr;
    for (size_t side = 0; sum != nullptr && product == nullptr && side < 2; ++side) {
      product = take_product(sum->inputs[side]);
      bias = sum->inputs[1 - side];
    }
    if (product == nullptr) return false;
    const int64_t axis = softmax->attributes.integer("axis", -1);
    if (axis != -1 && (axis < 0 || axis + 1 != graph_.values[softmax->inputs[0]].rank))
      return false;
    inputs_ = {take_order(take_scales(product->inputs[0]), "q_order"),
               take_order(take_scales(product->inputs[1]), "k_order"),
               take_order(weighting->inputs[1], "v_order")};
    inputs_.push_back(bias);
    for (size_t i = 1; i < 3; ++i) take_repetition(i);
    while (inputs_.back() == no_value) inputs_.pop_back();
    // The kernel scales after the product, which an extreme scale might have kept from overflowing.
    // Constant weights are better packed once.
    return std::fabs(scale_) > 1e-4f && std::fabs(scale_) < 1e4f && !graph_.constant(inputs_[1]) &&
           !graph_.constant(inputs_[2]);
  }

  void fuse(Node& last) {
    Node fused;
    fused.op = graph_.registry->find("fourlane.Attention");
    fused.origin = softmax_origin_;
    fused.inputs = inputs_;
    fused.outputs = last.outputs;
    fused.attributes = attributes_.set_real("scale", scale_);
    const Value& result = graph_.values[last.output()];
    Subgraph& block = fused.subgraphs.emplace_back();
    block.outputs = last.outputs = {graph_.add_value(result.type, result.rank)};
    // They lie in one list, so their addresses give their order.
    while (!taken_.empty()) {
      const auto first = std::min_element(taken_.begin(), taken_.end());
      block.nodes.push_back(std::exchange(**first, Node()));
      taken_.erase(first);
    }
    last = std::move(fused);
  }

 private:
  Node* take(ValueId id, const char* op_name) {
    Node* const node = producers_.find_private(id, op_name);
    if (node != nullptr) taken_.push_back(node);
    return node;
  }

  // PyTorch follows its softmax with Where(IsNaN(weights), 0, weights).
  const Node* take_softmax(ValueId id) {
    Node* softmax = take(id, "Softmax");
    if (const Node* where = softmax == nullptr ? take(id, "Where") : nullptr) {
      const Node* const test = take(where->inputs[0], "IsNaN");
      const ValueId weights = where->inputs[2];
      if (test == nullptr || test->inputs[0] != weights || producers_.reads(weights) != 2 ||
          scalar_beside(graph_, where->inputs[1], weights, least_rank) != 0.0f) {
        return nullptr;
      }
      softmax = producers_.find(weights, "Softmax");
      taken_.push_back(softmax);
      attributes_.set_integer("replaces_nan", 1);
    }
    if (softmax != nullptr) softmax_origin_ = softmax->origin;
    return softmax;
  }

  ValueId take_scales(ValueId id) {
    for (const char* op_name : {"Mul", "Div"}) {
      const Scaling scaling = scaling_of(graph_, producers_.find_private(id, op_name), least_rank);
      if (scaling.operand == no_value) continue;
      take(id, op_name);
      scale_ *= scaling.factor;
      id = scaling.operand;
    }
    return id;
  }

  // Takes nothing if there is no product.
  const Node* take_product(ValueId id) {
    const size_t count = taken_.size();
    const Node* const product = take(take_scales(id), "MatMul");
    if (product != nullptr) return product;
    taken_.resize(count);
    scale_ = 1;
    return nullptr;
  }

  ValueId take_order(ValueId id, std::string_view attribute) {
    const Node* const transpose = producers_.find_private(id, "Transpose");
    if (transpose == nullptr || transpose->attributes.integers("perm").empty() ||
        (attribute == "q_order" && !keeps_last_axis(*transpose)))
      return id;
    attributes_.set_integers(attribute, transpose->attributes.integers("perm"));
    return take(id, "Transpose")->inputs[0];
  }

  // Where several queries share a head, exporters repeat it. The two shapes become inputs.
  void take_repetition(size_t i) {
    const Node* const reshape = producers_.find_private(inputs_[i], "Reshape");
    const Node* const expand =
        reshape != nullptr ? producers_.find_private(reshape->inputs[0], "Expand") : nullptr;
    const Node* const unsqueeze =
        expand != nullptr ? producers_.find_private(expand->inputs[0], "Unsqueeze") : nullptr;
    const Tensor& axes = graph_.constant(unsqueeze != nullptr ? unsqueeze->inputs[1] : no_value);
    if (axes.type() != DataType::int64 || axes.shape().elements() != 1 ||
        (axes.elements<int64_t>()[0] != 2 && axes.elements<int64_t>()[0] != -3)) {
      inputs_.insert(inputs_.end(), {no_value, no_value});
      return;
    }
    for (const char* op_name : {"Reshape", "Expand", "Unsqueeze"})
      inputs_[i] = take(inputs_[i], op_name)->inputs[0];
    inputs_.insert(inputs_.end(), {expand->inputs[1], reshape->inputs[1]});
  }

  const Producers& producers_;
  Graph& graph_;
  std::vector<Node*> taken_;
  ValueIds inputs_;
  Attributes attributes_;
  Origin softmax_origin_;
  float scale_ = 1;
};

}  // namespace

void fuse_attention(Graph& graph) {
  Producers producers(graph);
  for_each_subgraph(graph.body, [&](Subgraph& block) {
    producers.enter(block);
    // From the end, so that a Transpose after an attention is met first.
    for (auto node = block.nodes.rbegin(); node != block.nodes.rend(); ++node) {
      if (!node->is("Transpose") && !node->is("MatMul")) continue;
      if (Candidate candidate(producers); candidate.find(*node)) candidate.fuse(*node);
    }
    drop_moved_nodes(block);
  });
}

}  // namespace fourlane
