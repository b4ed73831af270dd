// Saved adapters hold these names, so a file's modules must keep them from release to release.
#include "training/lora_modules.h"

#include <algorithm>

#include "base/fail.h"
#include "graph/operator.h"

namespace fourlane::lora {
namespace {

bool contains(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

void cut_at(std::string& text, std::string_view part) {
  text.resize(std::min(text.size(), text.rfind(part)));
}

// Without the numbers at its end that follow `separator`.
std::string_view unnumbered(std::string_view name, char separator) {
  for (size_t last = 0;
       (last = name.find_last_not_of("0123456789")) != name.npos && name[last] == separator;)
    name = name.substr(0, last);
  return name;
}

// "layer1.0.conv1" for the node "/layer1/layer1.0/conv1/Conv". PyTorch's exporter repeats the name
// of a container in those of its members. Empty if the name has no path.
std::string path_of_node(std::string_view name) {
  std::string path;
  for (size_t end = 0; (end = name.find('/')) != name.npos;) {
    const std::string part = std::string(name.substr(0, end)) + '.';
    name.remove_prefix(end + 1);
    if (end > 0 && !name.starts_with(part)) path += part;
  }
  remove_suffix(path, ".");
  return path;
}

class Finder {
 public:
  Finder(const Graph& graph, std::span<const NamedValue> names,
         std::span<const MetadataEntry> scopes)
      : graph_(graph),
        names_(names),
        scopes_(scopes),
        reads_(count_reads(graph)),
        producers_(graph.values.size()) {}

  std::vector<Module> run() {
    visit(graph_.body);
    // An exporter's wrapper holds the model as "model", which these two names give away.
    const bool is_wrapped = std::ranges::any_of(modules_, [](const Module& module) {
      return module.name.starts_with("model.model.") || module.name == "model.lm_head";
    });
    for (size_t i = 0; is_wrapped && i < modules_.size(); ++i) {
      std::string name = modules_[i].name;
      if (remove_prefix(name, "model.") && !is_taken(name)) modules_[i].name = name;
    }
    return std::move(modules_);
  }

 private:
  // The constant that a product's weights come from, and its axes of outputs and of inputs.
  struct Weights {
    ValueId constant;
    std::array<size_t, 2> axes;
  };

  // Where a module was last seen.
  struct Sighting {
    Weights weights;
    const Subgraph* subgraph;
  };

  void visit(const Subgraph& subgraph) {
    for (const Node& node : subgraph.nodes) {
      for (const Subgraph& inner : node.subgraphs) visit(inner);
      for (const ValueId id : node.outputs) {
        if (id != no_value) producers_[id] = &node;
      }
      const ValueId y = node.output();
      if (y == no_value) continue;
      if (node.is("Mul")) {
        try_integer_product(subgraph, node);
      } else if (is_among("QLinearMatMul QLinearConv", node.op->name)) {
        // An input with a scale for each row is no DequantizeLinear's.
        if (graph_.values[node.inputs[1]].rank == 0 ||
            constant(node.inputs[1]).shape().elements() == 1)
          try_product(subgraph, node, {node.inputs[0], y, node.inputs[1], node.inputs[2]}, 3);
      } else if (is_floating(graph_.values[y].type) &&
                 is_among("MatMul Conv fourlane.BlockMatMul fourlane.TwoBitMatMul "
                          "com.microsoft.MatMulBnb4",
                          node.op->name)) {
        if (!try_product(subgraph, node, {node.inputs[0], y}, 1) && node.is("MatMul"))
          try_product(subgraph, node, {node.inputs[1], y}, 0);
      }
    }
  }

  // An input's default counts, since a GraphBuilder makes a constant of it.
  const Tensor& constant(ValueId id) const {
    for (const GraphInput& input : graph_.inputs) {
      if (input.value == id) return input.default_value;
    }
    return graph_.constant(id);
  }

  // Null unless it is one of these operators.
  const Node* producer(ValueId id, std::string_view op_names) const {
    const Node* const node = producers_[id];
    return node != nullptr && is_among(op_names, node->op->name) ? node : nullptr;
  }

  // Lists what is multiplied to give `id`.
  void list_factors(ValueId id, int depth, ValueIds& factors) const {
    const Node* const node = depth > 0 ? producer(id, "Mul Cast") : nullptr;
    if (node == nullptr) return factors.push_back(id);
    for (const ValueId input : node->inputs) list_factors(input, depth - 1, factors);
  }

  // The float result of an integer product is its sums times the scales of the input and of the
  // weights.
  void try_integer_product(const Subgraph& subgraph, const Node& mul) {
    ValueIds factors;
    list_factors(mul.output(), 4, factors);
    for (ValueId id : factors) {
      // A convolution's bias is added to its sums.
      if (const Node* const add = producer(id, "Add")) id = add->inputs[0];
      const Node* const sums = producer(id, "MatMulInteger ConvInteger");
      if (sums == nullptr) continue;
      const Node* const quantizer = producer(sums->inputs[0], "DynamicQuantizeLinear");
      if (mul.origin.op_type == "QGemm" && sums->origin.name == mul.origin.name) {
        // Its lowering multiplies the sums by Mul(input scale, weight scale).
        const ValueId scale = producers_[mul.inputs[1]]->inputs[0];
        try_product(subgraph, *sums, {sums->inputs[0], mul.output(), scale, sums->input(2)}, 1);
      } else if (quantizer != nullptr && factors.size() == 3 &&
                 std::ranges::count(factors, quantizer->output(1)) == 1) {
        try_product(subgraph, *sums, {quantizer->inputs[0], mul.output()}, 1);
      }
    }
  }

  Weights weights_behind(Weights weights) const {
    while (const Node* const node =
               producer(weights.constant,
                        "Transpose fourlane.MoveAxis Cast DequantizeLinear QuantizeLinear "
                        "DynamicQuantizeLinear fourlane.NarrowCast "
                        "fourlane.NarrowDequantizeLinear ai.fourlane.StopGradient")) {
      const Attributes& attributes = node->attributes;
      const int rank = graph_.values[weights.constant].rank;
      if (rank < 2) break;
      if (node->is("Transpose")) {
        const Integers order = attributes.integers("perm");
        for (size_t& axis : weights.axes) axis = order.empty() ? rank - 1 - axis : order[axis];
      } else if (node->is("fourlane.MoveAxis")) {
        if (rank != 2) break;
        if ((attributes.integer("from") - attributes.integer("to")) % 2 != 0)
          std::swap(weights.axes[0], weights.axes[1]);
      }
      weights.constant = node->inputs[0];
    }
    return weights;
  }

  // Whether `id` is made of integers or constants, as positions are, and not of a float input.
  bool is_like_positions(ValueId id) const {
    while (is_floating(graph_.values[id].type) && producers_[id] != nullptr &&
           producers_[id]->input(0) != no_value)
      id = producers_[id]->inputs[0];
    return !is_floating(graph_.values[id].type) || constant(id);
  }

  // [outputs, inputs, ...], or of rank 0 if these weights get no adapter.
  Shape shape_of(const Node& node, const Weights& weights) const {
    const Attributes& attributes = node.attributes;
    if (attributes.find("K") != nullptr)
      return {checked_size(attributes.integer("N")), checked_size(attributes.integer("K"))};
    const Shape& stored = constant(weights.constant).shape();
    const bool is_convolution = contains(node.op->name, "Conv");
    if (is_convolution ? stored.rank() < 3 : stored.rank() != 2) return {};
    Shape shape{stored[weights.axes[0]], stored[weights.axes[1]]};
    while (shape.rank() < stored.rank()) shape.push_back(1);
    const bool is_pointwise = shape.elements() == stored.elements();
    return is_pointwise && attributes.integer("group", 1) == 1 ? shape : Shape();
  }

  // The weights are input `side` of the node.
  bool try_product(const Subgraph& subgraph, const Node& node, Product product, size_t side) {
    // Other operators are decomposed into products by tables of their own.
    const std::string& op_type = node.origin.op_type;
    if (!contains(op_type, "MatMul") && !contains(op_type, "Gemm") && !contains(op_type, "Conv") &&
        !op_type.ends_with("Attention"))
      return false;
    const size_t outputs_axis = side == 0 || contains(node.op->name, "Conv") ? 0 : 1;
    const Weights weights = weights_behind({node.inputs[side], {outputs_axis, 1 - outputs_axis}});
    Module module;
    module.shape = shape_of(node, weights);
    // Positions times a row of frequencies are no layer.
    if (module.shape.rank() == 0 || module.shape.elements() == 0 ||
        (module.shape[1] == 1 && is_like_positions(product.x)))
      return false;
    // Each time that Fourlane writes a file, it adds a number to the name of each node.
    module.node_name = unnumbered(node.origin.name, '/');
    module.weights_name = name_of(weights.constant);
    std::string path = path_of_node(module.node_name);
    for (const auto& [node_name, scope] : scopes_) {
      if (node_name == module.node_name) path = scope;
    }
    module.given_name = path.empty() ? name_without_path(module, subgraph, product.y) : path;
    product.has_weights_on_left = side == 0;
    product.window = node.attributes;
    module_for(module, {weights, &subgraph}, !path.empty()).products.push_back(std::move(product));
    return true;
  }

  std::string name_of(ValueId id) const {
    const auto named = std::ranges::find(names_, id, &NamedValue::value);
    return named != names_.end() ? named->name : "";
  }

  std::string name_without_path(const Module& module, const Subgraph& subgraph, ValueId y) const {
    std::string name = module.weights_name;
    if (contains(name, ".weight")) {
      cut_at(name, ".weight");
      remove_suffix(name, ".MatMul");
      return name;
    }
    // torch.export renames the weights that it transposes, but not their bias. It merges equal
    // biases, whose one name then says nothing.
    for (const Node& node : subgraph.nodes) {
      if (!node.is("Add") || node.inputs[0] != y || reads_[node.inputs[1]] != 1) continue;
      if (std::string bias = name_of(node.inputs[1]); remove_suffix(bias, ".bias")) return bias;
    }
    // The builder calls a node without a label "#1", and writes a nameless constant as "_1".
    if (!module.node_name.empty() && module.node_name[0] != '#' && unnumbered(name, '_').empty())
      name = module.node_name;
    if (name.empty()) return "product";
    for (const char* mark : {"_Q4", "_Q8", "_DQ", "_quantized"}) remove_suffix(name, mark);
    return name;
  }

  bool is_taken(const std::string& name) const {
    return std::ranges::count(modules_, name, &Module::name) > 0;
  }

  // Adds the module, unless it has been seen before.
  Module& module_for(Module& module, const Sighting& sighting, bool has_path) {
    size_t namesakes = 0;
    for (size_t i = 0; i < modules_.size(); ++i) {
      Module& other = modules_[i];
      Sighting& last = sightings_[i];
      const bool is_namesake = other.given_name == module.given_name;
      // The second call of "query" is exported as "query_1".
      const bool is_called_again =
          last.weights.constant == sighting.weights.constant &&
          last.weights.axes[0] == sighting.weights.axes[0] &&
          (is_namesake || unnumbered(module.given_name, '_') == other.given_name);
      const bool is_in_other_branch = has_path && is_namesake && last.subgraph != sighting.subgraph;
      if ((is_called_again || is_in_other_branch) && other.shape == module.shape) {
        last = sighting;
        return other;
      }
      namesakes += is_namesake ? 1 : 0;
    }
    std::string name = module.given_name;
    // onnxruntime-genai's builder, whose weights end in "MatMul.weight" or, once converted, in
    // "MatMul_weight", shortens "self_attn".
    if (const size_t at = name.find(".attn.");
        at != name.npos && (contains(module.weights_name, "MatMul.weight") ||
                            contains(module.weights_name, "MatMul_weight")))
      name.insert(at + 1, "self_");
    do {
      module.name = namesakes == 0 ? name : name + fill_in("_{}", {namesakes});
      ++namesakes;
    } while (is_taken(module.name));
    sightings_.push_back(sighting);
    return modules_.emplace_back(std::move(module));
  }

  const Graph& graph_;
  std::span<const NamedValue> names_;
  std::span<const MetadataEntry> scopes_;
  std::vector<uint32_t> reads_;
  // For each value that has been passed, in any subgraph.
  std::vector<const Node*> producers_;
  std::vector<Module> modules_;
  std::vector<Sighting> sightings_;
};

}  // namespace

Shape Module::factor_shape(size_t factor, size_t rank) const {
  Shape result = shape;
  result[factor] = rank;
  return result;
}

std::string Module::factor_name(size_t factor) const {
  return std::string(peft_prefix) + name + (factor == 0 ? ".lora_A.weight" : ".lora_B.weight");
}

std::vector<Module> find_modules(const Graph& graph, std::span<const NamedValue> names,
                                 std::span<const MetadataEntry> scopes) {
  return Finder(graph, names, scopes).run();
}

bool remove_prefix(std::string& text, std::string_view part) {
  if (!text.starts_with(part)) return false;
  text.erase(0, part.size());
  return true;
}

bool remove_suffix(std::string& text, std::string_view part) {
  if (!text.ends_with(part)) return false;
  text.resize(text.size() - part.size());
  return true;
}

}  // namespace fourlane::lora
