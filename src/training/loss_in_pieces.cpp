// The views of a head are run on the numbers of its rows instead of the scores. That tells which
// row of a product's input each label belongs to. A loop then runs the rest of the head, the loss
// and their gradients on a piece of the labels that count.
#include "training/loss_in_pieces.h"

#include <algorithm>
#include <utility>

#include "onnx/lower/formula.h"
#include "training/loss_head.h"

namespace fourlane {
namespace {

using autodiff::Seed;

// A piece has this many scores, or else this many rows: it reads all of the head's weights, which
// takes as long as several rows do.
constexpr int64_t scores_in_piece = 1 << 21;
constexpr int64_t least_rows_in_piece = 64;

class LossInPieces {
 public:
  LossInPieces(Graph& graph, const std::vector<DeclaredShape>& shapes, const LossHead& head,
               const ValueIds& xs, std::vector<Seed>& seeds)
      : graph_(graph),
        shapes_(shapes),
        head_(head),
        seeds_(seeds),
        is_active_(autodiff::active_values(graph, xs)),
        stand_ins_(graph.values.size()) {}

  void run(ValueId result) {
    const ValueId y = graph_.body.outputs[0];
    const ValueId dy =
        is_active_[result] == 0
            ? no_value
            : autodiff::differentiate(graph_, shapes_, y, no_value, ValueIds(1, result), seeds_)[0];
    const size_t first_seed = seeds_.size();
    const bool is_reduced = graph_.values[result].rank == 0;
    nodes_.swap(graph_.body.nodes);
    for (Node& node : nodes_) {
      if (node.output() == result) {
        // The gradient of a sum is that of its terms times one factor, which can come later.
        replace_loss(node, is_reduced, is_reduced && dy != no_value);
        continue;
      }
      if (head_.has_scores(node.output())) follow_rows(node);
      if (node.is("Shape") && head_.has_scores(node.inputs[0]))
        read_sizes(node, sizes_like(stand_ins_[node.inputs[0]], head_.classes));
      graph_.body.nodes.push_back(node);
    }
    if (!is_reduced && dy != no_value) add_loop(dy);
    for (size_t i = first_seed; is_reduced && result != y && i < seeds_.size(); ++i)
      seeds_[i].gradient = add("g dy => Mul(g, CastLike(dy, g))", seeds_[i].gradient, dy);
  }

 private:
  // Adds the nodes of a formula, which may name fewer parameters. A call with scalars is much
  // smaller than one with a list.
  [[gnu::noinline]] ValueId add(const char* formula, ValueId a, ValueId b = no_value,
                                ValueId c = no_value, ValueId d = no_value) {
    return onnx::decompose(builder_, formula, {a, b, c, d});
  }

  // Adds the node with a new output, and returns that.
  ValueId add_anew(Node& node) {
    const ValueId result = node.outputs[0] = graph_.add_value();
    builder_.set_origin(node.origin);
    builder_.add(std::move(node));
    return result;
  }

  // The sizes of `x`, but with another for its last axis.
  ValueId sizes_like(ValueId x, int64_t last) {
    return add("x last => Concat(Shape(x, end=-1), Reshape(last, [-1]), axis=0)", x,
               builder_.integer(last));
  }

  // Lets a Shape node take its sizes from a list, so that it does not keep the scores alive.
  void read_sizes(Node& shape, ValueId list) {
    shape.op = graph_.use_operator("Slice");
    shape.set_input(0, list);
    shape.set_input(1, builder_.integer(shape.attributes.integer("start")));
    shape.set_input(2, builder_.integer(shape.attributes.integer("end", max_rank)));
    shape.attributes = {};
  }

