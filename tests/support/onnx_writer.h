// Writes an ONNX file from a few statements, which end at a semicolon or a new line:
//
//   opset 11                           20 if it is left out; `ir_version` is set likewise
//   input x float32[2,3]               declared with this type and rank, and fed this tensor
//   input x float32[2,3] as [n,3]      declared with this shape; "as any" declares none
//   constant w float32[3,4]            an initializer
//   y z = Split x _ [1,2] axis=1       a node; "_" is left out, and a tensor may stand for a name
//   y = If c then_branch={ return x } else_branch={ t = Neg x; return t }
//   y = Loop 3 _ x body={ takes i c a; b = Neg a; return c b }
//   function Twice { takes a; b = LeakyRelu a alpha=@slope; return b }    called as local:Twice
//   return y z                         the outputs; without this, those of the last node
//   return y:2:3                       an output that is declared with this shape
//
// A node with no names before it has one output, "y". Tensors are written as in tensor_text.h.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/tensor.h"

namespace fourlane::test {

// What becomes of the tensors that stand in a node in place of a name.
enum class Literals : uint8_t { constants, first_is_input, inputs, inputs_of_any_rank };

struct OnnxFile {
  std::string bytes;
  // One for each input, in order.
  std::vector<Tensor> feeds;
};

OnnxFile write_onnx(std::string_view text, Literals literals = Literals::constants);

// Protobuf fields, for files that the statements cannot express.
std::string number_field(uint32_t field, uint64_t number);
std::string bytes_field(uint32_t field, std::string_view bytes);

}  // namespace fourlane::test
