// A case is a folder with model.onnx, and test_data_set_N/ folders of input_I.pb and output_I.pb.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "base/escape.h"
#include "commands.h"
#include "containers.h"
#include "describe.h"
#include "models.h"
#include "tensors.h"

namespace harness {
namespace {

namespace fs = std::filesystem;

struct Tolerance {
  double relative = 1e-3;
  double absolute = 1e-7;
};

Tolerance tolerance_of(const fs::path& folder, const TestOptions& options) {
  Tolerance own;
  if (std::ifstream file{folder / "data.json"}) {
    const auto settings = nlohmann::json::parse(file);
    own = {settings.value("rtol", own.relative), settings.value("atol", own.absolute)};
  }
  return {options.relative.value_or(own.relative), options.absolute.value_or(own.absolute)};
}

// The entries from `prefix`0`suffix` on, up to the first that is missing.
Paths numbered(const fs::path& folder, const std::string& prefix, const std::string& suffix) {
  Paths paths;
  for (;;) {
    const fs::path path = folder / (prefix + std::to_string(paths.size()).append(suffix));
    if (!fs::exists(path)) return paths;
    paths.push_back(path);
  }
}

void compare_strings(const std::string& name, const fourlane::TensorView& actual,
                     const fourlane::TensorView& expected) {
  for (size_t i = 0; i < actual.shape.elements(); ++i) {
    const std::string_view a = static_cast<const fourlane::StringRef*>(actual.data)[i].text();
    const std::string_view b = static_cast<const fourlane::StringRef*>(expected.data)[i].text();
    if (a == b) continue;
    std::ostringstream message;
    message << name << '[' << i << "] is \"" << a << "\", not \"" << b << '"';
    throw std::runtime_error(message.str());
  }
}

// Integers must be equal. NaN matches only NaN, and an infinity only itself.
void compare(const std::string& name, const fourlane::TensorView& actual,
             const fourlane::TensorView& expected, Tolerance tolerance) {
  if (describe(actual) != describe(expected)) {
    throw std::runtime_error(name + " is " + describe(actual) + ", not " + describe(expected));
  }
  if (actual.type == fourlane::DataType::string) return compare_strings(name, actual, expected);
  const fourlane::Tensor got = as_doubles(actual);
  const fourlane::Tensor wanted = as_doubles(expected);
  const size_t width = size_of(actual.type);
  for (size_t i = 0; i < actual.shape.elements(); ++i) {
    const double a = got.elements<double>()[i];
    const double b = wanted.elements<double>()[i];
    const auto element = [&](const void* data) {
      return static_cast<const char*>(data) + i * width;
    };
    if (std::memcmp(element(actual.data), element(expected.data), width) == 0) continue;
    const bool is_close = std::isfinite(b) &&
                          std::abs(a - b) <= tolerance.absolute + tolerance.relative * std::abs(b);
    if (is_floating(actual.type) && (is_close || (std::isnan(a) && std::isnan(b)))) continue;
    std::ostringstream message;
    message.precision(9);
    message << name << '[' << i << "] is " << a << ", not " << b;
    throw std::runtime_error(message.str());
  }
}

void compare(const std::string& name, const fourlane::ContainerView& actual,
             const fourlane::ContainerView& expected, Tolerance tolerance) {
  const auto size_of = [](const fourlane::ContainerView& view) {
    return view.has_value ? std::to_string(view.tensors.size()) + " tensors" : "no value";
  };
  if (size_of(actual) != size_of(expected))
    throw std::runtime_error(name + " has " + size_of(actual) + ", not " + size_of(expected));
  for (size_t i = 0; i < actual.tensors.size(); ++i)
    compare(name + '[' + std::to_string(i) + ']', actual.tensors[i], expected.tensors[i],
            tolerance);
}

void check_output(const fourlane::Port& port, const fourlane::Session& session, size_t i,
                  const fs::path& file, Tolerance tolerance) {
  if (port.container != fourlane::Container::none) {
    return compare(port.name, session.output_container(i),
                   read_container(file, port.container).view(), tolerance);
  }
  const auto expected = fourlane::read_onnx_tensor(read_file(file));
  compare(port.name, session.output(i), fourlane::unpacked(expected.tensor).view(), tolerance);
}

void run_case(const fs::path& folder, const std::string& set, Tolerance tolerance) {
  const auto model = load_model(folder / "model.onnx", {.instruction_set = set});
  const Paths data_sets = numbered(folder, "test_data_set_", "");
  if (data_sets.empty()) throw std::runtime_error("it has no test_data_set_0");
  for (const fs::path& data : data_sets) {
    fourlane::Session session(model);
    const Paths inputs = numbered(data, "input_", ".pb");
    for (size_t i = 0; i < inputs.size(); ++i) feed_file(model, session, inputs[i], i);
    session.run();
    const Paths outputs = numbered(data, "output_", ".pb");
    // Maps at the end of the outputs have no files.
    size_t checked = session.output_count();
    while (checked > 0 && is_map(model.outputs()[checked - 1].container)) --checked;
    if (outputs.size() != checked) {
      throw std::runtime_error(data.filename().string() + " does not have a file for each output");
    }
    for (size_t i = 0; i < outputs.size(); ++i)
      check_output(model.outputs()[i], session, i, outputs[i], tolerance);
  }
}

Paths cases_in(const fs::path& folder) {
  if (fs::exists(folder / "model.onnx")) return {folder};
  Paths cases;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.is_directory() && fs::exists(entry.path() / "model.onnx")) cases.push_back(entry);
  }
  if (cases.empty())
    throw std::runtime_error(folder.string() + " holds no model.onnx, nor folders with one");
  std::sort(cases.begin(), cases.end());
  return cases;
}

}  // namespace

bool test_folders(const TestOptions& options, const Names& instruction_sets) {
  size_t passed = 0;
  size_t failed = 0;
  for (const fs::path& folder : options.folders) {
    for (const fs::path& one : cases_in(folder)) {
      for (const std::string& set : instruction_sets) {
        try {
          run_case(one, set, tolerance_of(one, options));
          ++passed;
        } catch (const std::exception& error) {
          std::cout << fourlane::escaped(one.string()) << " on " << set << ": " << describe(error)
                    << '\n';
          ++failed;
        }
      }
    }
  }
  std::cout << passed << " passed, " << failed << " failed\n";
  return failed == 0;
}

}  // namespace harness
