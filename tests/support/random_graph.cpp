#include "tests/support/random_graph.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

namespace fourlane::test {
namespace {

using Sizes = std::vector<int>;
using Text = std::string;
using std::to_string;

struct Value {
  Text name;
  Sizes shape;
};

Text list(const Sizes& sizes) {
  Text text;
  for (const int size : sizes) text += (text.empty() ? "" : ",") + to_string(size);
  return "[" + text + "]";
}

// The order of evaluation of arguments differs between compilers, so each call takes its words in
// braces, and no other expression draws twice.
class Generator {
 public:
  explicit Generator(uint32_t seed) : random_(seed) {}

  Text model() {
    x_ = {"x", {pick({1, 1, 2}), pick({2, 3, 8, 16, 19}), between(3, 12), between(3, 20)}};
    text_ = "input x float32" + list(x_.shape) + " as " + list(x_.shape) + "\n";
    for (int count = between(2, 12); count > 0; --count) {
      earlier_.push_back(x_);
      add_layer();
    }
    const Text other = earlier_[between(0, static_cast<int>(earlier_.size()) - 1)].name;
    return text_ + "return " + x_.name + (other != "x" ? " " + other : "");
  }

 private:
  int between(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }
  template <class Choice>
  Choice pick(std::initializer_list<Choice> choices) {
    return choices.begin()[between(0, static_cast<int>(choices.size()) - 1)];
  }

  Text node(std::initializer_list<Text> words) {
    const Text name = "v" + to_string(++nodes_);
    Text line = name + " =";
    for (const Text& word : words) line += " " + word;
    text_.append(line).append("\n");
    return name;
  }
  void apply(std::initializer_list<Text> words) { x_.name = node(words); }

  Text noise(const Sizes& shape) { return "float32" + list(shape) + "~" + to_string(++nodes_); }
  Text weights(const Sizes& shape, int inputs) {
    return node({"Mul", noise(shape), to_string(std::sqrt(2.0 / inputs))});
  }
  // Some of the last axes of x, with some of those 1.
  Sizes broadcast_shape() {
    Sizes shape(x_.shape.begin() + between(0, 3), x_.shape.end());
    for (int& size : shape) size = pick({1, size});
    return shape;
  }

  void add_layer() {
    const bool is_large = x_.shape[1] * x_.shape[2] * x_.shape[3] > 6000;
    using Layer = void (Generator::*)();
    const auto layer = pick<Layer>(
        {&Generator::convolve, &Generator::convolve, &Generator::convolve, &Generator::activate,
         &Generator::activate, &Generator::scale, &Generator::scale, &Generator::join,
         &Generator::join, &Generator::pool, &Generator::multiply, &Generator::multiply,
         &Generator::normalize, &Generator::attend, &Generator::move});
    (this->*(is_large ? &Generator::cut : layer))();
  }

  // Gives the attributes, and moves x's shape on.
  Text window(int size, int dilation) {
    const int reach = (size - 1) * dilation;
    const int stride = std::min(x_.shape[2], x_.shape[3]) > 5 ? pick({1, 1, 2}) : 1;
    const bool may_shrink = std::min(x_.shape[2], x_.shape[3]) > reach + 4;
    const int before = may_shrink ? pick({0, reach / 2}) : reach / 2;
    const int after = may_shrink ? pick({0, reach / 2}) : reach - before;
    for (const int axis : {2, 3})
      x_.shape[axis] = (x_.shape[axis] + before + after - reach - 1) / stride + 1;
    return "kernel_shape=" + list({size, size}) + " strides=" + list({stride, stride}) +
           " pads=" + list({before, before, after, after});
  }

  void convolve() {
    const int channels = x_.shape[1];
    const int group = pick({1, 1, 1, channels, channels % 2 == 0 ? 2 : 1});
    const int size = pick({1, 1, 2, 3, 3, 3, 5});
    const int dilation = pick({1, 1, 1, 2});
    x_.shape[1] = group * (group == channels ? pick({1, 1, 2}) : pick({2, 5, 16, 17}));
    const int each = channels / group;
    apply({"Conv", x_.name, weights({x_.shape[1], each, size, size}, each * size * size),
           between(0, 1) == 0 ? "_" : noise({x_.shape[1]}), "group=" + to_string(group),
           "dilations=" + list({dilation, dilation}), window(size, dilation)});
  }

  void pool() { apply({pick({"MaxPool", "AveragePool"}), x_.name, window(between(2, 3), 1)}); }

  void activate() {
    const Text x = x_.name;
    switch (between(0, 6)) {
      case 0: return apply({"Mul", x, node({"Sigmoid", x})});
      case 1: return apply({"Clip", x, pick({"-0.5", "-1.0", "_"}), pick({"6.0", "1.5"})});
      case 2: {
        const Text gate = node({"Clip", node({"Add", x, pick({"3.0", "2.5"})}), "0.0", "6.0"});
        return apply({"Div", node({"Mul", x, gate}), "6.0"});
      }
      case 3: {
        const Text curve = node({"Erf", node({"Div", x, pick({"1.4142135", "1.5"})})});
        return apply({"Mul", node({"Mul", x, node({"Add", curve, "1.0"})}), "0.5"});
      }
      default:
        return apply({pick({"Relu", "Relu", "Tanh", "Selu", "Elu", "LeakyRelu", "HardSwish", "Gelu",
                            "Neg", "Abs", "Softplus"}),
                      x});
    }
  }

