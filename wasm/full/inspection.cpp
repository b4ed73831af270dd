// Describing models.
#include "api/full_operators.h"
#include "wasm/files.h"

namespace fourlane::wasm {
namespace {

// `sink` is the OutlineSink of web/wasm/exports.ts.
Result outline_model(const val& files, val sink) {
  return guarded([&] {
    JavaScriptSource file(files);
    const Outline outline = read_outline(file);
    sink.set("opset", static_cast<double>(outline.opset));
    for (const Port& port : outline.inputs) sink["inputs"].call<void>("push", to_js(port));
    for (const Port& port : outline.outputs) sink["outputs"].call<void>("push", to_js(port));
    for (const std::string& name : outline.external_files)
      sink["externalData"].call<void>("push", to_js(name));
    for (const auto& [name, count, is_supported] : outline.operators)
      sink.call<void>("add", to_js(name), count, val(is_supported));
    return succeeded;
  });
}

void list_full_operators(uintptr_t model, const val& names) {
  for (const std::string& name : full_operators(at<Model>(model)))
    names.call<void>("push", to_js(name));
}

}  // namespace

EMSCRIPTEN_BINDINGS(inspection) {
  emscripten::function("outlineModel", outline_model);
  emscripten::function("listFullOperators", list_full_operators);
}

}  // namespace fourlane::wasm
