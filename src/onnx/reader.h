// The messages of an ONNX file, as far as the engine needs them. Tensors stay in the file.
#pragma once

#include "base/port.h"
#include "graph/graph.h"
#include "onnx/external_files.h"
#include "onnx/protobuf.h"

namespace fourlane::onnx {

struct StoredTensor {
  std::string name;
  ByteRange range;
  bool is_sparse = false;
};

struct ValueInfo {
  // Its type is not set, since `element_type` may be one that the engine lacks.
  Port port;
  int64_t element_type = 0;
  // What it is, if that is neither a tensor nor a container that this engine has.
  const char* other_kind = nullptr;
};

struct GraphProto;

// In the body of a function, an attribute that takes its value from one of the call.
struct AttributeReference {
  std::string name;
  std::string source;
};

struct NodeProto {
  Origin origin;
  std::string domain;
  std::string overload;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  // Without the tensors, which are listed apart under their attributes' names. The importer may
  // move them out.
  mutable Attributes attributes;
  std::vector<StoredTensor> tensors;
  std::vector<GraphProto> graphs;
  std::vector<AttributeReference> references;
  // The name of an attribute of a kind that the engine cannot hold, if there is one.
  std::string unreadable_attribute;
};

struct GraphProto {
  std::vector<NodeProto> nodes;
  std::vector<StoredTensor> initializers;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
};

struct FunctionProto {
  // The operator that it defines, and the default values of its attributes.
  NodeProto signature;
  // Of the default domain, or 0 if that is not imported.
  int64_t opset = 0;
  GraphProto body;
};

// The limit for a file, and again for its model once the functions are inlined.
inline constexpr size_t max_nodes = 1'000'000;

struct ModelProto {
  size_t node_count = 0;
  int64_t ir_version = 0;
  // Of the default domain, or 0 if that is not imported.
  int64_t opset = 0;
  GraphProto graph;
  std::vector<FunctionProto> functions;
  ExternalFiles external_files;
  std::vector<MetadataEntry> metadata;
};

bool is_default_domain(std::string_view domain);
// Throws `limit` past max_nesting.
void check_nesting(size_t depth);

ModelProto read_model(File& file);

}  // namespace fourlane::onnx
