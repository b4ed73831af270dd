#pragma once

#include <filesystem>

#include "fourlane.h"

namespace harness {

// Reads any external data from the model's folder.
fourlane::Model load_model(const std::filesystem::path& path, fourlane::ModelOptions options);

}  // namespace harness
