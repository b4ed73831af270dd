#pragma once

#include <cstddef>
#include <cstdint>

namespace fourlane {

// The numbers are those of ONNX.
enum class DataType : uint8_t {
  unknown = 0,
  float32 = 1,
  uint8 = 2,
  int8 = 3,
  uint16 = 4,
  int16 = 5,
  int32 = 6,
  int64 = 7,
  boolean = 9,
  float16 = 10,
  float64 = 11,
  uint32 = 12,
  uint64 = 13,
  bfloat16 = 16,
  // Only for constants. Two share a byte, the first in its low bits.
  uint4 = 21,
  int4 = 22,
};

// Bytes per element, or 0 for 4 bits.
size_t size_of(DataType type);
const char* name_of(DataType type);
bool is_floating(DataType type);
bool is_signed_integer(DataType type);

inline bool is_half(DataType type) {
  return type == DataType::float16 || type == DataType::bfloat16;
}

inline bool is_nibble(DataType type) { return type == DataType::uint4 || type == DataType::int4; }

// Throws `unsupported`, with its name, for an ONNX type of 4 bits or that is none of the above.
DataType data_type_from_onnx(int64_t number);
// As that, for a type that only needs its name. One that ONNX lacks is unknown.
DataType named_type(int64_t number);

}  // namespace fourlane
