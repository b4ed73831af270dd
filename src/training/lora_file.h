// Adapters as safetensors files, in PEFT's layout. docs/training.md gives the format.
#pragma once

#include "fourlane.h"
#include "training/lora_modules.h"

namespace fourlane::lora {

// A file holds alpha to six decimal places, so this is the alpha to compute with. Throws
// `badAttribute` if it is out of range.
double storable_alpha(double alpha);

// How many modules have factors, or are named like one that has but for their numbers. A model
// with more layers has more of them.
size_t count_alike(const std::vector<Module>& modules);

struct Settings {
  double alpha;
  size_t modules_alike;
};

// `factors` has A and then B for each module.
void write_adapter(std::span<const NamedTensor> factors, const Settings& settings,
                   const ByteSink& sink);

// Gives the modules their factors, and returns `alpha`, or else the file's. Throws `badCheckpoint`
// unless every entry fits a module.
double read_adapter(std::span<const std::byte> bytes, std::optional<double> alpha,
                    std::vector<Module>& modules);

// For an error: a few of their names.
std::string listed(const std::vector<Module>& modules);

}  // namespace fourlane::lora