  void follow_rows(const Node& node) {
    const ValueId y = node.output();
    const HeadRole role = head_.role(y);
    builder_.set_origin(node.origin);
    if (role == HeadRole::product) {
      scores_.push_back(y);
      rows_.push_back(
          add("shape => count = ReduceProd(shape, keepdims=0);"
              "Reshape(Range(int64(0), count, int64(1)), shape, allowzero=1)",
              sizes_like(node.inputs[0], 1)));
    }
    // This gets the shape that the inputs broadcast to.
    ValueId all = no_value;
    for (size_t i = 0; i < rows_.size(); ++i) {
      if (scores_[i] != y && std::ranges::count(node.inputs, scores_[i]) == 0) continue;
      scores_[i] = y;
      if (role == HeadRole::view) {
        Node view = node;
        view.inputs[0] = rows_[i];
        if (node.is("Reshape"))
          view.inputs[1] = add("s => Concat(Slice(s, [0], [-1]), [1], axis=0)", view.inputs[1]);
        rows_[i] = add_anew(view);
      }
      all = all == no_value ? rows_[i] : add("x y => Add(x, y)", all, rows_[i]);
    }
    for (size_t i = 0; i < rows_.size(); ++i) {
      if (scores_[i] == y) rows_[i] = add("x y => Expand(x, Shape(y))", rows_[i], all);
    }
    stand_ins_[y] = all;
  }

  void replace_loss(Node& loss, bool is_reduced, bool with_gradients) {
    loss_ = &loss;
    loss.outputs.resize(1);
    Node counting = loss;
    counting.op = graph_.use_operator("fourlane.CountedLabels");
    counting.inputs[0] = rows_[0];
    counting.attributes.set_integer("classes", head_.classes);
    const ValueId divisor = graph_.add_value();
    counting.outputs.push_back(count_ = graph_.add_value());
    counting.outputs.push_back(divisor);
    counted_ = add_anew(counting);
    const ValueId losses = add_loop(
        with_gradients ? add("x y => Expand(Div(1, x), Shape(y))", divisor, counted_) : no_value);
    const ValueId value =
        is_reduced ? add("x y => Div(ReduceSum(x, keepdims=0), y)", losses, divisor)
                   : add("x y => Reshape(x, Shape(y), allowzero=1)", losses, loss.inputs[1]);
    graph_.values[value].rank = graph_.values[loss.output()].rank;
    builder_.op("ai.fourlane.StopGradient", {value}, {}, loss.output());
  }

