// MatMulBnb4, MatMulNBits of 2 bits, MoE and QMoE, against their definitions in float64.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/support/rewrites.h"

namespace fourlane::test {
namespace {

std::string text(size_t number) { return std::to_string(number); }

// A random tensor. Those of different shapes or seeds differ.
std::string random(const char* type, const Shape& shape, size_t seed = 1) {
  std::string sizes;
  for (const size_t size : shape) sizes += (sizes.empty() ? "" : ",") + text(size);
  return std::string(" ") + type + "[" + sizes + "]~" + text(seed);
}

Doubles floats_in(const std::string& tensor) {
  return to_doubles(parse_tensor(tensor.substr(1)).elements<float>());
}

// The values of `bits` in a tensor of bytes, low bits first.
Doubles integers_in(const std::string& tensor, size_t bits) {
  Doubles values;
  const Tensor bytes = parse_tensor(tensor.substr(1));
  for (const uint8_t byte : bytes.elements<uint8_t>()) {
    for (size_t shift = 0; shift < 8; shift += bits)
      values.push_back(byte >> shift & ((1 << bits) - 1));
  }
  return values;
}

// Each row of `x` times the matrix [columns, depth] at `weights`, plus the bias unless it is null.
Doubles product(std::span<const double> x, const double* weights, const double* bias, size_t depth,
                size_t columns) {
  Doubles y;
  for (size_t row = 0; row < x.size() / depth; ++row) {
    for (size_t n = 0; n < columns; ++n) {
      y.push_back(std::inner_product(weights + n * depth, weights + (n + 1) * depth,
                                     &x[row * depth], bias != nullptr ? bias[n] : 0.0));
    }
  }
  return y;
}

TEST_CASE("MatMulBnb4 multiplies by FP4 weights whose blocks run on from column to column") {
  const double magnitudes[] = {0, 0.0625, 8, 12, 4, 6, 2, 3};
  // The last has several strips.
  for (const auto [depth, columns, block] :
       {std::array<size_t, 3>{37, 5, 16}, {3, 19, 64}, {3001, 35, 32}}) {
    const size_t count = depth * columns;
    const std::string packed = random("uint8", {(count + 1) / 2});
    const std::string absmax = random("float32", {(count + block - 1) / block});
    const Doubles codes = integers_in(packed, 4);
    const Doubles scales = floats_in(absmax);
    Doubles weights(count);
    for (size_t i = 0; i < count; ++i) {
      const auto code = static_cast<size_t>(codes[i ^ 1]);
      weights[i] = (code < 8 ? 1 : -1) * magnitudes[code % 8] / 12 * scales[i / block];
    }
    for (const size_t rows : {2, 7}) {
      const std::string x = random("float32", {1, rows, depth});
      check_close("com.microsoft:MatMulBnb4" + x + packed + absmax + " quant_type=0 K=" +
                      text(depth) + " N=" + text(columns) + " block_size=" + text(block),
                  {1, rows, columns},
                  product(floats_in(x), weights.data(), nullptr, depth, columns), {1e-4});
    }
  }
}

TEST_CASE("MatMulNBits multiplies by weights of 2 bits, with each kind of zero point") {
  enum class Zeros : uint8_t { none, packed, floats };
  for (const auto [depth, columns, block] :
       {std::array<size_t, 3>{70, 5, 16}, {9, 3, 128}, {3001, 35, 64}}) {
    const size_t blocks = (depth + block - 1) / block;
    const std::string packed = random("uint8", {columns, blocks, block / 4});
    const std::string scales = random("float32", {columns, blocks});
    const std::string bias = random("float32", {columns});
    for (const Zeros kind : {Zeros::none, Zeros::packed, Zeros::floats}) {
      std::string given = " _";
      Doubles zeros(columns * blocks, 2);
      if (kind == Zeros::packed) {
        given = random("uint8", {columns, (blocks + 3) / 4});
        zeros = integers_in(given, 2);
      } else if (kind == Zeros::floats) {
        given = random("float32", {columns, blocks}, 2);
        zeros = floats_in(given);
      }
      const Doubles values = integers_in(packed, 2);
      const Doubles factors = floats_in(scales);
      Doubles weights;
      for (size_t n = 0; n < columns; ++n) {
        for (size_t k = 0; k < depth; ++k) {
          const double zero = zeros[n * (zeros.size() / columns) + k / block];
          weights.push_back((values[n * blocks * block + k] - zero) *
                            factors[n * blocks + k / block]);
        }
      }
      for (const size_t rows : {2, 7}) {
        const std::string x = random("float32", {rows, depth});
        check_close(
            "com.microsoft:MatMulNBits" + x + packed + scales + given + " _" + bias +
                " bits=2 K=" + text(depth) + " N=" + text(columns) + " block_size=" + text(block),
            {rows, columns},
            product(floats_in(x), weights.data(), floats_in(bias).data(), depth, columns), {5e-4});
      }
    }
  }
}

TEST_CASE("MatMulBnb4 with transB=0 multiplies by the transposed matrix") {
  const std::string weights = " uint8[67] float32[9] K=19 N=7 block_size=16 quant_type=1";
  for (const size_t rows : {1, 9}) {
    const std::string x = "input x float32[" + text(rows) + ",7]; ";
    const Tensor expected =
        first_output(x + "i = EyeLike float32[19,19]; t = com.microsoft:MatMulBnb4 i" + weights +
                         "; w = Transpose t; MatMul x w",
                     {});
    check_close(x + "com.microsoft:MatMulBnb4 x" + weights + " transB=0", {rows, 19},
                to_doubles(expected.elements<float>()), {1e-5, 1e-5});
  }
}

TEST_CASE("g_idx gives each row of the weights the scale and the zero point of its group") {
  // Two rows have the weights 3 and 1. Their groups have the zero points 2 and 0.
  const auto product = [](const char* weights, const char* zero_points, const char* rest) {
    return std::string("com.microsoft:MatMulNBits float32[1,2]:1,1 ") + weights +
           " float32[1,2]:10,100 " + zero_points + " " + rest + " K=2 N=1 block_size=16";
  };
  check_gives(product("uint8[1,1,1]:7", "uint8[1]:2", "int32[2]:1,0 bits=2"), "float32[1,1]:290");
  check_gives(product("uint8[1,1,1]:19", "uint8[1]:2", "int32[2]:1,0 bits=4"), "float32[1,1]:290");
  check_gives(product("uint8[1,1,2]:3,1", "uint8[2]:2,0", "int32[2]:1,0 bits=8"),
              "float32[1,1]:290");
  check_fails(product("uint8[1,1,1]:19", "_", "int32[2]:2,0"), "badIndex");
}

TEST_CASE("products by stored weights refuse what they lack, and weights of the wrong size") {
  const std::string sizes = " K=16 N=2 block_size=16";
  const std::string bnb = "com.microsoft:MatMulBnb4 float32[1,16] ";
  check_fails(bnb + "uint8[16] float32[2] quant_type=2" + sizes, "unsupported...quant_type=2");
  check_fails(bnb + "uint8[16] float32[2] quant_type=1 transB=0" + sizes, "badShape...16 and 2");
  check_fails(bnb + "uint8[15] float32[2] quant_type=1" + sizes, "must have 16 elements");
  check_fails(bnb + "uint8[16] float32[1] quant_type=1" + sizes, "must have 2 elements");
  check_fails(bnb + "uint8[15] float32[2] quant_type=1 K=15 N=2 block_size=16",
              "badShape...16 and 15");
  const std::string blocks = "com.microsoft:MatMulNBits float32[1,16] ";
  check_fails(blocks + "uint8[2,1,8] float32[2] bits=2" + sizes, "must have 8 elements");
  check_fails(blocks + "uint8[2,1,4] float32[2] uint8[1] bits=2" + sizes, "the zero points");
  check_fails(blocks + "uint8[2,1,8] float32[2] weight_prepacked=1" + sizes,
              "unsupported...weight_prepacked");
  check_gives("com.microsoft:MatMulNBits float32[0,16] uint8[2,1,4] float32[2] bits=2" + sizes,
              "float32[0,2]");
}

constexpr size_t experts = 3;

// One layer of all the experts: as a node's inputs, and as numbers.
struct Layer {
  size_t depth, columns;
  std::string inputs, zero_points;
  Doubles weights, bias;

