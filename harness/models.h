#pragma once

#include <filesystem>

#include "fourlane.h"

namespace harness {

// Reads any external data from the model's folder.
fourlane::Model load_model(const std::filesystem::path& path, const std::string& instruction_set);

}  // namespace harness
