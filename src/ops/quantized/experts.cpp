// MoE and QMoE, the mixtures of experts. An expert is a feed-forward network of two layers. Each
// token passes through the `k` that its router scores highest, and their results are mixed.
#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/common/defaults.h"
#include "ops/quantized/block_product.h"
#include "ops/quantized/stored_weights.h"

namespace fourlane {
namespace {

using kernels::Binary;
using kernels::Unary;

constexpr float infinity = std::numeric_limits<float>::infinity();

enum class Form : uint8_t { floats, quantized };

// The layers are fc1, fc2 and fc3. The third is the linear half of a gated first layer.
enum Layer : uint8_t { up, down, linear };

// Inputs past `router_weights` belong to formats of floats with fewer than 16 bits.
enum Input : uint8_t { data, router_scores, router_weights = 14, end };

// The positions of a layer's inputs. MoE has no input at those that it lacks.
struct LayerInputs {
  size_t weights, bias, scales = end, zero_points = end;
};

bool is_quantized(const Node& node) { return node.op->variant == variant_of(Form::quantized); }

LayerInputs inputs_of(const Node& node, size_t layer) {
  if (!is_quantized(node)) return {2 + 2 * layer, 3 + 2 * layer};
  return {2 + 3 * layer, 4 + 3 * layer, 3 + 3 * layer, 11 + layer};
}

size_t bits_of(const Node& node, size_t layer) {
  static constexpr const char* names[] = {"fc1_expert_weight_bits", "fc2_expert_weight_bits",
                                          "fc3_expert_weight_bits"};
  const int64_t bits =
      node.attributes.integer(names[layer], node.attributes.integer("expert_weight_bits", 4));
  if (bits != 2 && bits != 4 && bits != 8) fail(ErrorCode::unsupported, "{} bits", bits);
  return static_cast<size_t>(bits);
}

// What happens between the two layers.
struct Activation {
  enum Function : uint8_t { relu, gelu, silu, identity, swiglu };
  // Where the linear values are that the activated ones are multiplied by.
  enum class Gating : uint8_t { none, third_layer, interleaved, halves };

  Function function;
  Gating gating = Gating::none;
  float alpha = 1, beta = 0, limit = infinity;

  explicit Activation(const Node& node)
      : function(static_cast<Function>(
            node.attributes.choice("activation_type", "relu gelu silu identity swiglu"))) {
    const Attributes& attributes = node.attributes;
    const bool has_third_layer = node.input(inputs_of(node, linear).weights) != no_value;
    if (has_third_layer) gating = Gating::third_layer;
    if (function != swiglu) return;
    const int64_t fusion = attributes.integer("swiglu_fusion");
    if (has_third_layer ? fusion != 0 : fusion != 1 && fusion != 2)
      fail(ErrorCode::bad_attribute, "swiglu_fusion must be 0 with fc3, and 1 or 2 without it");
    if (fusion != 0) gating = fusion == 1 ? Gating::interleaved : Gating::halves;
    alpha = attributes.real("activation_alpha", alpha);
    beta = attributes.real("activation_beta", beta);
    limit = attributes.real("swiglu_limit", limit);
  }

  bool is_fused() const { return gating == Gating::interleaved || gating == Gating::halves; }

  // Parts the rows of a fused first layer, each of twice `width`.
  void separate(const float* fused, size_t rows, size_t width, float* gates, float* linears) const {
    const size_t stride = gating == Gating::interleaved ? 2 : 1;
    const size_t offset = gating == Gating::interleaved ? 1 : width;
    for (size_t row = 0; row < rows; ++row, fused += 2 * width) {
      for (size_t i = 0; i < width; ++i) {
        *gates++ = fused[i * stride];
        *linears++ = fused[i * stride + offset];
      }
    }
  }