  void scale() {
    if (between(0, 2) == 0) {
      const Sizes each{x_.shape[1]};
      return apply({"BatchNormalization", x_.name, noise(each), noise(each), noise(each),
                    node({"Add", noise(each), "1.5"})});
    }
    const Text constant = noise(between(0, 1) == 0 ? broadcast_shape() : Sizes{x_.shape[1], 1, 1});
    const Text op = pick({"Add", "Sub", "Mul"});
    between(0, 1) == 0 ? apply({op, x_.name, constant}) : apply({op, constant, x_.name});
  }

  void join() {
    const auto same = std::find_if(earlier_.begin(), earlier_.end(),
                                   [&](const Value& value) { return value.shape == x_.shape; });
    const Text other = same->name != x_.name ? same->name : node({"Cos", x_.name});
    switch (between(0, 4)) {
      case 0: return apply({"Mul", node({"Sigmoid", node({"GlobalAveragePool", other})}), x_.name});
      case 1: {
        const int axis = between(1, 3);
        x_.shape[axis] *= 2;
        return apply({"Concat", x_.name, other, "axis=" + to_string(axis)});
      }
      case 2: return apply({"Add", other, x_.name});
      default: return apply({pick({"Add", "Max"}), x_.name, other});
    }
  }

  void multiply() {
    const int inner = x_.shape[3];
    x_.shape[3] = pick({2, 7, 8, 24, 33});
    const Text w = between(0, 2) == 0 ? node({"Transpose", weights({x_.shape[3], inner}, inner)})
                                      : weights({inner, x_.shape[3]}, inner);
    apply({"MatMul", x_.name, w});
    if (between(0, 1) == 0) apply({"Add", x_.name, noise({x_.shape[3]})});
  }

  void normalize() {
    const Text gain = noise({x_.shape[3]});
    const Text axes = pick({"[-1]", "[-1]", "[3]", "[1]", "[2,3]"});
    switch (between(0, 3)) {
      case 0: return apply({"LayerNormalization", x_.name, gain, "epsilon=0.05"});
      case 1:
        return apply(
            {pick({"Softmax", "LogSoftmax"}), x_.name, "axis=" + to_string(between(1, 3))});
      case 2: apply({"Sub", x_.name, node({"ReduceMean", x_.name, axes})}); break;
      default: break;
    }
    const Text variance = node({"ReduceMean", node({"Pow", x_.name, "2.0"}), axes});
    const Text deviation = node({"Sqrt", node({"Add", variance, "0.05"})});
    apply({"Mul", node({"Div", x_.name, deviation}), gain});
  }

  void attend() {
    const int length = x_.shape[2];
    const int depth = x_.shape[3];
    const Text query = node({"Tanh", x_.name});
    const Text key = node({"MatMul", query, weights({depth, depth}, depth)});
    Text scores = node({"MatMul", query, node({"Transpose", key, "perm=[0,1,3,2]"})});
    if (between(0, 2) > 0) scores = node({pick({"Mul", "Div"}), scores, pick({"0.5", "2.0"})});
    if (between(0, 1) == 0) scores = node({"Add", scores, noise({pick({1, length}), length})});
    apply({"MatMul", node({"Softmax", scores, pick({"axis=-1", "axis=3", "axis=2"})}), x_.name});
  }

  void move() {
    const Sizes old = x_.shape;
    switch (between(0, 4)) {
      case 0:
        std::swap(x_.shape[1], x_.shape[3]);
        return apply({"Reshape", x_.name, list(x_.shape)});
      case 1:
        x_.shape[2] += 1;
        x_.shape[3] += 3;
        return apply({"Pad", x_.name, "[0,0,1,1,0,0,0,2]", pick({"mode=constant", "mode=edge"})});
      case 2:
        x_.shape[2] *= 2;
        x_.shape[3] *= 2;
        return apply({"Resize", x_.name, "_ [1.0,1,2,2]", pick({"mode=linear", "mode=nearest"})});
      default: {
        const auto order = pick<Sizes>({{0, 2, 3, 1}, {0, 3, 1, 2}, {0, 1, 3, 2}, {0, 2, 1, 3}});
        for (size_t axis = 0; axis < 4; ++axis) x_.shape[axis] = old[order[axis]];
        return apply({"Transpose", x_.name, "perm=" + list(order)});
      }
    }
  }

  void cut() {
    const auto longest = std::max_element(x_.shape.begin(), x_.shape.end());
    const int end = *longest;
    *longest /= 2;
    apply({"Slice", x_.name, "[1]", list({end}),
           list({static_cast<int>(longest - x_.shape.begin())}), "[2]"});
  }

  std::mt19937 random_;
  Text text_;
  int nodes_ = 0;
  Value x_;
  std::vector<Value> earlier_;
};

}  // namespace

std::string random_graph(uint32_t seed) { return Generator(seed).model(); }

}  // namespace fourlane::test
