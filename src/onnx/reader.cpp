// The field numbers are those of onnx.proto.
#include "onnx/reader.h"

#include <bit>

#include "base/engines.h"
#include "base/fail.h"
#include "onnx/file_kind.h"
#include "onnx/tensor_reader.h"

namespace fourlane::onnx {
namespace {

// Where in the model a message lies.
struct Place {
  ModelProto& model;
  size_t depth;
};

void read_graph(Message in, Place place, GraphProto& graph);

StoredTensor note_tensor(Message in, ByteRange range, bool is_sparse, Place place) {
  return {scan_tensor(in.part(range), is_sparse, place.model.external_files), range, is_sparse};
}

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

enum TypeField : uint8_t {
  tensor_type = 1,
  sequence_type = 4,
  map_type = 5,
  sparse_type = 8,
  optional_type = 9,
};

// Adds a level to what the port is so far, or returns false if the engine has no such container.
bool nest(Container& container, uint32_t kind) {
  if (container == Container::none) {
    container = kind == sequence_type ? Container::sequence
                : kind == map_type    ? Container::map
                                      : Container::optional;
  } else if (container == Container::optional && kind == sequence_type) {
    container = Container::optional_sequence;
  } else if (container == Container::sequence && kind == map_type) {
    container = Container::map_sequence;
  } else {
    return false;
  }
  return true;
}

void read_type(Message in, ValueInfo& info);

void read_container_type(Message in, uint32_t kind, ValueInfo& info) {
  enum Field : uint8_t { element = 1, map_key = 1, map_value = 2 };
  Port& port = info.port;
  if (!nest(port.container, kind)) {
    info.other_kind = "nested container";
    return;
  }
  while (in.next()) {
    if (in.field() == (kind == map_type ? map_value : element)) read_type(in.message(), info);
    if (kind == map_type && in.field() == map_key) port.key_type = named_type(in.integer());
  }
  // The values of a map are scalars, whatever the exporter declares.
  if (kind == map_type) port.shape.emplace();
}

void read_type(Message in, ValueInfo& info) {
  while (in.next()) {
    const uint32_t kind = in.field();
    if (kind == tensor_type) read_tensor_type(in.message(), info);
    if (kind == sparse_type) info.other_kind = "sparse tensor";
    if (kind != sequence_type && kind != map_type && kind != optional_type) continue;
    if (is_full_engine()) {
      read_container_type(in.message(), kind, info);
    } else {
      info.other_kind = "container";
    }
  }
}

// A tensor's type as [element type], and a sequence's as [element type, 1]. Any other is empty.
Integers type_as_list(Message in) {
  ValueInfo info;
  read_type(in, info);
  if (info.other_kind != nullptr || info.element_type == 0) return {};
  if (info.port.container == Container::sequence) return {info.element_type, 1};
  return info.port.container == Container::none ? Integers{info.element_type} : Integers{};
}

void read_value_info(Message in, ValueInfo& info) {
  enum Field : uint8_t { name = 1, type = 2 };
  while (in.next()) {
    if (in.field() == name) info.port.name = in.text();
    if (in.field() == type) read_type(in.message(), info);
  }
}

void read_attribute(Message in, Place place, NodeProto& node) {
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
    type_proto = 14,
    type = 20,
    reference,
    sparse_tensor,
  };
  using Kind = Attribute::Kind;
  // In the order of the fields above, which is also that of AttributeProto.AttributeType.
  static constexpr Kind kinds[] = {Kind::real,  Kind::integer, Kind::text,     Kind::tensor,
                                   Kind::block, Kind::reals,   Kind::integers, Kind::texts};
  Attribute attribute;
  int64_t declared_type = 0;
  int64_t type_by_field = 0;
  ByteRange nested;
  uint32_t nested_field = 0;
  std::string source;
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
      case sparse_tensor:
      case type_proto:
      case graph:
        nested = in.bytes();
        nested_field = in.field();
        break;
      case reference: source = in.text(); break;
      default: break;
    }
    if (in.field() >= real && in.field() <= texts) type_by_field = in.field() - 1;
  }
  // ONNX reserves such names for the notes of tools.
  if (attribute.name.starts_with("__")) return;
  if (!source.empty()) return node.references.push_back({attribute.name, source});
  int64_t number = declared_type != 0 ? declared_type : type_by_field;
  if (nested_field == sparse_tensor) number = tensor - 1;
  if (is_full_engine() && nested_field == type_proto) {
    attribute.integers = type_as_list(in.part(nested));
    number = attribute.integers.empty() ? 0 : integers - 1;
  }
  if (number < 1 || number > std::ssize(kinds)) {
    node.unreadable_attribute = attribute.name.empty() ? "?" : attribute.name;
    return;
  }
  attribute.kind = kinds[number - 1];
  // A writer may leave out a value that is 0 or empty.
  if (attribute.kind == Kind::real) attribute.reals.resize(1);
  if (attribute.kind == Kind::integer) attribute.integers.resize(1);
  if (attribute.kind == Kind::text) attribute.texts.resize(1);
  if (attribute.kind == Kind::tensor) {
    node.tensors.push_back(note_tensor(in, nested, nested_field == sparse_tensor, place));
    node.tensors.back().name = attribute.name;
    return;
  }
  if (attribute.kind == Kind::block) {
    attribute.integers.assign(1, std::ssize(node.graphs));
    read_graph(in.part(nested), {place.model, place.depth + 1}, node.graphs.emplace_back());
  }
  // A copy has no spare room, which in a forest's long lists comes to many megabytes.
  node.attributes.set(attribute);
}

