// docs/training.md gives the format. Every version that has been released must still be read.
#include <algorithm>
#include <cmath>
#include <map>

#include "base/fail.h"
#include "training/crc32.h"
#include "training/optimizer.h"
#include "training/safetensors.h"

namespace fourlane {
namespace {

constexpr const char* format = "fourlane-checkpoint";
// Version 1 is the same, but has no checksum.
constexpr const char* version = "2";

const char* name_of(Optimizer::Kind kind) {
  static constexpr const char* names[] = {"sgd", "adam", "adamw"};
  return names[static_cast<size_t>(kind)];
}

void check_metadata(const safetensors::Header& header, std::string_view key,
                    std::string_view expected) {
  if (const std::string_view found = header.setting(key); found != expected)
    fail(ErrorCode::bad_checkpoint, "the checkpoint's {} must be {}, but is {}", key,
         Quoted{expected}, Quoted{found});
}

const safetensors::Entry& matching(const safetensors::Header& header, const NamedTensor& named) {
  const safetensors::Entry expected = safetensors::entry_of(named, 0);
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

// The checksum takes the tensors in this order, so that it survives a tool that rearranges the
// file.
std::map<std::string_view, const NamedTensor*> by_name(const std::vector<NamedTensor>& tensors) {
  std::map<std::string_view, const NamedTensor*> sorted;
  for (const NamedTensor& named : tensors) sorted[named.name] = &named;
  return sorted;
}

// Checks the tensor's values, and returns `checksum` extended by its bytes.
uint32_t scan(ByteSource& file, const safetensors::Entry& entry, uint32_t checksum) {
  const bool is_square = entry.name.starts_with(std::string(optimizer_prefix) + "square.");
  float part[1024];
  for (uint64_t at = entry.begin; at < entry.end; at += sizeof part) {
    const auto size = static_cast<size_t>(std::min<uint64_t>(sizeof part, entry.end - at));
    file.read(at, size, reinterpret_cast<std::byte*>(part));
    checksum = crc32(checksum, std::as_bytes(std::span(part)).first(size));
    if (entry.type == "F32" &&
        std::ranges::any_of(std::span(part, size / sizeof(float)),
                            [&](float x) { return !std::isfinite(x) || (is_square && x < 0); }))
      fail(ErrorCode::bad_checkpoint, "the checkpoint's {} has values that no step can leave",
           Quoted{entry.name});
  }
  return checksum;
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
  uint32_t checksum = 0;
  for (const auto& [name, named] : by_name(all))
    checksum = crc32(checksum, safetensors::bytes_of(named->tensor));
  const safetensors::Metadata metadata = {{"format", format},
                                          {"version", version},
                                          {"optimizer", name_of(optimizer_.kind)},
                                          {"crc32", fill_in("{}", {checksum})}};
  safetensors::write(metadata, all, sink);
}

void TrainedWeights::restore(ByteSource& checkpoint) {
  const safetensors::Header header = safetensors::read_header(checkpoint);
  check_metadata(header, "format", format);
  const std::string_view found_version = header.setting("version");
  if (found_version != version && found_version != "1") {
    fail(ErrorCode::bad_checkpoint, R"(the checkpoint's version must be "1" or "2", but is {})",
         Quoted{found_version});
  }
  check_metadata(header, "optimizer", name_of(optimizer_.kind));
  const std::vector<NamedTensor> all = checkpoint_tensors();
  for (const NamedTensor& named : all) matching(header, named);
  for (const safetensors::Entry& entry : header.entries) {
    if (std::none_of(all.begin(), all.end(),
                     [&](const NamedTensor& named) { return named.name == entry.name; }))
      fail(ErrorCode::bad_checkpoint, "the checkpoint has {}, which this trainer does not",
           Quoted{entry.name});
  }
  uint32_t checksum = 0;
  for (const auto& [name, named] : by_name(all))
    checksum = scan(checkpoint, matching(header, *named), checksum);
  if (const std::string_view given = header.setting("crc32");
      given != fill_in("{}", {checksum}) && (found_version != "1" || !given.empty())) {
    fail(ErrorCode::bad_checkpoint,
         "the checkpoint is damaged: its tensors have the checksum {}, but its crc32 is {}",
         checksum, Quoted{given});
  }
  const auto read = [&](const NamedTensor& named) {
    const safetensors::Entry& entry = matching(header, named);
    checkpoint.read(entry.begin, static_cast<size_t>(entry.end - entry.begin), named.tensor.data());
  };
  read(all[0]);
  read(all[1]);
  const uint64_t steps = all[0].tensor.elements<uint64_t>()[0];
  if (steps > max_steps)
    fail(ErrorCode::bad_checkpoint, "the checkpoint's count of steps must be at most {}",
         max_steps);
  try {
    set_learning_rate(all[1].tensor.elements<double>()[0]);
  } catch (const Error& error) {
    fail(ErrorCode::bad_checkpoint, "in the checkpoint, {}", error.what());
  }
  steps_ = steps;
  bounds_ = {};
  std::for_each(all.begin() + 2, all.end(), read);
}

}  // namespace fourlane
