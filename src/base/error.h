#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <utility>

namespace fourlane {

enum class ErrorCode : uint8_t {
  bad_model,
  unsupported,
  bad_input,
  bad_type,
  bad_shape,
  bad_axis,
  bad_attribute,
  bad_index,
  bad_label,
  bad_offsets,
  limit,
  out_of_memory,
  not_finite,
  bad_checkpoint,
  internal,
};

// The code as JavaScript spells it, such as "badShape".
const char* name_of(ErrorCode code);

// Everything that the engine throws, apart from std::bad_alloc.
class Error : public std::exception {
 public:
  Error(ErrorCode code, std::string message) : code_(code), message_(std::move(message)) {}

  ErrorCode code() const { return code_; }
  const char* what() const noexcept override { return message_.c_str(); }

 private:
  ErrorCode code_;
  std::string message_;
};

}  // namespace fourlane
