// The field numbers are those of onnx.proto.
#include "onnx/writer.h"

#include <algorithm>

#include "base/fail.h"
#include "graph/narrow_types.h"
#include "onnx/names.h"

namespace fourlane::onnx {
namespace {

// The bytes of a protobuf message, built field by field.
class Fields {
 public:
  const std::string& bytes() const { return bytes_; }

  Fields& number(uint32_t field, uint64_t value) { return varint(field << 3).varint(value); }
  Fields& real(uint32_t field, float value) {
    varint(field << 3 | 5).bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    return *this;
  }
  // For a field whose last `size` bytes follow these.
  Fields& begin(uint32_t field, uint64_t size) { return varint(field << 3 | 2).varint(size); }
  Fields& text(uint32_t field, std::string_view value, uint64_t following = 0) {
    begin(field, value.size() + following).bytes_ += value;
    return *this;
  }
  Fields& message(uint32_t field, const Fields& value, uint64_t following = 0) {
    return text(field, value.bytes_, following);
  }

 private:
  Fields& varint(uint64_t value) {
    for (; value >= 128; value >>= 7) bytes_ += static_cast<char>(value | 128);
    bytes_ += static_cast<char>(value);
    return *this;
  }

  std::string bytes_;
};

// Strings have no raw data.
std::span<const std::byte> data_of(const Tensor& tensor) {
  if (tensor.type() == DataType::string) return {};
  const uint64_t bits = uint64_t{tensor.shape().elements()} * bits_of(tensor.type());
  return {tensor.data(), static_cast<size_t>((bits + 7) / 8)};
}

// All of a TensorProto but its data, which comes last.
Fields tensor_head(const Tensor& tensor, std::string_view name, bool is_parameter = false) {
  enum Field : uint8_t {
    size = 1,
    type,
    string_data = 6,
    tensor_name = 8,
    raw_data,
    doc_string = 12
  };
  Fields out;
  for (const size_t each : tensor.shape()) out.number(size, each);
  out.number(type, onnx_number(tensor.type())).text(tensor_name, name);
  if (is_parameter) out.text(doc_string, parameter_mark);
  if (tensor.type() != DataType::string) return out.begin(raw_data, data_of(tensor).size());
  for (const StringRef string : tensor.elements<StringRef>()) out.text(string_data, string.text());
  return out;
}

// All of a Constant node but its data, which comes last.
Fields constant_head(const Tensor& tensor, std::string_view name) {
  enum NodeField : uint8_t { output = 2, op_type = 4, attribute };
  enum AttributeField : uint8_t { attribute_name = 1, value = 5, type = 20 };
  constexpr uint64_t tensor_type = 4;
  const size_t size = data_of(tensor).size();
  Fields fields;
  fields.text(attribute_name, "value").number(type, tensor_type);
  fields.message(value, tensor_head(tensor, ""), size);
  return Fields().text(output, name).text(op_type, "Constant").message(attribute, fields, size);
}

Fields attribute_fields(const Attribute& attribute) {
  enum Field : uint8_t { name = 1, type = 20 };
  // In the order of AttributeType. The field of each is one more than its type.
  const size_t number = std::string_view(" fistgFIS").find(static_cast<char>(attribute.kind));
  const auto field = static_cast<uint32_t>(number + 1);
  Fields out;
  out.text(name, attribute.name).number(type, number);
  for (const float value : attribute.reals) out.real(field, value);
  for (const std::string& value : attribute.texts) out.text(field, value);
  // An integer that was given for a float stands in both lists.
  for (size_t i = 0; attribute.reals.empty() && i < attribute.integers.size(); ++i)
    out.number(field, static_cast<uint64_t>(attribute.integers[i]));
  if (attribute.tensor) {
    const std::span<const std::byte> data = data_of(attribute.tensor);
    std::string whole = tensor_head(attribute.tensor, "").bytes();
    out.text(field, whole.append(reinterpret_cast<const char*>(data.data()), data.size()));
  }
  return out;
}

// The first opset that has the operator with these attributes.
int64_t least_opset(const Node& node) {
  const std::string_view op = node.op->name;
  const auto has = [&](const char* name) { return node.attributes.find(name) != nullptr; };
  if (is_among("CausalConvWithState LinearAttention", op) || (op == "Range" && has("stash_type")))
    return 27;
  if (is_among("BitCast CumProd", op)) return 26;
  if (op == "TensorScatter" || has("round_mode") || (op == "Attention" && node.inputs.size() > 6))
    return 24;
  if (is_among("Attention RotaryEmbedding", op) || has("precision") ||
      (op == "DequantizeLinear" && has("output_dtype")))
    return 23;
  // From opset 22 on, ceil_mode adds no window that starts in the padding.
  return node.attributes.integer("ceil_mode") != 0 ? 22 : 21;
}

// The first opset that has the type.
int64_t least_opset(DataType type) {
  if (type == DataType::int2 || type == DataType::uint2) return 25;
  if (type == DataType::float8e8m0) return 24;
  return type == DataType::float4e2m1 ? 23 : 21;
}

class Writer {
 public:
  Writer(const Graph& graph, std::span<const NamedValue> names)
      : graph_(graph), names_(graph.values.size()), is_parameter_(graph.values.size()) {
    const auto is_output = [&](const std::string& name) {
      return std::any_of(graph.outputs.begin(), graph.outputs.end(),
                         [&](const Port& port) { return port.name == name; });
    };
    for (const GraphInput& input : graph.inputs) {
      if (is_output(input.port.name))
        fail(ErrorCode::bad_input, "in ONNX, {} cannot name both an input and an output",
             Quoted{input.port.name});
    }
    for (const NamedValue& named : names) {
      if (!is_output(named.name) && names_[named.value].empty()) keep(named.value, named.name);
      if (named.is_parameter) is_parameter_[named.value] = 1;
    }
    for (size_t i = 0; i < graph.outputs.size(); ++i)
      keep(graph.body.outputs[i], graph.outputs[i].name);
  }

