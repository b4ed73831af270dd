// The field numbers are those of onnx.proto.
#include "onnx/reader.h"

#include <bit>

#include "base/fail.h"
#include "onnx/file_kind.h"

namespace fourlane::onnx {
namespace {

void read_graph(Message in, size_t depth, GraphProto& graph);

Dimension read_dimension(Message in) {
  enum Field : uint8_t { value = 1, parameter = 2 };
  Dimension dimension;
  while (in.next()) {
    // Some exporters write -1 for a free size.
    if (in.field() == value && in.integer() >= 0) dimension.size = in.integer();
    if (in.field() == parameter) dimension.name = in.text();
  }
  return dimension;
}

void read_tensor_type(Message in, ValueInfo& info) {
  enum Field : uint8_t { element_type = 1, shape = 2, dimension_of_shape = 1 };
  while (in.next()) {
    if (in.field() == element_type) info.element_type = in.integer();
    if (in.field() != shape) continue;
    auto& dimensions = info.port.shape.emplace();
    for (Message list = in.message(); list.next();) {
      if (list.field() == dimension_of_shape) dimensions.push_back(read_dimension(list.message()));
    }
  }
}

void read_value_info(Message in, ValueInfo& info) {
  enum Field : uint8_t { name = 1, type = 2 };
  enum TypeField : uint8_t { tensor = 1, sequence = 4, map = 5, sparse_tensor = 8, optional = 9 };
  while (in.next()) {
    if (in.field() == name) info.port.name = in.text();
    if (in.field() != type) continue;
    for (Message kind = in.message(); kind.next();) {
      switch (kind.field()) {
        case tensor: read_tensor_type(kind.message(), info); break;
        case sequence: info.other_kind = "sequence"; break;
        case map: info.other_kind = "map"; break;
        case sparse_tensor: info.other_kind = "sparse tensor"; break;
        case optional: info.other_kind = "optional"; break;
        default: break;
      }
    }
  }
}

void read_attribute(Message in, size_t depth, NodeProto& node) {
  enum Field : uint8_t {
    name = 1,
    real,
    integer,
    text,
    tensor,
    graph,
    reals,
    integers,
    texts,
    type = 20,
  };
  using Kind = Attribute::Kind;
  // In the order of the fields above, which is also that of AttributeProto.AttributeType.
  static constexpr Kind kinds[] = {Kind::real,  Kind::integer, Kind::text,     Kind::tensor,
                                   Kind::block, Kind::reals,   Kind::integers, Kind::texts};
  Attribute attribute;
  int64_t declared_type = 0;
  int64_t type_by_field = 0;
  ByteRange nested;
  while (in.next()) {
    switch (in.field()) {
      case name: attribute.name = in.text(); break;
      case type: declared_type = in.integer(); break;
      case real:
      case reals:
        in.for_each_number(Wire::fixed32, [&](uint64_t bits) {
          attribute.reals.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
        });
        break;
      case integer:
      case integers:
        in.for_each_number(Wire::varint, [&](uint64_t bits) {
          attribute.integers.push_back(static_cast<int64_t>(bits));
        });
        break;
      case text:
      case texts: attribute.texts.push_back(in.text()); break;
      case tensor:
      case graph: nested = in.bytes(); break;
      default: break;
    }
    if (in.field() >= real && in.field() <= texts) type_by_field = in.field() - 1;
  }
  const int64_t number = declared_type != 0 ? declared_type : type_by_field;
  if (number < 1 || number > std::ssize(kinds)) {
    node.unreadable_attribute = attribute.name.empty() ? "?" : attribute.name;
    return;
  }
  attribute.kind = kinds[number - 1];
  // A writer may leave out a value that is 0 or empty.
  if (attribute.kind == Kind::real) attribute.reals.resize(1);
  if (attribute.kind == Kind::integer) attribute.integers.resize(1);
  if (attribute.kind == Kind::text) attribute.texts.resize(1);
  if (attribute.kind == Kind::tensor) return node.tensors.push_back({attribute.name, nested});
  if (attribute.kind == Kind::block) {
    attribute.integers.assign(1, std::ssize(node.graphs));
    read_graph(in.part(nested), depth + 1, node.graphs.emplace_back());
  }
  node.attributes.set(std::move(attribute));
}

void read_node(Message in, size_t depth, NodeProto& node) {
  enum Field : uint8_t { input = 1, output, name, op_type, attribute, domain = 7 };
  while (in.next()) {
    switch (in.field()) {
      case input: node.inputs.push_back(in.text()); break;
      case output: node.outputs.push_back(in.text()); break;
      case name: node.origin.name = in.text(); break;
      case op_type: node.origin.op_type = in.text(); break;
      case attribute: read_attribute(in.message(), depth, node); break;
      case domain: node.domain = in.text(); break;
      default: break;
    }
  }
  for (const std::string& result : node.outputs) {
    if (node.origin.name.empty()) node.origin.name = result;
  }
}

void read_graph(Message in, size_t depth, GraphProto& graph) {
  enum Field : uint8_t { node = 1, initializer = 5, input = 11, output, sparse_initializer = 15 };
  if (depth > max_nesting) {
    fail(ErrorCode::limit, "subgraphs are nested deeper than the limit of {}", max_nesting);
  }
  while (in.next()) {
    switch (in.field()) {
      case node: read_node(in.message(), depth, graph.nodes.emplace_back()); break;
      case initializer:
        graph.initializers.push_back({read_tensor_name(in.message()), in.bytes()});
        break;
      case input: read_value_info(in.message(), graph.inputs.emplace_back()); break;
      case output: read_value_info(in.message(), graph.outputs.emplace_back()); break;
      case sparse_initializer:
        fail(ErrorCode::unsupported, "the model needs what Fourlane lacks: sparse initializers");
      default: break;
    }
  }
}

void read_opset(Message in, ModelProto& model) {
  enum Field : uint8_t { domain = 1, version = 2 };
  bool is_default = true;
  int64_t number = 0;
  while (in.next()) {
    if (in.field() == domain) is_default = is_default_domain(in.text());
    if (in.field() == version) number = in.integer();
  }
  if (is_default) model.opset = number;
}

}  // namespace

std::string read_tensor_name(Message in) {
  constexpr uint32_t name = 8;
  while (in.next()) {
    if (in.field() == name) return in.text();
  }
  return {};
}

bool is_default_domain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

ModelProto read_model(File& file) {
  enum Field : uint8_t { ir_version = 1, graph = 7, opset_import = 8 };
  ModelProto model;
  try {
    bool has_graph = false;
    for (Message in(file, {0, file.size()}); in.next();) {
      if (in.field() == ir_version) model.ir_version = in.integer();
      if (in.field() == opset_import) read_opset(in.message(), model);
      if (in.field() == graph) read_graph(in.message(), 0, model.graph);
      has_graph = has_graph || in.field() == graph;
    }
    if (!has_graph) {
      fail(ErrorCode::bad_model,
           "the file holds no graph: it is not an ONNX model, or is cut short");
    }
  } catch (const Error& error) {
    if (error.code() == ErrorCode::bad_model) refuse_other_kind_of_file(file);
    throw;
  }
  return model;
}

}  // namespace fourlane::onnx