  Doubles times(std::span<const double> x, size_t expert) const {
    return product(x, &weights[expert * columns * depth], &bias[expert * columns], depth, columns);
  }
};

// With 0 bits, it is of floats.
Layer layer_of(size_t depth, size_t columns, size_t bits, size_t block, size_t seed) {
  const std::string bias = random("float32", {experts, columns}, seed);
  if (bits == 0) {
    const std::string weights = random("float32", {experts, columns, depth}, seed);
    return {depth, columns, weights + bias, "", floats_in(weights), floats_in(bias)};
  }
  const auto bytes = [&](size_t count) { return (count * bits + 7) / 8; };
  const size_t blocks = block == 0 ? 1 : depth / block;
  const std::string packed = random("uint8", {experts, columns, bytes(depth)}, seed);
  const std::string scales = random(
      "float32", block == 0 ? Shape{experts, columns} : Shape{experts, columns, blocks}, seed + 9);
  const std::string zero_points =
      random("uint8",
             block == 0 ? Shape{experts, bytes(columns)} : Shape{experts, columns, bytes(blocks)});
  Doubles weights = integers_in(packed, bits);
  const Doubles factors = floats_in(scales);
  const Doubles zeros = integers_in(zero_points, bits);
  for (size_t i = 0; i < weights.size(); ++i) {
    const size_t column = i / depth;
    const size_t own_block = block == 0 ? 0 : i % depth / block;
    const size_t zero = block == 0 ? column / columns * (zeros.size() / experts) + column % columns
                                   : column * (zeros.size() / experts / columns) + own_block;
    weights[i] = (weights[i] - zeros[zero]) * factors[column * blocks + own_block];
  }
  return {depth, columns, packed + scales + bias, zero_points, weights, floats_in(bias)};
}

// Checks two of three experts with SwiGLU, whose shares are normalized.
void check_experts(size_t tokens, size_t width, size_t inner, size_t fusion, size_t bits,
                   size_t block) {
  const Layer up = layer_of(width, fusion == 0 ? inner : 2 * inner, bits, block, 1);
  const Layer down = layer_of(inner, width, bits, block, 2);
  const Layer third = layer_of(width, inner, bits, block, 3);
  const std::string input = random("float32", {tokens, width});
  const std::string router = random("float32", {tokens, experts});
  const Doubles x = floats_in(input);
  const Doubles scores = floats_in(router);
  Doubles y(x.size());
  for (size_t token = 0; token < tokens; ++token) {
    const std::span row(&x[token * width], width);
    const double* const score = &scores[token * experts];
    const size_t worst = std::min_element(score, score + experts) - score;
    for (const size_t expert : {(worst + 1) % experts, (worst + 2) % experts}) {
      const Doubles first = up.times(row, expert);
      Doubles hidden = third.times(row, expert);
      for (size_t i = 0; i < inner; ++i) {
        const double gate = std::min(first[fusion == 1 ? 2 * i : i], 2.0);
        const double linear = fusion == 0 ? hidden[i] : first[fusion == 1 ? 2 * i + 1 : inner + i];
        hidden[i] = gate / (1 + std::exp(-1.5 * gate)) * (std::clamp(linear, -2.0, 2.0) + 0.5);
      }
      const double share = 1 / (1 + std::exp(score[experts - worst - expert] - score[expert]));
      const Doubles result = down.times(hidden, expert);
      for (size_t i = 0; i < width; ++i) y[token * width + i] += share * result[i];
    }
  }
  std::string model = (bits == 0 ? "com.microsoft:MoE" : "com.microsoft:QMoE") + input + router +
                      up.inputs + down.inputs;
  if (fusion == 0) model += third.inputs;
  if (bits != 0) {
    model += (fusion == 0 ? "" : " _ _ _") + up.zero_points + down.zero_points +
             (fusion == 0 ? third.zero_points : "") + " expert_weight_bits=" + text(bits) +
             " block_size=" + text(block);
  }
  // The rounding error is in proportion to the weights, in each of two layers.
  check_close(model + " k=2 normalize_routing_weights=1 activation_type=swiglu swiglu_limit=2.0" +
                  " activation_alpha=1.5 activation_beta=0.5 swiglu_fusion=" + text(fusion),
              {tokens, width}, y, {bits == 8 ? 5e-2 : 5e-4});
}

TEST_CASE("MoE and QMoE match their definition, for each layout of the gates and the weights") {
  for (const size_t tokens : {1, 12}) {
    for (const size_t fusion : {0, 1, 2}) {
      check_experts(tokens, 7, 5, fusion, 0, 0);
      check_experts(tokens, 64, 32, fusion, 4, 32);
    }
    for (const size_t bits : {2, 4, 8}) {
      check_experts(tokens, 20, 12, 1, bits, 0);
      check_experts(tokens, 64, 48, 1, bits, 0);
      check_experts(tokens, 48, 16, 1, bits, 16);
    }
  }
}

// The three experts multiply by 1, 10 and 100.
const std::string scaling_experts = " float32[3,1,1]:1,10,100 _ float32[3,1,1]:1,1,1 ";

TEST_CASE("MoE mixes only the chosen experts, by their shares of the softmax") {
  const std::string mixture = "com.microsoft:MoE float32[1,1]:3 float32[1,3]:";
  check_gives(mixture + "0,0,0" + scaling_experts, "float32[1,1]:100");
  check_gives(mixture + "0,0,-inf" + scaling_experts + "k=3", "float32[1,1]:16.5");
  check_gives(mixture + "2,1,0" + scaling_experts + "normalize_routing_weights=1",
              "float32[1,1]:3");
  check_gives(mixture + "0,nan,1" + scaling_experts, "float32[1,1]:nan");
  check_gives(mixture + "1,0,0 float32[3,1,1]:1,nan,nan _ float32[3,1,1]:1,nan,nan " +
                  "normalize_routing_weights=1",
              "float32[1,1]:3");
  check_gives("com.microsoft:MoE float32[0,1] float32[0,3]" + scaling_experts, "float32[0,1]");
}

TEST_CASE("the sparse mixer shares out an expert's weight only among scores that are near it") {
  const std::string mixture = "com.microsoft:MoE float32[1,1]:3 float32[1,3]:";
  const std::string sparse = scaling_experts + "k=2 use_sparse_mixer=1 normalize_routing_weights=1";
  check_gives(mixture + "3,2,1" + sparse, "float32[1,1]:33");
  check_close(mixture + "200,100,99" + sparse, {1, 1}, {3 + 30 / (1 + std::exp(-1))}, {1e-5});
  check_close(mixture + "-100,-101,-200" + sparse, {1, 1}, {3 / (1 + std::exp(-1)) + 30}, {1e-5});
}

TEST_CASE("fc3 gates any activation") {
  check_gives(
      "com.microsoft:MoE float32[2,1]:3,-3 float32[2,1] float32[1,1,1]:2 _ float32[1,1,1]:1 _ "
      "float32[1,1,1]:5",
      "float32[2,1]:90,0");
}

TEST_CASE("MoE and QMoE refuse what they lack, and shapes that do not fit") {
  const std::string mixture = "com.microsoft:MoE float32[1,1] float32[1,3]";
  check_fails(mixture + scaling_experts + "k=4", "badShape...3 experts");
  check_fails(mixture + scaling_experts + "activation_type=geglu", "unsupported...geglu");
  check_fails(mixture + scaling_experts + "activation_type=swiglu", "badAttribute...swiglu_fusion");
  check_fails(mixture + scaling_experts + "float32[2,1]", "badShape...bias");
  check_fails(mixture + " float32[2,1,1] _ float32[3,1,1]", "badShape...weights");
  check_fails("com.microsoft:MoE float32[2,1] float32[1,3]" + scaling_experts,
              "badShape...router_probs");
  const std::string quantized =
      "com.microsoft:QMoE float32[1,2] float32[1,3] uint8[3,2,1] float32[3,2] _ uint8[3,2,1] ";
  check_fails(quantized, "badModel...scales of fc2");
  check_fails(quantized + "float32[3,1]", "badShape...scales");
  check_fails(quantized + "float32[3,2] _ _ _ _ uint8[3,2]", "badShape...zero points");
  check_fails(quantized + "float32[3,2,1] block_size=16", "badShape...block_size");
  check_fails(quantized + "float32[3,2] expert_weight_bits=3", "unsupported...3 bits");
  check_fails(quantized + "float32[3,2] weights_prepacked=1", "unsupported...weights_prepacked");
  check_fails(quantized + "float32[3,2] quant_type=fp4", "unsupported...fp4");
  check_fails(quantized + "float32[3,2] _ _ _ _ _ _ _ _ float32[3]", "unsupported...input 15");
}

TEST_CASE("stored weights work with float16") {
  // 0x3c00 is 1, and 0x4000 is 2.
  const std::string one = "float16[1,1]:0x3c00 ";
  check_gives("com.microsoft:QMoE " + one + one + "uint8[1,1,1]:130 " + one +
                  "_ uint8[1,1,1]:129 float32[1,1]:1 expert_weight_bits=8",
              "float16[1,1]:0x4000");
  check_gives("com.microsoft:MatMulBnb4 " + one +
                  "uint8[1]:240 float16[1]:0x4000 K=1 N=1 block_size=16 quant_type=1",
              "float16[1,1]:0x4000");
  check_gives("com.microsoft:MatMulNBits " + one + "uint8[1,1,4]:3,0,0,0 " + one + one +
                  "K=1 N=1 block_size=16 bits=2",
              "float16[1,1]:0x4000");
}

}  // namespace
}  // namespace fourlane::test
