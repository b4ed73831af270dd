#include "api/device_api.h"
#include "api/program.h"
#include "base/bytes_in_memory.h"
#include "graph/printer.h"
#include "onnx/importer.h"
#include "onnx/tensor_reader.h"
#include "ops/registry.h"

namespace fourlane {

NamedTensor read_onnx_tensor(std::span<const std::byte> bytes) {
  BytesInMemory source(bytes);
  onnx::File file(source);
  const onnx::ByteRange all{0, file.size()};
  onnx::ExternalFiles external_files;
  return {onnx::scan_tensor({file, all}, false, external_files), onnx::read_tensor(file, all, {})};
}

Tensor unpacked(const Tensor& tensor) { return onnx::unpacked_tensor(tensor); }

void import_program(ByteSource& onnx, const ModelOptions& options, Program& program) {
  // Once freed, this is a hole for the small allocations of the passes. They would otherwise cut
  // into the hole that a large weight leaves, which its packed form then no longer fits.
  const Buffer room_for_passes(uint64_t{64} * 1024);
  program.graph.registry = &builtin_operators();
  onnx::import_model(onnx, options.external_data, program.graph);
}

Model Model::load(ByteSource& onnx, const ModelOptions& options) {
  return (options.adapter ? DeviceApi::load_adapted : DeviceApi::load)(onnx, options, nullptr);
}

Model Model::load(std::span<const std::byte> onnx, const ModelOptions& options) {
  BytesInMemory source(onnx);
  return load(source, options);
}

std::string Model::describe() const { return print(program_->graph); }

std::span<const Port> Model::inputs() const { return program_->inputs; }

std::span<const Port> Model::outputs() const { return program_->graph.outputs; }

std::span<const MetadataEntry> Model::metadata() const { return program_->graph.metadata; }

}  // namespace fourlane