  // Leaves the result in `x`.
  void apply(const kernels::KernelSet& kernels, float* x, float* linears, size_t count) const {
    if (function == swiglu) {
      kernels.unary(Unary::clamp, -infinity, limit, x, x, count);
      kernels.unary(Unary::clamp, -limit, limit, linears, linears, count);
      kernels.binary(Binary::add, {.rows = 1, .columns = count, .b_repeats = true}, linears, &beta,
                     linears);
    }
    if (function == relu) kernels.unary(Unary::clamp, 0, infinity, x, x, count);
    if (function == gelu) kernels.unary(Unary::gelu_tanh, 0, 0, x, x, count);
    if (function == silu || function == swiglu) kernels.unary(Unary::swish, alpha, 0, x, x, count);
    if (gating != Gating::none) kernels.binary(Binary::multiply, {1, count}, x, linears, x);
  }
};

void infer_experts(Inference& inference) {
  const Node& node = inference.node();
  const Attributes& attributes = node.attributes;
  const auto is_given = [&](size_t i) { return node.input(i) != no_value; };
  const auto check_input_type = [&](size_t i, TypeSet accepted) {
    if (is_given(i)) check_type(inference.input(i).type, accepted);
  };
  attributes.choice("quant_type", "int");
  // -1 stands for the layout that the device wants, which on a CPU is the plain one.
  if (attributes.integer("weights_prepacked") != -1)
    require_default(attributes, "weights_prepacked");
  for (size_t i = end; i < node.inputs.size(); ++i) {
    if (is_given(i)) fail(ErrorCode::unsupported, "input {}", i);
  }
  if (attributes.integer("k", 1) < 1) fail(ErrorCode::bad_attribute, "k must be positive");
  if (attributes.integer("block_size") != 0) block_size_in(attributes);
  const Activation activation(node);
  if (activation.is_fused() && attributes.find("fc3_expert_weight_bits") != nullptr &&
      bits_of(node, linear) != bits_of(node, up)) {
    fail(ErrorCode::bad_attribute, "fc1 and fc3 are fused, so they must have the same bits");
  }
  check_input_type(router_weights, types::float32 | types::halves);
  for (const Layer layer : {up, down, linear}) {
    const auto [weights, bias, scales, zero_points] = inputs_of(node, layer);
    if (!is_given(weights) && (is_given(bias) || is_given(scales) || is_given(zero_points)))
      fail(ErrorCode::bad_model, "the weights of fc{} are missing", layer + 1);
    if (!is_given(weights) || !is_quantized(node)) continue;
    if (!is_given(scales)) fail(ErrorCode::bad_model, "the scales of fc{} are missing", layer + 1);
    bits_of(node, layer);
    check_input_type(weights, only(DataType::uint8));
    check_input_type(zero_points, only(DataType::uint8));
    check_input_type(scales, types::float32 | types::halves);
  }
  same_rank(inference);
}

// Gives each token a share for each expert, which is 0 for all but the chosen ones.
struct Route {
  size_t tokens, experts, chosen;
  bool normalizes, mixes_sparsely;
  // Without `weights`, the shares are the softmax of the scores.
  Address scores, weights, shares;
  // Scratch: a uint32 for each expert.
  Address ranking;

  // The best come first. As in onnxruntime, the later of two equals wins.
  void rank(const float* score, uint32_t* order) const {
    const auto key = [&](uint32_t i) {
      return std::pair(std::isnan(score[i]) ? infinity : score[i], i);
    };
    for (uint32_t i = 0; i < experts; ++i) order[i] = i;
    for (size_t i = 0; i < chosen; ++i)
      std::swap(order[i], *std::ranges::max_element(order + i, order + experts, {}, key));
  }

  // The sparse mixer of Phi-3.5-MoE. A chosen expert's share is its part of a softmax over itself
  // and those of the worse ones that are within 2% of it.
  void mix_sparsely(const float* score, const uint32_t* order, float* share) const {
    for (size_t i = 0; i < chosen; ++i) {
      const double own = score[order[i]];
      double total = 0;
      for (size_t k = i; k < experts; ++k) {
        const double other = score[order[k]];
        if (own - other <= 0.02 * std::max(std::fabs(other), own)) total += std::exp(other - own);
      }
      share[order[i]] = static_cast<float>(1 / total);
    }
  }

  void operator()(const StepContext& context) const {
    auto* const order = context.at<uint32_t>(ranking);
    for (size_t token = 0; token < tokens; ++token) {
      const float* const score = context.at(scores) + token * experts;
      float* const share = context.at(shares) + token * experts;
      rank(score, order);
      if (const float* given = context.optional(weights, token * experts)) {
        std::copy_n(given, experts, share);
      } else if (mixes_sparsely) {
        mix_sparsely(score, order, share);
      } else {
        context.kernels.softmax({1, experts, 1}, false, score, share);
      }
      for (size_t i = chosen; i < experts; ++i) share[order[i]] = 0;
      if (!normalizes) continue;
      float total = 0;
      for (size_t i = 0; i < chosen; ++i) total += share[order[i]];
      for (size_t i = 0; i < chosen; ++i)
        share[order[i]] = total != 0 ? share[order[i]] / total : 0;
    }
  }
};

// Runs each expert once, on all the tokens that have chosen it.
struct RunExperts {
  size_t tokens, experts, width, inner_width;
  Activation activation;
  std::array<StoredProduct, 3> layers;
  Address x, shares, y;
  // Scratch, with a row for each token. `rows` holds an expert's input, and then its result.
  Address rows, fused, gates, linears;

