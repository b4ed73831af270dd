#include "onnx/names.h"

#include <algorithm>

namespace fourlane::onnx {
namespace {

// How many of an operator's first inputs are data, and so may be weights that train. Any later ones
// are statistics, scales, bounds or the like. This goes by names, since most of these operators
// are lowered, and have no row.
size_t data_inputs(std::string_view op_type) {
  if (is_among("Identity OneHot Range Shape Size", op_type)) return 0;
  if (op_type == "BatchNormalization") return 3;
  const bool is_quantized = (op_type.starts_with('Q') && op_type != "QuickGelu") ||
                            op_type.find("uantize") != op_type.npos;
  return is_quantized || is_among(
                             "CastLike Clip Dropout MatMulBnb4 MatMulIntegerToFloat MatMulNBits "
                             "NegativeLogLikelihoodLoss Pad Pow Resize RotaryEmbedding "
                             "SoftmaxCrossEntropyLoss Upsample",
                             op_type)
             ? 1
             : SIZE_MAX;
}

// Empty if the message lacks the field.
std::string text_of(Message message, uint32_t field) {
  while (message.next()) {
    if (message.field() == field) return message.text();
  }
  return {};
}

// Empty if the node has none.
std::string scope_of(Message node) {
  enum Field : uint8_t { key = 1, value, metadata = 9 };
  while (node.next()) {
    if (node.field() != metadata || text_of(node.message(), key) != "pkg.torch.onnx.name_scopes")
      continue;
    // Such as ['', 'encoder', 'encoder.fc', 'linear_1'], whose last is the call, and no module.
    const std::string list = text_of(node.message(), value);
    const size_t end = list.rfind("', '");
    if (end == list.npos) break;
    const size_t start = list.rfind('\'', end - 1) + 1;
    return list.substr(start, end - start);
  }
  return {};
}

class NameCollector final : public NameListener {
 public:
  explicit NameCollector(const Graph& graph) : graph_(graph) {}

  void note_value(std::string_view name, ValueId id) override {
    names_.push_back({std::string(name), id});
  }

  void note_initializer(std::string_view name, ValueId id, Message tensor) override {
    note_value(name, id);
    const Tensor& constant = graph_.constant(id);
    if (constant.type() != DataType::float32) return;
    constexpr uint32_t doc_string = 12;
    const bool is_marked = text_of(tensor, doc_string) == parameter_mark;
    if (is_marked) note_data(id);
    names_.back().is_parameter = is_marked || constant.shape().rank() > 0;
  }

  void note_node(std::string_view op_type, const ValueIds& inputs) override {
    const size_t count = std::min(inputs.size(), data_inputs(op_type));
    for (size_t i = 0; i < count; ++i) {
      if (inputs[i] != no_value) note_data(inputs[i]);
    }
  }

  std::vector<NamedValue> finish() {
    is_data_.resize(graph_.values.size());
    for (NamedValue& named : names_) named.is_parameter &= is_data_[named.value] != 0;
    return std::move(names_);
  }

 private:
  void note_data(ValueId id) {
    is_data_.resize(graph_.values.size());
    is_data_[id] = 1;
  }

  const Graph& graph_;
  std::vector<NamedValue> names_;
  // For each value: whether a node computes with it, as opposed to taking a setting from it.
  std::vector<uint8_t> is_data_;
};

}  // namespace

std::vector<NamedValue> import_with_names(ByteSource& source, const ExternalData& external_data,
                                          Graph& graph, Defaults defaults) {
  NameCollector names(graph);
  names.defaults = defaults;
  import_model(source, external_data, graph, &names);
  return names.finish();
}

std::vector<MetadataEntry> read_scopes(ByteSource& source) {
  enum Field : uint8_t { graph_node = 1, node_name = 3, model_graph = 7 };
  std::vector<MetadataEntry> scopes;
  File file(source);
  for (Message model(file, {0, file.size()}); model.next();) {
    if (model.field() != model_graph) continue;
    for (Message graph = model.message(); graph.next();) {
      if (graph.field() != graph_node) continue;
      if (const std::string scope = scope_of(graph.message()); !scope.empty())
        scopes.push_back({text_of(graph.message(), node_name), scope});
    }
  }
  return scopes;
}

}  // namespace fourlane::onnx
