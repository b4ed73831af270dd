// Tensors as ONNX stores them: raw, in typed fields, sparse, or in another file.
#pragma once

#include "base/tensor.h"
#include "onnx/external_files.h"
#include "onnx/protobuf.h"

namespace fourlane::onnx {

// Returns the name of a TensorProto or a SparseTensorProto, and lists the files that it lies in.
std::string scan_tensor(Message in, bool is_sparse, ExternalFiles& external_files);

// Reads a TensorProto, straight into the tensor's own memory.
Tensor read_tensor(File& file, ByteRange range, const ExternalData& external_files);
// A constant of packed 4-bit integers with each in a byte. Any other is returned as it is.
Tensor unpacked_tensor(const Tensor& tensor);
// Reads a SparseTensorProto, and fills in its zeros.
Tensor read_sparse_tensor(File& file, ByteRange range, const ExternalData& external_files);

}  // namespace fourlane::onnx
