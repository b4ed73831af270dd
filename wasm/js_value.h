// JavaScript's values in C++, and C++'s functions in JavaScript. js_value.js is the other side.
// Embind does the same, but would add 4 KB to the download, and does not check its allocations.
#pragma once

#include <concepts>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

namespace fourlane::wasm {

enum class ResultKind : uint8_t { whole_number, real_number, value };

// Keeps a value of JavaScript alive. It is passed as its handle, so that JavaScript can pass one.
class [[clang::trivial_abi]] JsValue {
 public:
  JsValue(double number);
  JsValue(bool truth);
  JsValue(std::integral auto number) : JsValue(static_cast<double>(number)) {}
  JsValue(std::string_view text);
  JsValue(const char* text);
  JsValue(const std::string& text);
  static JsValue null();
  // The object that web/ knows as WasmExports.
  static JsValue module();
  static JsValue array();
  static JsValue object();

  JsValue(const JsValue& other);
  JsValue& operator=(const JsValue&) = delete;
  ~JsValue();

  bool is_undefined() const;
  bool is_null() const;
  bool is_string() const;

  // Each is for a value of that type.
  double number() const;
  size_t whole_number() const { return static_cast<size_t>(number()); }
  int64_t bigint() const;
  std::string text() const;

  JsValue operator[](const JsValue& key) const;
  void set(const JsValue& key, const JsValue& value) const;

  template <class... Arguments>
  JsValue call(const char* method, const Arguments&... arguments) const {
    const JsValue list[] = {method, arguments...};
    return invoke(list);
  }

  // For an array.
  size_t length() const;
  void push(const JsValue& element) const;

 private:
  friend void export_function(const JsValue& name, uintptr_t function, uint32_t value_parameters,
                              ResultKind result);

  struct Handle {
    uint32_t number;
  };
  explicit JsValue(Handle handle) : handle_(handle.number) {}

  JsValue invoke(std::span<const JsValue> method_and_arguments) const;

  uint32_t handle_;
};

// `value_parameters` has a bit for each parameter that is a JsValue.
void export_function(const JsValue& name, uintptr_t function, uint32_t value_parameters,
                     ResultKind result);

// Makes `function` a method of the module. It may take and return numbers and JsValues.
template <class Result, class... Parameters>
void export_function(const char* name, Result (*function)(Parameters...)) {
  static_assert(sizeof...(Parameters) <= 6 && !(std::is_reference_v<Parameters> || ...));
  constexpr bool is_value[] = {std::is_same_v<Parameters, JsValue>..., false};
  uint32_t value_parameters = 0;
  for (size_t i = 0; i < sizeof...(Parameters); ++i) value_parameters |= uint32_t{is_value[i]} << i;
  export_function(name, reinterpret_cast<uintptr_t>(function), value_parameters,
                  std::is_same_v<Result, JsValue>  ? ResultKind::value
                  : std::is_same_v<Result, double> ? ResultKind::real_number
                                                   : ResultKind::whole_number);
}

}  // namespace fourlane::wasm