  void write(const ByteSink& sink) {
    enum Field : uint8_t { version = 1, producer, model_graph = 7, opset_import, metadata = 14 };
    enum GraphField : uint8_t { node = 1, initializer = 5 };
    const Fields body = graph_fields(graph_.body);
    std::vector<std::pair<Fields, std::span<const std::byte>>> tensors;
    uint64_t tensor_bytes = 0;
    const auto add_tensor = [&](ValueId id, const Tensor& tensor, bool is_node) {
      if (!tensor) return;
      const std::span<const std::byte> data = data_of(tensor);
      const Fields start = is_node ? constant_head(tensor, name_of(id))
                                   : tensor_head(tensor, name_of(id), is_parameter_[id] != 0);
      tensors.emplace_back(Fields().message(is_node ? node : initializer, start, data.size()),
                           data);
      tensor_bytes += tensors.back().first.bytes().size() + data.size();
    };
    for (const GraphInput& input : graph_.inputs)
      add_tensor(input.value, input.default_value, false);
    for (ValueId id = 0; id < graph_.values.size(); ++id) {
      // A float32 initializer would be taken for a weight that trains.
      const Tensor& tensor = graph_.constant(id);
      add_tensor(id, tensor, tensor.type() == DataType::float32 && is_parameter_[id] == 0);
    }

    for (const Value& value : graph_.values) opset_ = std::max(opset_, least_opset(value.type));
    Fields head;
    head.number(version, opset_ < 23   ? 10
                         : opset_ < 24 ? 11
                         : opset_ < 25 ? 12
                                       : 13)
        .text(producer, "fourlane");
    head.message(opset_import, Fields().text(1, "").number(2, opset_));
    if (uses_microsoft_) head.message(opset_import, Fields().text(1, "com.microsoft").number(2, 1));
    for (const auto& [key, value] : graph_.metadata)
      head.message(metadata, Fields().text(1, key).text(2, value));
    const uint64_t graph_bytes = tensor_bytes + body.bytes().size();
    head.begin(model_graph, graph_bytes);
    if (const uint64_t size = head.bytes().size() + graph_bytes; size > INT32_MAX)
      fail(ErrorCode::limit, "the model takes {} bytes, and an ONNX file holds 2 GB at most", size);
    sink(std::as_bytes(std::span(head.bytes())));
    // The tensors come first, since a Constant node must precede the nodes that read it.
    for (const auto& [start, data] : tensors) {
      sink(std::as_bytes(std::span(start.bytes())));
      sink(data);
    }
    sink(std::as_bytes(std::span(body.bytes())));
  }

 private:
  void keep(ValueId id, const std::string& name) {
    names_[id] = name;
    while (name.starts_with(prefix_)) prefix_ += '_';
  }

  std::string name_of(ValueId id) const {
    if (id == no_value) return {};
    return names_[id].empty() ? prefix_ + std::to_string(id) : names_[id];
  }

