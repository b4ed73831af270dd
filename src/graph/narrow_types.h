// What the importer and the operators know of the types of 8-bit floats and of fewer bits.
#pragma once

#include "graph/operator.h"

namespace fourlane {

namespace types {
inline constexpr TypeSet narrow_integers = only(DataType::unpacked_int4) |
                                           only(DataType::unpacked_uint4) | only(DataType::int2) |
                                           only(DataType::uint2);
inline constexpr TypeSet narrow_floats = narrow & ~narrow_integers;
}  // namespace types

inline bool is_narrow_integer(DataType type) { return (only(type) & types::narrow_integers) != 0; }
inline bool is_narrow_float(DataType type) { return (only(type) & types::narrow_floats) != 0; }

// What an ONNX file or an attribute calls the type. It undoes value_type_from_onnx().
inline int64_t onnx_number(DataType type) {
  if (type == DataType::unpacked_int4) type = DataType::int4;
  if (type == DataType::unpacked_uint4) type = DataType::uint4;
  return static_cast<int64_t>(type);
}

// The width of an element in an ONNX file.
inline size_t bits_of(DataType type) {
  if (type == DataType::int2 || type == DataType::uint2) return 2;
  if (is_narrow_integer(unpacked(type)) || type == DataType::float4e2m1) return 4;
  return 8 * size_of(type);
}

// The ordinary type that holds every value of a narrow one.
inline DataType widened_type(DataType narrow) {
  if (is_narrow_float(narrow)) return DataType::float32;
  return is_signed_integer(narrow) ? DataType::int8 : DataType::uint8;
}

}  // namespace fourlane
