// The types that may cross to JavaScript. This takes the place of Embind's own list, whose strings,
// memory views and sprintf() would add over 1 KB to the download. Text crosses as calls.h says.
#include <emscripten/bind.h>

#include <cstring>
#include <limits>

namespace emscripten::internal {
namespace {

template <class Integer>
void bind_integer(const char* name) {
  using Limits = std::numeric_limits<Integer>;
  if constexpr (sizeof(Integer) == 8) {
    _embind_register_bigint(TypeID<Integer>::get(), name, 8, Limits::min(), Limits::max());
  } else {
    _embind_register_integer(TypeID<Integer>::get(), name, 4, Limits::min(), Limits::max());
  }
}

}  // namespace

extern "C" {

// Embind lists the bindings for workers of its own, of which there are none.
void _embind_register_bindings(InitFunc* /*bindings*/) {}

// Names a type that has no binding, for an error. The glue frees the text.
const char* __getTypeName(const void* /*type*/) { return strdup("one not in bound_types.cpp"); }
}

EMSCRIPTEN_BINDINGS(types) {
  _embind_register_void(TypeID<void>::get(), "void");
  _embind_register_bool(TypeID<bool>::get(), "bool", true, false);
  bind_integer<int>("int");
  bind_integer<unsigned>("unsigned");
  bind_integer<size_t>("size_t");
  bind_integer<int64_t>("int64_t");
  _embind_register_float(TypeID<float>::get(), "float", sizeof(float));
  _embind_register_float(TypeID<double>::get(), "double", sizeof(double));
  _embind_register_emval(TypeID<val>::get());
}

}  // namespace emscripten::internal
