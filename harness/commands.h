// The commands of fourlane-harness. Each returns whether it succeeded.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace harness {

using Paths = std::vector<std::filesystem::path>;
using Names = std::vector<std::string>;

struct RunOptions {
  std::filesystem::path model;
  Paths inputs;
  // Each is "name=size".
  Names dimensions;
  size_t threads = 0;
  size_t runs = 3;
};
bool run_model(const RunOptions& options, const Names& instruction_sets);

struct TestOptions {
  Paths folders;
  std::optional<double> relative, absolute;
};
bool test_folders(const TestOptions& options, const Names& instruction_sets);

struct TimeOptions {
  std::string filter = ".";
  double seconds = 0.2;
};
bool time_kernels(const TimeOptions& options, const Names& instruction_sets);

}  // namespace harness
