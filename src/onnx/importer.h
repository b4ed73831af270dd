#pragma once

#include "base/byte_source.h"
#include "graph/graph.h"
#include "onnx/protobuf.h"

namespace fourlane::onnx {

// What becomes of the float32 inputs that have a default. As constants, they can train.
enum class Defaults : uint8_t { stay_inputs, become_constants };

// Hears of the values of the outermost graph in the order of their first use, and of every node.
class NameListener {
 public:
  Defaults defaults = Defaults::stay_inputs;

  virtual void note_value(std::string_view name, ValueId id) = 0;
  virtual void note_initializer(std::string_view name, ValueId id, Message tensor) = 0;
  virtual void note_node(std::string_view op_type, const ValueIds& inputs) = 0;

 protected:
  ~NameListener() = default;
};

// Fills an empty graph, whose registry is set, from an ONNX file. Only what the outputs need is
// read. If the engine lacks anything of that, one `unsupported` error lists it all.
void import_model(ByteSource& source, const ExternalData& external_data, Graph& graph,
                  NameListener* names = nullptr);

}  // namespace fourlane::onnx
