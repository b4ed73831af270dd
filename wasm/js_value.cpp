#include "js_value.h"

// Defined in js_value.js. Each result of type uint32_t is a new handle.
extern "C" {
uint32_t js_number(double number) noexcept;
uint32_t js_text(const char* start, size_t size) noexcept;
uint32_t js_array() noexcept;
uint32_t js_object() noexcept;
uint32_t js_copy(uint32_t value) noexcept;
void js_release(uint32_t value) noexcept;
bool js_is_string(uint32_t value) noexcept;
double js_to_number(uint32_t value) noexcept;
int64_t js_to_bigint(uint32_t value) noexcept;
size_t js_text_size(uint32_t text) noexcept;
void js_write_text(uint32_t text, char* start, size_t size) noexcept;
uint32_t js_get(uint32_t object, uint32_t key) noexcept;
void js_set(uint32_t object, uint32_t key, uint32_t value) noexcept;
uint32_t js_call(uint32_t object, const void* handles, size_t count) noexcept;
void js_export(uint32_t name, uintptr_t function, uint32_t value_parameters,
               uint32_t result_kind) noexcept;
}

namespace fourlane::wasm {
namespace {

// These values have one handle each, which is never released.
constexpr uint32_t undefined_handle = 0, null_handle = 1, false_handle = 2, true_handle = 3,
                   module_handle = 4;

}  // namespace

JsValue::JsValue(double number) : handle_(js_number(number)) {}
JsValue::JsValue(bool truth) : handle_(truth ? true_handle : false_handle) {}
JsValue::JsValue(std::string_view text) : handle_(js_text(text.data(), text.size())) {}
JsValue::JsValue(const char* text) : JsValue(std::string_view(text)) {}
JsValue::JsValue(const std::string& text) : JsValue(std::string_view(text)) {}
JsValue::JsValue(const JsValue& other) : handle_(js_copy(other.handle_)) {}
JsValue::~JsValue() { js_release(handle_); }

JsValue JsValue::null() { return JsValue(Handle{null_handle}); }
JsValue JsValue::module() { return JsValue(Handle{module_handle}); }
JsValue JsValue::array() { return JsValue(Handle{js_array()}); }
JsValue JsValue::object() { return JsValue(Handle{js_object()}); }

bool JsValue::is_undefined() const { return handle_ == undefined_handle; }
bool JsValue::is_null() const { return handle_ == null_handle; }
bool JsValue::is_string() const { return js_is_string(handle_); }

double JsValue::number() const { return js_to_number(handle_); }
int64_t JsValue::bigint() const { return js_to_bigint(handle_); }

std::string JsValue::text() const {
  std::string bytes(js_text_size(handle_), ' ');
  js_write_text(handle_, bytes.data(), bytes.size());
  return bytes;
}

JsValue JsValue::operator[](const JsValue& key) const {
  return JsValue(Handle{js_get(handle_, key.handle_)});
}

void JsValue::set(const JsValue& key, const JsValue& value) const {
  js_set(handle_, key.handle_, value.handle_);
}

JsValue JsValue::invoke(std::span<const JsValue> method_and_arguments) const {
  return JsValue(
      Handle{js_call(handle_, method_and_arguments.data(), method_and_arguments.size())});
}

size_t JsValue::length() const { return (*this)["length"].whole_number(); }

void JsValue::push(const JsValue& element) const { call("push", element); }

void export_function(const JsValue& name, uintptr_t function, uint32_t value_parameters,
                     ResultKind result) {
  js_export(name.handle_, function, value_parameters, static_cast<uint32_t>(result));
}

}  // namespace fourlane::wasm
