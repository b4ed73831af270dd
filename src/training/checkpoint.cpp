// docs/training.md gives the format. Every version that has been released must still be read.
#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "training/optimizer.h"
#include "training/safetensors.h"

namespace fourlane {
namespace {

constexpr const char* format = "fourlane-checkpoint";
constexpr const char* version = "1";

const char* name_of(Optimizer::Kind kind) {
  static constexpr const char* names[] = {"sgd", "adam", "adamw"};
  return names[static_cast<size_t>(kind)];
}

// `begin` is the offset of its bytes.
safetensors::Entry entry_of(const NamedTensor& named, uint64_t begin) {
  const DataType type = named.tensor.type();
  const Shape& shape = named.tensor.shape();
  return {named.name,
          type == DataType::float32   ? "F32"
          : type == DataType::float64 ? "F64"
                                      : "U64",
          {shape.begin(), shape.end()},
          begin,
          begin + byte_size(type, shape)};
}

void check_metadata(const safetensors::Header& header, std::string_view key,
                    std::string_view expected) {
  std::string_view found;
  for (const auto& [name, value] : header.metadata) {
    if (name == key) found = value;
  }
  if (found != expected)
    fail(ErrorCode::bad_checkpoint, "the checkpoint's {} must be {}, but is {}", key,
         Quoted{expected}, Quoted{found});
}

const safetensors::Entry& matching(const safetensors::Header& header, const NamedTensor& named) {
  const safetensors::Entry expected = entry_of(named, 0);
  for (const safetensors::Entry& entry : header.entries) {
    if (entry.name != named.name) continue;
    if (entry.type == expected.type && entry.shape == expected.shape &&
        entry.end - entry.begin == expected.end)
      return entry;
    fail(ErrorCode::bad_checkpoint,
         "the checkpoint's {} must be {}{} in {} bytes, but is {}{} in {}", Quoted{named.name},
         expected.type, expected.shape, expected.end, entry.type, entry.shape,
         entry.end - entry.begin);
  }
  fail(ErrorCode::bad_checkpoint, "the checkpoint lacks {}", Quoted{named.name});
}

void check_values(ByteSource& file, const safetensors::Entry& entry) {
  const bool is_square = entry.name.starts_with(std::string(optimizer_prefix) + "square.");
  float part[1024];
  for (uint64_t at = entry.begin; entry.type == "F32" && at < entry.end; at += sizeof part) {
    const auto size = static_cast<size_t>(std::min<uint64_t>(sizeof part, entry.end - at));
    file.read(at, size, reinterpret_cast<std::byte*>(part));
    if (std::ranges::any_of(std::span(part, size / sizeof(float)),
                            [&](float x) { return !std::isfinite(x) || (is_square && x < 0); }))
      fail(ErrorCode::bad_checkpoint, "the checkpoint's {} has values that no step can leave",
           Quoted{entry.name});
  }
}

}  // namespace

std::vector<NamedTensor> TrainedWeights::checkpoint_tensors() const {
  std::vector<NamedTensor> all;
  const auto add = [&](const std::string& name, const Tensor& tensor) {
    if (tensor) all.push_back({std::string(optimizer_prefix) + name, tensor});
  };
  add("steps", Tensor({DataType::uint64, {}, &steps_}));
  add("learning_rate", Tensor({DataType::float64, {}, &optimizer_.learning_rate}));
  for (size_t i = 0; i < weights_.size(); ++i) {
    all.push_back(weights_[i]);
    add("mean." + weights_[i].name, moments_[i].means);
    add("square." + weights_[i].name, moments_[i].squares);
  }
  return all;
}

void TrainedWeights::save(const ByteSink& sink) const {
  const std::vector<NamedTensor> all = checkpoint_tensors();
  safetensors::Header header;
  header.metadata = {
      {"format", format}, {"version", version}, {"optimizer", name_of(optimizer_.kind)}};
  for (const NamedTensor& named : all)
    header.entries.push_back(
        entry_of(named, header.entries.empty() ? 0 : header.entries.back().end));
  safetensors::write_header(header, sink);
  for (const auto& [name, tensor] : all)
    sink({tensor.data(), byte_size(tensor.type(), tensor.shape())});
}

void TrainedWeights::restore(ByteSource& checkpoint) {
  const safetensors::Header header = safetensors::read_header(checkpoint);
  check_metadata(header, "format", format);
  check_metadata(header, "version", version);
  check_metadata(header, "optimizer", name_of(optimizer_.kind));
  const std::vector<NamedTensor> all = checkpoint_tensors();
  for (const NamedTensor& named : all) check_values(checkpoint, matching(header, named));
  for (const safetensors::Entry& entry : header.entries) {
    if (std::none_of(all.begin(), all.end(),
                     [&](const NamedTensor& named) { return named.name == entry.name; }))
      fail(ErrorCode::bad_checkpoint, "the checkpoint has {}, which this trainer does not",
           Quoted{entry.name});
  }
  const auto read = [&](const NamedTensor& named) {
    const safetensors::Entry& entry = matching(header, named);
    checkpoint.read(entry.begin, static_cast<size_t>(entry.end - entry.begin), named.tensor.data());
  };
  read(all[0]);
  read(all[1]);
  try {
    set_learning_rate(all[1].tensor.elements<double>()[0]);
  } catch (const Error& error) {
    fail(ErrorCode::bad_checkpoint, "in the checkpoint, {}", error.what());
  }
  steps_ = all[0].tensor.elements<uint64_t>()[0];
  std::for_each(all.begin() + 2, all.end(), read);
}

}  // namespace fourlane
