// Every version that has been released must still be read.
#include "training/lora_file.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/bytes_in_memory.h"
#include "base/fail.h"
#include "base/float16.h"
#include "training/safetensors.h"

namespace fourlane::lora {
namespace {

constexpr const char* version_key = "fourlane_adapter";
constexpr const char* version = "1";
constexpr const char* alpha_key = "lora_alpha";
constexpr const char* modules_key = "fourlane_modules";
constexpr int64_t million = 1'000'000;

bool is_valid_alpha(double alpha) { return alpha >= 1e-6 && alpha <= 1e6; }

std::string alpha_text(double alpha) {
  const auto millionths = static_cast<int64_t>(std::rint(alpha * million));
  std::string text = fill_in(
      "{}.{}", {millionths / million, std::to_string(million + millionths % million).substr(1)});
  while (remove_suffix(text, "0")) continue;
  remove_suffix(text, ".");
  return text;
}

// NaN unless it is digits, with at most one point.
double parse_number(std::string_view text) {
  double digits = 0;
  double divisor = 1;
  const size_t point = text.find('.');
  for (size_t i = 0; i < text.size(); ++i) {
    if (i == point) continue;
    digits = text[i] >= '0' && text[i] <= '9' ? 10 * digits + (text[i] - '0') : NAN;
    if (i > point) divisor *= 10;
  }
  return digits / divisor;
}

// Exporters wrap a model, and PEFT's users do, so any "model." at the start is no part of a name.
std::string unwrapped(std::string name) {
  while (remove_prefix(name, "model.")) continue;
  return name;
}

std::string without_numbers(std::string name) {
  std::erase_if(name, [](char c) { return c >= '0' && c <= '9'; });
  // "product_1" is like "product".
  remove_suffix(name, "_");
  return name;
}

Module& module_named(const std::string& name, std::vector<Module>& modules) {
  for (Module& module : modules) {
    if (module.name == name) return module;
  }
  const std::string bare = unwrapped(name);
  for (Module& module : modules) {
    if (unwrapped(module.name) == bare || unwrapped(module.given_name) == bare) return module;
  }
  fail(ErrorCode::bad_checkpoint, "the adapter is for another model: this one has no {}, but {}",
       Quoted{name}, listed(modules));
}

void read_factor(std::span<const std::byte> file, const safetensors::Entry& entry,
                 std::vector<Module>& modules) {
  const Quoted subject{entry.name};
  std::string name = entry.name;
  remove_prefix(name, peft_prefix);
  remove_suffix(name, ".weight");
  remove_suffix(name, ".default");
  const size_t factor = remove_suffix(name, ".lora_A") ? 0 : 1;
  if (factor == 1 && !remove_suffix(name, ".lora_B")) {
    fail(ErrorCode::bad_checkpoint, "an adapter may hold only lora_A and lora_B, but this has {}",
         subject);
  }
  Module& module = module_named(name, modules);
  Tensor& tensor = module.factors[factor];
  if (tensor) fail(ErrorCode::bad_checkpoint, "the adapter has {} twice", subject);

  // The first of a module's factors decides its rank.
  const Tensor& other = module.factors[1 - factor];
  const int64_t given = entry.shape.size() > factor ? entry.shape[factor] : 1;
  const Shape shape = module.factor_shape(
      factor, other ? other.shape()[1 - factor]
                    : static_cast<size_t>(std::clamp<int64_t>(given, 1, max_elements)));
  if (entry.shape != Integers(shape.begin(), shape.end())) {
    fail(ErrorCode::bad_checkpoint,
         "the adapter is for another model: its {} must have the shape {}, but has {}", subject,
         shape, entry.shape);
  }
  const size_t width = entry.type == "F32" ? 4 : 2;
  if (!is_among("F32 F16 BF16", entry.type) ||
      entry.end - entry.begin != uint64_t{width} * shape[0] * shape[1]) {
    fail(ErrorCode::bad_checkpoint,
         "the adapter's {} must be F32, F16 or BF16, but is {}{} in {} bytes", subject, entry.type,
         shape, entry.end - entry.begin);
  }
  tensor = Tensor(DataType::float32, shape);
  const bool is_float16 = entry.type == "F16";
  const std::byte* from = file.data() + entry.begin;
  for (float& element : tensor.elements<float>()) {
    uint32_t bits = 0;
    for (size_t i = 0; i < width; ++i) bits = bits >> 8 | static_cast<uint32_t>(*from++) << 24;
    element = is_float16 ? from_float16(bits >> 16) : std::bit_cast<float>(bits);
    if (!std::isfinite(element))
      fail(ErrorCode::bad_checkpoint, "the adapter's {} holds NaN or infinity", subject);
  }
}

}  // namespace

double storable_alpha(double alpha) {
  if (!is_valid_alpha(alpha)) fail(ErrorCode::bad_attribute, "alpha must be from 1e-6 to 1e6");
  return parse_number(alpha_text(alpha));
}

size_t count_alike(const std::vector<Module>& modules) {
  std::vector<std::string> forms;
  for (const Module& module : modules) {
    if (module.factors[0]) forms.push_back(without_numbers(module.name));
  }
  size_t count = 0;
  for (const Module& module : modules)
    count += std::ranges::count(forms, without_numbers(module.name)) > 0 ? 1 : 0;
  return count;
}

void write_adapter(std::span<const NamedTensor> factors, const Settings& settings,
                   const ByteSink& sink) {
  safetensors::Metadata metadata = {{"format", "pt"},
                                    {version_key, version},
                                    {alpha_key, alpha_text(settings.alpha)},
                                    {modules_key, fill_in("{}", {settings.modules_alike})}};
  // An adapter from PEFT may have a rank for each module.
  const size_t rank = factors[0].tensor.shape()[0];
  bool has_one_rank = true;
  for (size_t i = 0; i < factors.size(); i += 2)
    has_one_rank &= factors[i].tensor.shape()[0] == rank;
  if (has_one_rank) metadata.emplace_back("r", fill_in("{}", {rank}));
  safetensors::write(metadata, factors, sink);
}

double read_adapter(std::span<const std::byte> bytes, std::optional<double> alpha,
                    std::vector<Module>& modules) {
  BytesInMemory source(bytes);
  safetensors::Header header;
  try {
    header = safetensors::read_header(source);
  } catch (const Error& error) {
    fail(error.code(), "the adapter: {}", error.what());
  }
  if (!header.setting("optimizer").empty())
    fail(ErrorCode::bad_checkpoint, "this is a checkpoint. An adapter comes from saveAdapter");
  if (const std::string_view found = header.setting(version_key);
      !found.empty() && found != version) {
    fail(ErrorCode::bad_checkpoint, "the adapter's version must be {}, but is {}", Quoted{version},
         Quoted{found});
  }
  if (header.entries.empty()) fail(ErrorCode::bad_checkpoint, "the adapter has no tensors");
  for (const safetensors::Entry& entry : header.entries) read_factor(bytes, entry, modules);
  for (const Module& module : modules) {
    if (const auto& [a, b] = module.factors; !a != !b)
      fail(ErrorCode::bad_checkpoint, "the adapter lacks {}",
           Quoted{module.factor_name(a ? 1 : 0)});
  }
  if (const std::string_view saved = header.setting(modules_key);
      !saved.empty() && static_cast<double>(count_alike(modules)) > parse_number(saved)) {
    fail(ErrorCode::bad_checkpoint,
         "the adapter is for another model: that had {} modules like its own, and this one has {}",
         saved, count_alike(modules));
  }
  if (alpha) return storable_alpha(*alpha);
  const std::string_view text = header.setting(alpha_key);
  if (text.empty()) {
    fail(ErrorCode::bad_checkpoint,
         "the adapter does not hold its alpha. Pass the lora_alpha of its adapter_config.json as "
         "alpha to lora, or as adapterAlpha to load");
  }
  const double saved = parse_number(text);
  if (!is_valid_alpha(saved))
    fail(ErrorCode::bad_checkpoint, "the adapter has an invalid alpha, {}", Quoted{text});
  return storable_alpha(saved);
}

std::string listed(const std::vector<Module>& modules) {
  constexpr size_t most_listed = 24;
  std::string list;
  // Of names that differ only in their numbers, the first stands for all.
  std::vector<std::string> forms;
  for (const Module& module : modules) {
    const std::string form = without_numbers(module.name);
    if (forms.size() == most_listed ||
        (modules.size() > most_listed && std::ranges::count(forms, form) > 0))
      continue;
    list += fill_in(forms.empty() ? "{}" : ", {}", {Quoted{module.name}});
    forms.push_back(form);
  }
  if (forms.size() < modules.size())
    list += fill_in(" and {} more like them", {modules.size() - forms.size()});
  return list;
}

}  // namespace fourlane::lora
