// Describing models.
#include "api/full_operators.h"
#include "wasm/files.h"

namespace fourlane::wasm {
namespace {

// `sink` is the OutlineSink of web/wasm/exports.ts.
Result outline_model(JsValue files, JsValue sink) {
  return guarded([&] {
    JavaScriptSource file(files);
    const Outline outline = read_outline(file);
    sink.set("opset", static_cast<double>(outline.opset));
    sink.set("metadata", to_js(outline.metadata));
    for (const Port& port : outline.inputs) sink["inputs"].push(to_js(port));
    for (const Port& port : outline.outputs) sink["outputs"].push(to_js(port));
    for (const std::string& name : outline.external_files) sink["externalData"].push(name);
    for (const auto& [name, count, is_supported] : outline.operators)
      sink.call("add", name, count, is_supported);
    return succeeded;
  });
}

void list_full_operators(uintptr_t model, JsValue names) {
  for (const std::string& name : full_operators(at<Model>(model))) names.push(name);
}

[[gnu::constructor]] void export_functions() {
  export_function("outlineModel", outline_model);
  export_function("listFullOperators", list_full_operators);
}

}  // namespace

}  // namespace fourlane::wasm
