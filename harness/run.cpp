#include <algorithm>
#include <charconv>
#include <chrono>
#include <iostream>
#include <map>

#include "base/escape.h"
#include "commands.h"
#include "describe.h"
#include "models.h"
#include "tensors.h"

namespace harness {
namespace {

using Sizes = std::map<std::string, size_t>;

Sizes parse_sizes(const Names& settings, const fourlane::Model& model) {
  Sizes sizes;
  for (const fourlane::Port& input : model.inputs()) {
    if (!input.shape) continue;
    for (const fourlane::Dimension& dimension : *input.shape) sizes[dimension.name] = 1;
  }
  for (const std::string& setting : settings) {
    const size_t equals = setting.rfind('=');
    const auto size = sizes.find(setting.substr(0, equals));
    if (equals == std::string::npos || size == sizes.end()) {
      throw std::runtime_error("--dim " + setting + " does not set a free size of the model");
    }
    const char* const end = setting.data() + setting.size();
    const auto [stop, error] = std::from_chars(setting.data() + equals + 1, end, size->second);
    if (error != std::errc() || stop != end)
      throw std::runtime_error("--dim " + setting + " has no valid size");
  }
  return sizes;
}

void feed(const fourlane::Model& model, fourlane::Session& session, const RunOptions& options) {
  const Sizes sizes = parse_sizes(options.dimensions, model);
  std::vector<bool> is_fed(model.inputs().size());
  for (size_t i = 0; i < options.inputs.size(); ++i) {
    is_fed[feed_file(model, session, options.inputs[i], i)] = true;
  }
  for (size_t i = 0; i < is_fed.size(); ++i) {
    const fourlane::Port& input = model.inputs()[i];
    if (is_fed[i] || input.has_default || is_optional(input.container)) continue;
    if (input.container != fourlane::Container::none)
      throw std::runtime_error("input " + input.name + " is " + name_of(input.container) +
                               ", for which there is no sample");
    if (!input.shape)
      throw std::runtime_error("input " + input.name + " has no shape: pass a file for it");
    fourlane::Shape shape;
    for (const auto& [size, name] : *input.shape) {
      shape.push_back(size ? static_cast<size_t>(*size) : sizes.at(name));
    }
    session.set_input(i, sample_tensor(input.type, shape).view());
  }
}

double median_milliseconds(fourlane::Session& session, size_t runs) {
  std::vector<double> times;
  while (times.size() < runs) {
    const auto start = std::chrono::steady_clock::now();
    session.run();
    times.push_back(
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
            .count());
  }
  std::sort(times.begin(), times.end());
  return (times[(runs - 1) / 2] + times[runs / 2]) / 2;
}

void show(const std::string& name, const fourlane::TensorView& tensor) {
  constexpr size_t most_shown = 8;
  const bool has_strings = tensor.type == fourlane::DataType::string;
  const fourlane::Tensor values = has_strings ? fourlane::Tensor(tensor) : as_doubles(tensor);
  const size_t count = tensor.shape.elements();
  std::cout << "  " << fourlane::escaped(name) << ": " << describe(tensor);
  for (size_t i = 0; i < std::min(most_shown, count); ++i) {
    if (has_strings) {
      std::cout << " \"" << fourlane::escaped(values.elements<fourlane::StringRef>()[i].text())
                << '"';
    } else {
      std::cout << ' ' << values.elements<double>()[i];
    }
  }
  std::cout << (count > most_shown ? " ...\n" : "\n");
}

void show(const std::string& name, const fourlane::ContainerView& container) {
  if (container.tensors.empty()) std::cout << "  " << fourlane::escaped(name) << ": empty\n";
  for (size_t i = 0; i < container.tensors.size(); ++i)
    show(name + '[' + std::to_string(i) + ']', container.tensors[i]);
}

}  // namespace

bool run_model(const RunOptions& options, const Names& instruction_sets) {
  for (const std::string& set : instruction_sets) {
    const auto model =
        load_model(options.model, {.instruction_set = set, .threads = options.threads});
    fourlane::Session session(model);
    feed(model, session, options);
    session.run();
    std::cout << set << ": " << median_milliseconds(session, options.runs) << " ms, the median of "
              << options.runs << " runs after the first\n";
    for (size_t i = 0; i < session.output_count(); ++i) {
      const fourlane::Port& port = model.outputs()[i];
      if (port.container == fourlane::Container::none) {
        show(port.name, session.output(i));
      } else {
        show(port.name, session.output_container(i));
      }
    }
  }
  return true;
}

}  // namespace harness
