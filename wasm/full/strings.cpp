// A call for each string would take most of the time. So they cross as one text, with a NUL between
// each two, unless one of them holds a NUL itself.
#include "strings.h"

#include <algorithm>

namespace fourlane::wasm {
namespace {

// The mailbox has the shape.
Result feed_strings(uintptr_t session, size_t input, size_t rank, JsValue array) {
  return guarded([&] {
    at<Session>(session).set_input(input, strings_of(array, posted_shape(rank)).view());
    return succeeded;
  });
}

Result read_strings(uintptr_t address, size_t count, JsValue holder) {
  return guarded([&] {
    holder.set("data", strings_to_js({DataType::string, {count}, &at<StringRef>(address)}));
    return succeeded;
  });
}

constexpr std::string_view separator("\0", 1);

// Emscripten's own loops convert a short text sooner, and an AudioWorklet has only those.
bool suits_codec(size_t length) {
  constexpr size_t least_length = 256;
  return length >= least_length && !JsValue::module()["globals"]["TextDecoder"].is_undefined();
}

JsValue construct(const char* class_name, std::initializer_list<JsValue> arguments) {
  const JsValue globals = JsValue::module()["globals"];
  const JsValue list = JsValue::array();
  for (const JsValue& argument : arguments) list.push(argument);
  return globals["Reflect"].call("construct", globals[class_name], list);
}

JsValue view_of(const std::string& bytes) {
  return construct("Uint8Array", {JsValue::module()["wasmMemory"]["buffer"],
                                  address_of(bytes.data()), bytes.size()});
}

// Neither of these gives its codec a view of the memory, since that may be shared.
std::string encoded(const JsValue& text) {
  if (!suits_codec(text.length())) return text.text();
  const JsValue array = construct("TextEncoder", {}).call("encode", text);
  std::string bytes(array.length(), ' ');
  view_of(bytes).call("set", array);
  return bytes;
}

JsValue decoded(const std::string& bytes) {
  if (!suits_codec(bytes.size())) return bytes;
  const JsValue options = JsValue::object();
  options.set("ignoreBOM", true);
  return construct("TextDecoder", {"utf-8", options}).call("decode", view_of(bytes).call("slice"));
}

}  // namespace

Tensor strings_of(const JsValue& array, const Shape& shape) {
  const std::string joined = encoded(array.call("join", separator));
  const size_t count = shape.elements();
  const bool splits_back = static_cast<size_t>(std::ranges::count(joined, '\0')) + 1 == count;
  std::vector<std::string> texts(count);
  for (size_t i = 0, start = 0; i < count; start += texts[i++].size() + 1) {
    if (splits_back) texts[i] = joined.c_str() + start;
    if (!splits_back) texts[i] = array[i].text();
  }
  return Tensor::of_strings(shape, texts);
}

JsValue strings_to_js(const TensorView& tensor) {
  // This keeps a joined text far below the longest string that JavaScript can make.
  constexpr size_t most_joined = 1 << 24;
  const std::span strings(static_cast<const StringRef*>(tensor.data), tensor.shape.elements());
  std::string joined;
  size_t count = 0;
  for (; count < strings.size(); ++count) {
    const std::string_view text = strings[count].text();
    if (text.size() >= most_joined - joined.size() || text.find('\0') != text.npos) break;
    if (count > 0) joined += '\0';
    joined += text;
  }
  const JsValue array = count > 0 ? decoded(joined).call("split", separator) : JsValue::array();
  for (const StringRef string : strings.subspan(count)) array.push(string.text());
  return array;
}

namespace {

[[gnu::constructor]] void export_functions() {
  export_function("feedStrings", feed_strings);
  export_function("readStrings", read_strings);
}

}  // namespace
}  // namespace fourlane::wasm
