#pragma once

#include <cstddef>
#include <cstdint>

namespace fourlane {

// Up to int2, the numbers are those of ONNX.
enum class DataType : uint8_t {
  unknown = 0,
  float32 = 1,
  uint8 = 2,
  int8 = 3,
  uint16 = 4,
  int16 = 5,
  int32 = 6,
  int64 = 7,
  // Each element is a StringRef.
  string = 8,
  boolean = 9,
  float16 = 10,
  float64 = 11,
  uint32 = 12,
  uint64 = 13,
  bfloat16 = 16,
  // Only for constants. Two share a byte, the first in its low bits. An input or an output of 4
  // bits has the unpacked type.
  uint4 = 21,
  int4 = 22,
  // The narrow types, which need the full engine. Each element takes a byte, which holds the bits
  // of a float, or an integer as uint8 or int8 would.
  float8e4m3fn = 17,
  float8e4m3fnuz = 18,
  float8e5m2 = 19,
  float8e5m2fnuz = 20,
  float4e2m1 = 23,
  float8e8m0 = 24,
  uint2 = 25,
  int2 = 26,
  unpacked_uint4 = 27,
  unpacked_int4 = 28,
};

// Bytes per element, or 0 where two share a byte.
size_t size_of(DataType type);
const char* name_of(DataType type);
// Of 16 bits or more.
bool is_floating(DataType type);
bool is_signed_integer(DataType type);

inline bool is_half(DataType type) {
  return type == DataType::float16 || type == DataType::bfloat16;
}

inline bool is_nibble(DataType type) { return type == DataType::uint4 || type == DataType::int4; }

inline bool is_narrow(DataType type) {
  return type >= DataType::float8e4m3fn && type <= DataType::unpacked_int4 && !is_nibble(type);
}

// The type that has one element of `type` in a byte where that has two.
inline DataType unpacked(DataType type) {
  if (!is_nibble(type)) return type;
  return type == DataType::int4 ? DataType::unpacked_int4 : DataType::unpacked_uint4;
}

// Throws `unsupported`, with its name, for an ONNX type that the engine does not compute in.
DataType data_type_from_onnx(int64_t number);
// As that, for the type of any value. In the full engine, it may be string or narrow.
DataType value_type_from_onnx(int64_t number);
// As that, for a type that only needs its name. One of 4 bits is packed, and one that ONNX lacks is
// unknown.
DataType named_type(int64_t number);

}  // namespace fourlane