  // Returns the loss of each position. Given the gradient for each of those, it also adds seeds.
  ValueId add_loop(ValueId dy) {
    Node loop;
    loop.op = graph_.use_operator("fourlane.Loop");
    loop.attributes.set_integer("keeps_shapes", 1);
    Subgraph& body = loop.subgraphs.emplace_back();
    // Returns the body's input for one more loop-carried value.
    const auto carry = [&](ValueId initial) {
      const ValueId input = graph_.add_value(graph_.values[initial].type);
      loop.inputs.push_back(initial);
      body.inputs.push_back(input);
      return input;
    };
    // Nodes are always added to the graph's body, so the loop's takes its place in between.
    const auto change_sides = [&] { graph_.body.nodes.swap(body.nodes); };
    // Carries a value in the shape of `like`, which starts as zeros and takes in each `part`.
    const auto collect = [&](const char* formula, ValueId like, ValueId part, ValueId at) {
      change_sides();
      const ValueId so_far = carry(add("x y => Expand(0, Shape(y))", part, like));
      change_sides();
      body.outputs.push_back(add(formula, so_far, part, at));
      loop.outputs.push_back(graph_.add_value());
      return loop.outputs.back();
    };

    builder_.set_origin(loss_->origin);
    const ValueId size =
        builder_.integer(std::max(least_rows_in_piece, scores_in_piece / head_.classes));
    const ValueId iteration = carry(add("x y => Div(Add(x, Sub(y, 1)), y)", count_, size));
    body.outputs.push_back(carry(builder_.real(1, DataType::boolean)));
    change_sides();
    const ValueId at =
        add("i size all count => first = Mul(Reshape(i, [-1]), size);"
            "Slice(all, first, Min(Add(first, size), count))",
            iteration, size, counted_, count_);
    const auto piece_of = [&](ValueId x) {
      return add("x y => Gather(Reshape(x, [-1]), y)", x, at);
    };
    const ValueId sizes = sizes_like(add("x => Unsqueeze(x, [1])", at), head_.classes);

    ValueIds copies(is_active_.size(), no_value);
    // The active values that the loop reads, and the scores that it makes.
    ValueIds xs;
    ValueIds scores;
    size_t products = 0;
    ValueId losses = no_value;
    for (const Node& original : nodes_) {
      const HeadRole role = head_.role(original.output());
      if (role == HeadRole::none && &original != loss_) continue;
      Node node = original;
      for (ValueId& id : node.inputs) {
        if (id == no_value) continue;
        if (copies[id] != no_value) {
          id = copies[id];
        } else {
          if (is_active_[id] != 0 && std::ranges::count(xs, id) == 0) xs.push_back(id);
          if (role == HeadRole::arithmetic && graph_.values[id].rank > 1)
            id = add("x => Reshape(x, [-1])", id);
        }
      }
      if (role == HeadRole::product) {
        node.inputs[0] = add("x y => Gather(Flatten(x, axis=-1), y)", node.inputs[0],
                             piece_of(rows_[products++]));
      } else if (node.op->has(Trait::softmax)) {
        node.attributes = {};
      } else if (&original == loss_) {
        node.inputs[1] = piece_of(node.inputs[1]);
        node.attributes.set_text("reduction", "none");
        losses = add_anew(node);
        break;
      }
      const ValueId copy = role == HeadRole::view ? node.inputs[0] : add_anew(node);
      copies[original.output()] = copy;
      if (role != HeadRole::weights) scores.push_back(copy);
    }
    const ValueId all_losses = collect("x y at => ScatterElements(x, at, y)", counted_, losses, at);

    if (dy != no_value) {
      // From within the loop, no size that looks fixed can be told to be so.
      const ValueIds gradients = autodiff::differentiate(graph_, {}, losses, piece_of(dy), xs);
      for (Node& node : graph_.body.nodes) {
        if (node.is("Shape") && std::ranges::count(scores, node.inputs[0]) > 0)
          read_sizes(node, sizes);
      }
      for (size_t i = 0; i < xs.size(); ++i) {
        if (gradients[i] == no_value) continue;
        // Sum works in place. An Add would become part of a product, whose result is then copied.
        seeds_.push_back({xs[i], collect("x y => Sum(x, y)", xs[i], gradients[i], at)});
      }
    }
    change_sides();
    builder_.add(std::move(loop));
    return all_losses;
  }

  Graph& graph_;
  const std::vector<DeclaredShape>& shapes_;
  const LossHead& head_;
  std::vector<Seed>& seeds_;
  Builder builder_{graph_, graph_.body};
  // The nodes as they were, and the loss among them.
  std::vector<Node> nodes_;
  const Node* loss_ = nullptr;
  // For each value, whether it depends on one of the xs.
  std::vector<uint8_t> is_active_;
  // For each value of scores, integers in its shape, but for a class axis of size 1.
  ValueIds stand_ins_;
  // For each product: the latest scores that it has led to, and the row of its input for each of
  // their positions, in the shape of their stand-in.
  ValueIds scores_, rows_;
  // The positions that are not ignored come first in this list, and `count_` tells how many.
  ValueId counted_ = no_value;
  ValueId count_ = no_value;
};

}  // namespace

std::vector<Seed> take_losses_in_pieces(Graph& graph, const std::vector<DeclaredShape>& shapes,
                                        const ValueIds& xs) {
  std::vector<Seed> seeds;
  // From the end, since one loss may feed the head of a later one. A rewrite moves the nodes.
  for (size_t position = graph.body.nodes.size(); position-- > 0;) {
    const LossHead head = find_loss_head(graph, shapes, position);
    if (head.classes == 0) continue;
    LossInPieces(graph, shapes, head, xs, seeds).run(graph.body.nodes[position].output());
    position = graph.body.nodes.size();
  }
  return seeds;
}

}  // namespace fourlane
