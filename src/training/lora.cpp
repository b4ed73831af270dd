// Low-rank adapters: a product y = W x becomes y = W x + B (A x) alpha / rank.
#include <cmath>

#include "api/device_api.h"
#include "api/graph_state.h"
#include "base/noise.h"
#include "onnx/lower/formula.h"
#include "onnx/names.h"
#include "ops/registry.h"
#include "passes/rewriter.h"
#include "training/lora_file.h"

namespace fourlane {
namespace lora {
namespace {

constexpr size_t default_rank = 8;

// PEFT's rule for a list of targets.
bool is_dotted_suffix(std::string_view target, std::string_view name) {
  return name.ends_with(target) &&
         (name.size() == target.size() || name[name.size() - target.size() - 1] == '.');
}

// A is uniform within 1 / sqrt(inputs), as the weights of torch.nn.Linear are, and B is zero.
void initialize(Module& module, size_t rank, uint64_t seed, SharedConstants& zeros) {
  for (const char c : module.name) seed = draw(seed, static_cast<uint8_t>(c));
  const float bound = 1 / std::sqrt(static_cast<float>(module.shape[1]));
  uint64_t position = 0;
  for (size_t i = 0; i < 2; ++i) {
    module.factors[i] = Tensor(DataType::float32, module.factor_shape(i, rank));
    for (float& element : module.factors[i].elements<float>())
      element = i == 0 ? bound * (2 * uniform<float>(draw(seed, position++)) - 1) : 0;
  }
  zeros.share(module.factors[1]);
}

// Gives the modules that the options choose their factors, and returns alpha.
double choose(const LoraOptions& options, std::vector<Module>& modules) {
  if (options.adapter) {
    if (options.rank || options.seed || !options.targets.empty())
      fail(ErrorCode::bad_attribute, "rank, targets and seed cannot be given with an adapter");
    return read_adapter(*options.adapter, options.alpha, modules);
  }
  const size_t rank = options.rank.value_or(default_rank);
  if (rank == 0) fail(ErrorCode::bad_attribute, "rank must be at least 1");
  const double alpha = storable_alpha(options.alpha.value_or(static_cast<double>(rank)));
  const uint64_t seed = draw(options.seed.value_or(0), 0);
  SharedConstants zeros;
  for (const std::string& target : options.targets) {
    const auto matches = [&](const std::string& name) {
      return !name.empty() &&
             (options.matches ? options.matches(target, name) : is_dotted_suffix(target, name));
    };
    bool is_found = false;
    for (Module& module : modules) {
      if (!matches(module.name) && !matches(module.given_name) && !matches(module.node_name) &&
          !matches(module.weights_name))
        continue;
      is_found = true;
      if (!module.factors[0]) initialize(module, rank, seed, zeros);
    }
    if (!is_found) {
      fail(ErrorCode::bad_input, "the target {} matches none of the products, which are {}",
           Quoted{target}, listed(modules));
    }
  }
  if (options.targets.empty()) {
    for (Module& module : modules) initialize(module, rank, seed, zeros);
  }
  return alpha;
}

// A product, and the values of its adapter.
struct Site {
  const Product* product = nullptr;
  std::array<ValueId, 2> factors;
  float scale;
};

// Adds the product of a QLinear node in floats, from its dequantized input `x`.
ValueId before_quantizer(Builder& g, const Node& node, ValueId x) {
  const char* const formula =
      node.is("QLinearMatMul") ? "x w s z xs bias => MatMul(x, DequantizeLinear(w, s, z))"
      : node.input(8) == no_value
          ? "x w s z xs bias => Conv(x, DequantizeLinear(w, s, z, axis=0), ...attributes)"
          : "x w s z xs bias => Conv(x, DequantizeLinear(w, s, z, axis=0), "
            "DequantizeLinear(bias, Mul(xs, s), axis=0), ...attributes)";
  const ValueIds& in = node.inputs;
  return onnx::decompose(g, formula, {x, in[3], in[4], in[5], in[1], node.input(8)},
                         node.attributes);
}

// `node` gives the product's result, which keeps its value, so that all its readers see the
// adapter.
void adapt(Rewriter& r, Node node, const Site& site) {
  const Product& product = *site.product;
  Builder& g = r.builder();
  const ValueId x = product.scale == no_value
                        ? product.x
                        : g.op("DequantizeLinear", {product.x, product.scale, product.zero_point});
  const bool is_qlinear = !is_floating(r.type(product.y));
  const ValueId base =
      is_qlinear ? before_quantizer(g, node, x) : r.add_value_like(product.y, r.type(product.y));
  g.set_origin({node.origin.op_type, node.origin.name + ".lora"});
  ValueId change = g.cast(x, DataType::float32);
  for (size_t i = 0; i < 2; ++i) {
    const ValueId factor = site.factors[i];
    if (i == 1 && site.scale != 1) change = g.op("Mul", {change, g.real(site.scale)});
    if (r.rank(factor) > 2) {
      change = g.op("Conv", {change, factor}, i == 0 ? product.window : Attributes());
    } else if (product.has_weights_on_left) {
      change = g.op("MatMul", {factor, change});
    } else {
      change = g.op("MatMul", {change, g.transpose(factor, {1, 0})});
    }
  }
  change = g.cast(change, r.type(base));
  if (is_qlinear) {
    g.op("QuantizeLinear", {g.op("Add", {base, change}), node.inputs[6], node.inputs[7]}, {},
         product.y);
  } else {
    node.outputs[0] = base;
    r.add(std::move(node));
    g.op("Add", {base, change}, {}, product.y);
  }
  r.graph().values[product.y].rank = r.rank(base);
}

// Appends each A and B to `names`.
Settings add_adapters(Graph& graph, std::vector<NamedValue>& names,
                      std::span<const MetadataEntry> scopes, const LoraOptions& options) {
  // An exported model keeps the names of its adapters.
  for (const NamedValue& named : names) {
    if (named.name.starts_with(peft_prefix) && named.name.ends_with(".lora_A.weight"))
      fail(ErrorCode::bad_input, "the model has adapters already, such as {}", Quoted{named.name});
  }
  std::vector<Module> modules = find_modules(graph, names, scopes);
  if (modules.empty())
    fail(ErrorCode::bad_input, "the model has no product with a constant matrix");
  const double alpha = choose(options, modules);
  std::vector<Site> sites(graph.values.size());
  for (const Module& module : modules) {
    if (!module.factors[0]) continue;
    Site site{.scale =
                  static_cast<float>(alpha / static_cast<double>(module.factors[0].shape()[0]))};
    for (size_t i = 0; i < 2; ++i) {
      site.factors[i] = graph.add_constant(module.factors[i]);
      names.push_back({module.factor_name(i), site.factors[i], true});
    }
    for (const Product& product : module.products) {
      site.product = &product;
      sites[product.y] = site;
    }
  }
  Rewriter::run(graph, [&](Rewriter& r, const Node& node) {
    if (node.output() == no_value || sites[node.output()].product == nullptr) return false;
    adapt(r, node, sites[node.output()]);
    return true;
  });
  return {alpha, count_alike(modules)};
}

}  // namespace
}  // namespace lora

Model DeviceApi::load_adapted(ByteSource& onnx, const ModelOptions& options,
                              std::shared_ptr<Device> device) {
  auto program = std::make_shared<Program>();
  Graph& graph = program->graph;
  graph.registry = &builtin_operators();
  std::vector<NamedValue> names =
      onnx::import_with_names(onnx, options.external_data, graph, onnx::Defaults::stay_inputs);
  lora::add_adapters(graph, names, onnx::read_scopes(onnx),
                     {.alpha = options.adapter_alpha, .adapter = options.adapter});
  return compiled(std::move(program), options, std::move(device));
}

std::vector<GraphBuilder::Value> GraphBuilder::lora(const LoraOptions& options) {
  State& state = *state_;
  if (state.has_gradients)
    fail(ErrorCode::bad_input, "call lora before gradients, which would miss the adapters");
  // On copies, so that an error changes nothing.
  Graph graph = state.graph;
  std::vector<NamedValue> names = state.names;
  const lora::Settings settings = lora::add_adapters(graph, names, state.scopes, options);
  state.adapters = {state.names.size(), names.size(), settings.alpha, settings.modules_alike};
  state.graph.values.swap(graph.values);
  state.graph.body.nodes.swap(graph.body.nodes);
  state.names.swap(names);
  state.inference.update(0, false);
  std::vector<Value> factors;
  for (size_t i = state.adapters.first; i < state.adapters.end; ++i)
    factors.push_back({state.serial, state.names[i].value});
  return factors;
}

}  // namespace fourlane