  void run_expert(const StepContext& context, size_t expert, size_t count) const {
    const auto multiply = [&](Layer layer, Address from, Address to) {
      layers[layer].run(context, expert, context.at(from), count, context.at(to));
    };
    multiply(up, rows, activation.is_fused() ? fused : gates);
    if (activation.is_fused()) {
      activation.separate(context.at(fused), count, inner_width, context.at(gates),
                          context.at(linears));
    }
    if (activation.gating == Activation::Gating::third_layer) multiply(linear, rows, linears);
    activation.apply(context.kernels, context.at(gates), context.at(linears), count * inner_width);
    multiply(down, gates, rows);
  }

  void operator()(const StepContext& context) const {
    std::fill_n(context.at(y), tokens * width, 0.0f);
    for (size_t expert = 0; expert < experts; ++expert) {
      // Calls visit(token, row, share) for each token of this expert, and counts them.
      const auto for_each_token = [&](const auto& visit) {
        size_t count = 0;
        for (size_t token = 0; token < tokens; ++token) {
          const float share = context.at(shares)[token * experts + expert];
          if (share != 0) visit(token, context.at(rows) + count++ * width, share);
        }
        return count;
      };
      const size_t count = for_each_token([&](size_t token, float* row, float /*share*/) {
        std::copy_n(context.at(x) + token * width, width, row);
      });
      if (count == 0) continue;
      run_expert(context, expert, count);
      for_each_token([&](size_t token, const float* row, float share) {
        context.kernels.weigh_rows(1, width, &share, row, width, context.at(y) + token * width);
      });
    }
  }
};

size_t values_per_element(const Node& node, Layer layer) {
  return is_quantized(node) ? 8 / bits_of(node, layer) : 1;
}

Operand float_input(Planning& p, size_t i) {
  return p.input(i) ? converted(p, p.input(i), DataType::float32) : Operand();
}

// Checks the inputs of a layer that makes `columns` values from `depth`.
StoredWeights weights_of(Planning& p, Layer layer, size_t experts, size_t depth, size_t columns) {
  const LayerInputs inputs = inputs_of(p.node(), layer);
  const size_t packing = values_per_element(p.node(), layer);
  if (depth % packing != 0)
    fail(ErrorCode::bad_shape, "a row of {} weights does not fill whole bytes", depth);
  // Older files name the last two sizes in the other order, though the elements lie the same way.
  if (columns % packing != 0 ||
      p.input(inputs.weights).shape != Shape{experts, depth, columns / packing}) {
    check_input_shape(p, inputs.weights, "a layer's weights", {experts, columns, depth / packing});
  }
  check_input_shape(p, inputs.bias, "a layer's bias", {experts, columns});
  StoredWeights stored{.depth = depth,
                       .columns = columns,
                       .values = p.input(inputs.weights),
                       .bias = p.input(inputs.bias)};
  if (!is_quantized(p.node())) return stored;

  const auto bytes_for = [&](size_t count) { return (count + packing - 1) / packing; };
  Shape scales{experts, columns};
  Shape zero_points{experts, bytes_for(columns)};
  if (p.attributes().integer("block_size") != 0 && p.input(inputs.scales).rank() != 2) {
    stored.block_size = block_size_in(p.attributes());
    if (depth % stored.block_size != 0)
      fail(ErrorCode::bad_shape, "block_size must divide a layer's {} inputs", depth);
    scales.push_back(depth / stored.block_size);
    zero_points = {experts, columns, bytes_for(scales.back())};
  }
  check_input_shape(p, inputs.scales, "a layer's scales", scales);
  check_input_shape(p, inputs.zero_points, "a layer's zero points", zero_points);
  stored.format = StoredWeights::Format::integers;
  stored.bits = 8 / packing;
  stored.column_bytes = depth / packing;
  stored.scales = float_input(p, inputs.scales);
  stored.zero_points = p.input(inputs.zero_points);
  return stored;
}

// Returns the shares, [tokens, experts].
Operand routed(Planning& p, size_t tokens, size_t experts) {
  check_input_shape(p, router_scores, "router_probs", {tokens, experts});
  check_input_shape(p, router_weights, "router_weights", {tokens, experts});
  const size_t chosen = positive_attribute(p, "k", 1);
  if (chosen > experts)
    fail(ErrorCode::bad_shape, "k is {}, but there are {} experts", chosen, experts);
  const Operand weights = float_input(p, router_weights);
  const Operand shares = p.scratch(DataType::float32, {tokens, experts});
  const Operand ranking = p.scratch(DataType::uint32, {experts});
  // onnxruntime's QMoE takes the softmax of the chosen scores alone, whatever the attribute says.
  const bool normalizes = p.attributes().integer("normalize_routing_weights") == 1 ||
                          (is_quantized(p.node()) && !weights);
  const bool mixes_sparsely = p.attributes().integer("use_sparse_mixer") != 0 && !weights;
  p.step(Route{.tokens = tokens,
               .experts = experts,
               .chosen = chosen,
               .normalizes = normalizes && !mixes_sparsely,
               .mixes_sparsely = mixes_sparsely,
               .scores = p.input(router_scores).address,
               .weights = weights.address,
               .shares = shares.address,
               .ranking = ranking.address});
  return shares;
}

void plan_experts(Planning& p) {
  const Operand& x = p.input(data);
  if (x.rank() != 2) check_input_rank(p, data, "the input", 3);
  const size_t tokens = x.shape.elements(0, x.rank() - 1);
  const size_t width = x.shape.back();
  const size_t down_weights = inputs_of(p.node(), down).weights;
  check_input_rank(p, down_weights, "the weights of fc2", 3);
  const Shape& down_shape = p.input(down_weights).shape;
  const size_t experts = down_shape[0];
  const uint64_t down_values =
      uint64_t{down_shape.elements(1, 3)} * values_per_element(p.node(), down);
  if (width == 0 || down_values < width)
    fail(ErrorCode::bad_shape, "the weights of fc2 do not fit a hidden size of {}", width);
  const size_t inner_width = checked_size(static_cast<int64_t>(down_values / width));

  const Activation activation(p.node());
  const size_t up_width =
      byte_size(DataType::uint8, {activation.is_fused() ? 2u : 1u, inner_width});
  const auto product = [&](Layer layer, size_t depth, size_t columns) {
    if (!p.input(inputs_of(p.node(), layer).weights)) return StoredProduct();
    return StoredProduct(p, weights_of(p, layer, experts, depth, columns), tokens);
  };
  const std::array layers{product(up, width, up_width), product(down, inner_width, width),
                          product(linear, width, inner_width)};
  const Operand shares = routed(p, tokens, experts);
  const Operand y = p.output(0, x.shape);
  const auto rows_of = [&](size_t length) {
    return p.scratch(DataType::float32, {tokens, length}).address;
  };
  p.step(RunExperts{
      .tokens = tokens,
      .experts = experts,
      .width = width,
      .inner_width = inner_width,
      .activation = activation,
      .layers = layers,
      .x = x.address,
      .shares = shares.address,
      .y = y.address,
      .rows = rows_of(width),
      .fused = rows_of(activation.is_fused() ? up_width : 0),
      .gates = rows_of(inner_width),
      .linears = rows_of(activation.gating != Activation::Gating::none ? inner_width : 0)});
}

// The activations stay float32, which every `accuracy_level` allows.
constexpr Operator operators[] = {
    {.name = "com.microsoft.MoE",
     .inputs = "x:T router_probs:T fc1:T fc1_bias:T? fc2:T fc2_bias:T? fc3:T? fc3_bias:T?",
     .outputs = "y:T",
     .types = types::float32,
     .attributes = "activation_alpha:float activation_beta:float activation_type:string k:int "
                   "normalize_routing_weights:int swiglu_fusion:int swiglu_limit:float "
                   "use_sparse_mixer:int",
     .infer = infer_experts,
     .plan = plan_experts,
     .variant = variant_of(Form::floats)},
    {.name = "com.microsoft.QMoE",
     .inputs = "x:T router_probs:T fc1:any fc1_scales:any? fc1_bias:T? fc2:any fc2_scales:any? "
               "fc2_bias:T? fc3:any? fc3_scales:any? fc3_bias:T? fc1_zero_points:any? "
               "fc2_zero_points:any? more:any?...",
     .outputs = "y:T",
     .types = types::float32,
     .attributes = "accuracy_level:int activation_alpha:float activation_beta:float "
                   "activation_type:string block_size:int expert_weight_bits:int "
                   "fc1_expert_weight_bits:int fc2_expert_weight_bits:int "
                   "fc3_expert_weight_bits:int k:int normalize_routing_weights:int "
                   "quant_type:string swiglu_fusion:int swiglu_limit:float "
                   "use_sparse_mixer:int weights_prepacked:int",
     .infer = infer_experts,
     .plan = plan_experts,
     .variant = variant_of(Form::quantized)},
};

}  // namespace

FOURLANE_FAMILY(experts_operators, operators)

}  // namespace fourlane
