#include "tensors.h"

#include <fstream>
#include <random>
#include <stdexcept>

#include "containers.h"

namespace harness {
namespace {

using fourlane::DataType;
using fourlane::Tensor;
using fourlane::TensorView;

Tensor cast(const TensorView& tensor, DataType type) {
  fourlane::GraphBuilder g;
  const auto y = g.op("Cast", {g.constant(tensor)}, {{"to", static_cast<int64_t>(type)}});
  fourlane::Session session(g.build({{"y", y}}));
  session.run();
  return Tensor(session.output(0));
}

}  // namespace

std::vector<std::byte> read_file(const std::filesystem::path& path) {
  std::vector<std::byte> bytes(std::filesystem::file_size(path));
  std::ifstream file(path, std::ios::binary);
  if (!file.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes))) {
    throw std::runtime_error("could not read " + path.string());
  }
  return bytes;
}

size_t feed_file(const fourlane::Model& model, fourlane::Session& session,
                 const std::filesystem::path& path, size_t position) {
  const std::span<const fourlane::Port> inputs = model.inputs();
  size_t placed = 0;
  for (size_t required = 0; placed < inputs.size(); ++placed) {
    if (!inputs[placed].has_default && required++ == position) break;
  }
  if (placed < inputs.size() && inputs[placed].container != fourlane::Container::none) {
    session.set_container(placed, read_container(path, inputs[placed].container).view());
    return placed;
  }
  const auto [name, tensor] = fourlane::read_onnx_tensor(read_file(path));
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (name.empty() ? i == placed : inputs[i].name == name) {
      session.set_input(i, fourlane::unpacked(tensor).view());
      return i;
    }
  }
  throw std::runtime_error("the model has no input \"" + name + "\" for " + path.string());
}

Tensor sample_tensor(DataType type, const fourlane::Shape& shape) {
  const bool is_bytes = type == DataType::uint8 || type == DataType::int8;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same data on every run
  std::uniform_real_distribution<float> uniform(is_bytes ? 0 : -1, is_bytes ? 256 : 1);
  const Tensor floats(DataType::float32, shape);
  for (float& x : floats.elements<float>()) x = is_bytes || is_floating(type) ? uniform(random) : 1;
  return cast(floats.view(), type);
}

Tensor as_doubles(const TensorView& tensor) { return cast(tensor, DataType::float64); }

}  // namespace harness
