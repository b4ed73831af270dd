// Reading and making tensors.
#pragma once

#include <filesystem>
#include <vector>

#include "fourlane.h"

namespace harness {

std::vector<std::byte> read_file(const std::filesystem::path& path);

// Feeds a .pb file to the input of its name, or if it has none, to the input at `position` among
// those without a default. A sequence or an optional always goes by its position. Returns that
// input.
size_t feed_file(const fourlane::Model& model, fourlane::Session& session,
                 const std::filesystem::path& path, size_t position);

// Seeded random floats from -1 to 1, random bytes, or else ones.
fourlane::Tensor sample_tensor(fourlane::DataType type, const fourlane::Shape& shape);

// A tensor of any type, as float64.
fourlane::Tensor as_doubles(const fourlane::TensorView& tensor);

}  // namespace harness
