#include "onnx/names.h"

#include <algorithm>

#include "onnx/importer.h"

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

bool is_marked_as_parameter(Message tensor) {
  constexpr uint32_t doc_string = 12;
  while (tensor.next()) {
    if (tensor.field() == doc_string) return tensor.text() == parameter_mark;
  }
  return false;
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
    const bool is_marked = is_marked_as_parameter(tensor);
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
                                          Graph& graph) {
  NameCollector names(graph);
  import_model(source, external_data, graph, &names);
  return names.finish();
}

}  // namespace fourlane::onnx