void read_node(Message in, Place place, NodeProto& node) {
  enum Field : uint8_t { input = 1, output, name, op_type, attribute, domain = 7, overload };
  if (++place.model.node_count > max_nodes)
    fail(ErrorCode::limit, "the file has more nodes than the limit of {}", max_nodes);
  while (in.next()) {
    switch (in.field()) {
      case input: node.inputs.push_back(in.text()); break;
      case output: node.outputs.push_back(in.text()); break;
      case name: node.origin.name = in.text(); break;
      case op_type: node.origin.op_type = in.text(); break;
      case attribute:
        // Lite will refuse a forest, and could not give back the memory that its lists take.
        if (!is_full_engine() && node.origin.op_type.starts_with("TreeEnsemble")) {
          node.unreadable_attribute.assign(1, '?');  // GCC 12 warns falsely of `= "?"`.
        } else {
          read_attribute(in.message(), place, node);
        }
        break;
      case domain: node.domain = in.text(); break;
      case overload: node.overload = in.text(); break;
      default: break;
    }
  }
  for (const std::string& result : node.outputs) {
    if (node.origin.name.empty()) node.origin.name = result;
  }
}

void read_graph(Message in, Place place, GraphProto& graph) {
  enum Field : uint8_t { node = 1, initializer = 5, input = 11, output, sparse_initializer = 15 };
  check_nesting(place.depth);
  while (in.next()) {
    switch (in.field()) {
      case node: read_node(in.message(), place, graph.nodes.emplace_back()); break;
      case initializer:
      case sparse_initializer:
        graph.initializers.push_back(note_tensor(in, in.bytes(), in.field() != initializer, place));
        break;
      case input: read_value_info(in.message(), graph.inputs.emplace_back()); break;
      case output: read_value_info(in.message(), graph.outputs.emplace_back()); break;
      default: break;
    }
  }
}

void read_opset(Message in, int64_t& opset) {
  enum Field : uint8_t { domain = 1, version = 2 };
  bool is_default = true;
  int64_t number = 0;
  while (in.next()) {
    if (in.field() == domain) is_default = is_default_domain(in.text());
    if (in.field() == version) number = in.integer();
  }
  if (is_default) opset = number;
}

void read_metadata(Message in, MetadataEntry& entry) {
  enum Field : uint8_t { key = 1, value = 2 };
  while (in.next()) {
    if (in.field() == key) entry.key = in.text();
    if (in.field() == value) entry.value = in.text();
  }
}

void read_function(Message in, Place place, FunctionProto& function) {
  enum Field : uint8_t {
    name = 1,
    input = 4,
    output,
    node = 7,
    opset_import = 9,
    domain,
    default_attribute,
    overload = 13,
  };
  while (in.next()) {
    switch (in.field()) {
      case name: function.signature.origin.op_type = in.text(); break;
      case input: function.body.inputs.emplace_back().port.name = in.text(); break;
      case output: function.body.outputs.emplace_back().port.name = in.text(); break;
      case node: read_node(in.message(), place, function.body.nodes.emplace_back()); break;
      case opset_import: read_opset(in.message(), function.opset); break;
      case domain: function.signature.domain = in.text(); break;
      case default_attribute: read_attribute(in.message(), place, function.signature); break;
      case overload: function.signature.overload = in.text(); break;
      default: break;
    }
  }
}

}  // namespace

bool is_default_domain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

void check_nesting(size_t depth) {
  if (depth > max_nesting) {
    fail(ErrorCode::limit, "functions and subgraphs are nested deeper than the limit of {}",
         max_nesting);
  }
}

ModelProto read_model(File& file) {
  enum Field : uint8_t {
    ir_version = 1,
    graph = 7,
    opset_import = 8,
    metadata = 14,
    function = 25
  };
  ModelProto model;
  try {
    bool has_graph = false;
    for (Message in(file, {0, file.size()}); in.next();) {
      if (in.field() == ir_version) model.ir_version = in.integer();
      if (in.field() == opset_import) read_opset(in.message(), model.opset);
      if (in.field() == metadata) read_metadata(in.message(), model.metadata.emplace_back());
      if (in.field() == function)
        read_function(in.message(), {model, 0}, model.functions.emplace_back());
      if (in.field() == graph) read_graph(in.message(), {model, 0}, model.graph);
      has_graph = has_graph || in.field() == graph;
    }
    if (!has_graph) {
      fail(ErrorCode::bad_model,
           "the file holds no graph: it is not an ONNX model, or is cut short");
    }
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory) refuse_other_kind_of_file(file);
    throw;
  }
  return model;
}

}  // namespace fourlane::onnx
