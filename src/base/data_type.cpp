#include "base/data_type.h"

#include "base/engines.h"
#include "base/fail.h"

namespace fourlane {
namespace {

struct Description {
  const char* name;
  uint8_t size;  // 0 for a type that the engine does not compute in.
};

constexpr Description descriptions[] = {
    {"unknown", 0},        {"float32", 4},      {"uint8", 1},          {"int8", 1},
    {"uint16", 2},         {"int16", 2},        {"int32", 4},          {"int64", 8},
    {"string", 0},         {"bool", 1},         {"float16", 2},        {"float64", 8},
    {"uint32", 4},         {"uint64", 8},       {"complex64", 0},      {"complex128", 0},
    {"bfloat16", 2},       {"float8e4m3fn", 0}, {"float8e4m3fnuz", 0}, {"float8e5m2", 0},
    {"float8e5m2fnuz", 0}, {"uint4", 0},        {"int4", 0},           {"float4e2m1", 0},
    {"float8e8m0", 0},     {"uint2", 0},        {"int2", 0},           {"uint4", 0},
    {"int4", 0},
};

// The types after this one are the engine's own.
constexpr int64_t last_onnx_type = static_cast<int64_t>(DataType::int2);

}  // namespace

size_t size_of(DataType type) {
  if (is_full_engine() && type == DataType::string) return sizeof(void*);
  if (is_full_engine() && is_narrow(type)) return 1;
  return descriptions[static_cast<size_t>(type)].size;
}

const char* name_of(DataType type) { return descriptions[static_cast<size_t>(type)].name; }

bool is_floating(DataType type) {
  return type == DataType::float32 || type == DataType::float64 || is_half(type);
}

bool is_signed_integer(DataType type) {
  return type == DataType::int8 || type == DataType::int16 || type == DataType::int32 ||
         type == DataType::int64 || type == DataType::int4 ||
         (is_full_engine() && (type == DataType::unpacked_int4 || type == DataType::int2));
}

DataType named_type(int64_t number) {
  return number > 0 && number <= last_onnx_type ? static_cast<DataType>(number) : DataType::unknown;
}

DataType data_type_from_onnx(int64_t number) {
  if (number <= 0) fail(ErrorCode::bad_model, "{} is not an element type", number);
  if (number > last_onnx_type) fail(ErrorCode::unsupported, "type number {}", number);
  const Description& description = descriptions[number];
  if (description.size == 0) fail(ErrorCode::unsupported, "type {}", description.name);
  return static_cast<DataType>(number);
}

DataType value_type_from_onnx(int64_t number) {
  const DataType type = unpacked(named_type(number));
  if (is_full_engine() && (type == DataType::string || is_narrow(type))) return type;
  return data_type_from_onnx(number);
}

}  // namespace fourlane
