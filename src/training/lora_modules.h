// The products with a constant matrix, which may get adapters, and PyTorch's names for them.
#pragma once

#include <array>

#include "graph/graph.h"

namespace fourlane::lora {

// y is linear in x. It is floats, unless the node is a QLinear one.
struct Product {
  ValueId x = no_value, y = no_value;
  // Those of x, if it is quantized.
  ValueId scale = no_value, zero_point = no_value;
  bool has_weights_on_left = false;
  // The strides and pads of a convolution.
  Attributes window{};
};

// A layer. It has several products if the model calls it again, or in each branch of an If.
struct Module {
  // It is unique.
  std::string name;
  // What the file calls the module, its first node, and its weights. The last two may be empty.
  std::string given_name, node_name, weights_name;
  // [outputs, inputs], and then a 1 for each axis of a convolution's window.
  Shape shape;
  std::vector<Product> products;
  // A and B. They are empty unless it gets an adapter.
  std::array<Tensor, 2> factors;

  Shape factor_shape(size_t factor, size_t rank) const;
  // As PEFT names it in a file.
  std::string factor_name(size_t factor) const;
};

inline constexpr std::string_view peft_prefix = "base_model.model.";

// In the order of their first use. The graph is as it was imported or built, before any rewrite.
// `scopes` comes from onnx::read_scopes().
std::vector<Module> find_modules(const Graph& graph, std::span<const NamedValue> names,
                                 std::span<const MetadataEntry> scopes);

// Removes `part` from the start of `text`, and returns whether it was there.
bool remove_prefix(std::string& text, std::string_view part);
// Likewise from its end.
bool remove_suffix(std::string& text, std::string_view part);

}  // namespace fourlane::lora