  static Fields type_fields(const Value& value,
                            const std::optional<std::vector<Dimension>>& shape) {
    enum TypeField : uint8_t { tensor_type = 1, sequence_type = 4, optional_type = 9 };
    Fields tensor;
    tensor.number(1, onnx_number(value.type));
    if (shape) {
      Fields sizes;
      for (const Dimension& dimension : *shape) {
        Fields one;
        if (dimension.size) one.number(1, static_cast<uint64_t>(*dimension.size));
        if (!dimension.size && !dimension.name.empty()) one.text(2, dimension.name);
        sizes.message(1, one);
      }
      tensor.message(2, sizes);
    }
    Fields type = Fields().message(tensor_type, tensor);
    if (value.container == Container::sequence || value.container == Container::optional_sequence)
      type = Fields().message(sequence_type, Fields().message(1, type));
    if (is_optional(value.container))
      type = Fields().message(optional_type, Fields().message(1, type));
    return type;
  }

  Fields value_fields(ValueId id, const std::optional<std::vector<Dimension>>& shape) const {
    return Fields().text(1, name_of(id)).message(2, type_fields(graph_.values[id], shape));
  }

  // The attribute that says what an Optional without an input would hold.
  Fields type_attribute(const Node& optional) const {
    enum Field : uint8_t { name = 1, type_proto = 14, kind = 20 };
    constexpr uint64_t type_proto_kind = 13;
    const Value& result = graph_.values[optional.output()];
    const bool is_sequence = result.container == Container::optional_sequence;
    const Value inside{.type = result.type,
                       .container = is_sequence ? Container::sequence : Container::none};
    return Fields()
        .text(name, "type")
        .number(kind, type_proto_kind)
        .message(type_proto, type_fields(inside, std::nullopt));
  }

  Fields graph_fields(const Subgraph& subgraph) {
    enum Field : uint8_t { node = 1, name, input = 11, output, value_info };
    const bool is_main = &subgraph == &graph_.body;
    Fields out;
    for (const Node& each : subgraph.nodes) {
      out.message(node, node_fields(each));
      // onnxruntime would infer the length of the past for these, and then reuse its buffer.
      for (const size_t cache : {1, 2}) {
        const ValueId id = each.output(cache);
        if (id == no_value || !each.is("com.microsoft.GroupQueryAttention")) continue;
        std::vector<Dimension> shape(4);
        shape[2].name = name_of(id) + "_length";
        out.message(value_info, value_fields(id, shape));
      }
    }
    out.text(name, is_main ? "model" : "subgraph");
    for (size_t i = 0; is_main && i < graph_.inputs.size(); ++i)
      out.message(input, value_fields(graph_.inputs[i].value, graph_.inputs[i].port.shape));
    // A loop's iteration number and its condition are scalars.
    for (size_t i = 0; i < subgraph.inputs.size(); ++i) {
      std::optional<std::vector<Dimension>> shape;
      if (i < 2) shape.emplace();
      out.message(input, value_fields(subgraph.inputs[i], shape));
    }
    for (size_t i = 0; i < subgraph.outputs.size(); ++i)
      out.message(output, value_fields(subgraph.outputs[i],
                                       is_main ? graph_.outputs[i].shape : std::nullopt));
    return out;
  }

  Fields node_fields(const Node& node) {
    enum Field : uint8_t { input = 1, output, name, op_type, attribute, domain = 7 };
    const std::string_view op = node.op->name;
    const size_t dot = op.rfind('.');
    opset_ = std::max(opset_, least_opset(node));
    Fields out;
    size_t inputs = node.inputs.size();
    while (inputs > 0 && node.inputs[inputs - 1] == no_value) --inputs;
    for (size_t i = 0; i < inputs; ++i) out.text(input, name_of(node.inputs[i]));
    for (const ValueId id : node.outputs) out.text(output, name_of(id));
    // Several nodes may come from one, and no two may share a name.
    out.text(name, node.origin.name + "/" + std::to_string(nodes_++))
        .text(op_type, op.substr(dot + 1));
    for (const Attribute& each : node.attributes.all())
      out.message(attribute, op == "Optional" ? type_attribute(node) : attribute_fields(each));
    for (size_t i = 0; i < node.subgraphs.size(); ++i) {
      const char* const key = op == "Loop" ? "body" : i == 0 ? "then_branch" : "else_branch";
      out.message(attribute,
                  Fields().text(1, key).number(20, 5).message(6, graph_fields(node.subgraphs[i])));
    }
    if (dot == op.npos) return out;
    uses_microsoft_ = true;
    return out.text(domain, op.substr(0, dot));
  }

  const Graph& graph_;
  std::vector<std::string> names_;
  std::vector<uint8_t> is_parameter_;
  // Starts each name that the writer makes up. No name that it was given starts with this.
  std::string prefix_ = "_";
  size_t nodes_ = 0;
  int64_t opset_ = 21;
  bool uses_microsoft_ = false;
};

}  // namespace

void write_model(const Graph& graph, std::span<const NamedValue> names, const ByteSink& sink) {
  Writer(graph, names).write(sink);
}

}  // namespace fourlane::onnx
