// Adding adapters to a graph, and loading a model with one.
#include "graphs.h"
#include "wasm/models.h"

namespace fourlane::wasm {
namespace {

// Sets `adapter` if there are `files`. It lasts as long as the result does.
Tensor take_adapter(const JsValue& files, std::optional<std::span<const std::byte>>& adapter) {
  if (files.is_undefined()) return {};
  JavaScriptSource source(files);
  const size_t size = checked_size(static_cast<int64_t>(source.size()));
  const Tensor bytes(DataType::uint8, {size});
  source.read(0, size, bytes.data());
  adapter.emplace(bytes.data(), size);
  return bytes;
}

std::optional<double> number_if_given(const JsValue& value) {
  return value.is_undefined() || value.is_null() ? std::nullopt : std::optional(value.number());
}

// `settings` is the LoraSettings of web/wasm/exports.ts.
Result add_lora(uintptr_t graph, JsValue settings, JsValue factors) {
  return guarded([&] {
    LoraOptions options;
    options.rank = number_if_given(settings["rank"]);
    options.alpha = number_if_given(settings["alpha"]);
    options.seed = number_if_given(settings["seed"]);
    const JsValue targets = settings["targets"];
    for (size_t i = 0; i < targets.length(); ++i) options.targets.push_back(targets[i].text());
    options.matches = [&](std::string_view target, std::string_view name) {
      return settings.call("matches", target, name).number() != 0;
    };
    const Tensor adapter_bytes = take_adapter(settings["adapter"], options.adapter);
    auto& target = at<Graph>(graph);
    for (const auto value : target.builder.lora(options)) factors.push(target.add(value));
    return succeeded;
  });
}

Result load_adapted(JsValue files, uint32_t precision, JsValue last_position, JsValue device,
                    JsValue adapter, JsValue alpha) {
  return guarded([&] {
    ModelOptions options = model_options();
    const Tensor adapter_bytes = take_adapter(adapter, options.adapter);
    options.adapter_alpha = number_if_given(alpha);
    return load_with(DeviceApi::load_adapted, std::move(options), files, precision, last_position,
                     device);
  });
}

[[gnu::constructor]] void export_functions() {
  export_function("addLora", add_lora);
  export_function("loadAdapted", load_adapted);
}

}  // namespace
}  // namespace fourlane::wasm
