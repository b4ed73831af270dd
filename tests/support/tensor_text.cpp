#include "tests/support/tensor_text.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <stdexcept>

#include "ops/common/wide.h"
#include "tests/support/numbers.h"

namespace fourlane::test {
namespace {

DataType type_named(std::string_view name) {
  for (const int number : {1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 16, 21, 22}) {
    if (name == name_of(static_cast<DataType>(number))) return static_cast<DataType>(number);
  }
  throw std::invalid_argument("no type is named " + std::string(name));
}

Tensor with_elements(DataType type, const Shape& shape, const std::vector<std::string>& words) {
  if (words.size() != shape.elements()) throw std::invalid_argument("elements do not fill a shape");
  Tensor tensor(type, shape);
  for (size_t i = 0; i < words.size(); ++i) {
    if (type == DataType::float32) {
      tensor.elements<float>()[i] = std::strtof(words[i].c_str(), nullptr);
    } else if (type == DataType::float64) {
      tensor.elements<double>()[i] = std::strtod(words[i].c_str(), nullptr);
    } else {
      // This wraps a negative number round, and the low bytes come first.
      const uint64_t bits = std::strtoull(words[i].c_str(), nullptr, 0);
      if (is_nibble(type)) {
        std::byte& pair = tensor.data()[i / 2];
        const auto nibble = static_cast<std::byte>(bits & 15);
        pair = i % 2 == 0 ? nibble : pair | nibble << 4;
      } else {
        std::memcpy(tensor.data() + i * size_of(type), &bits, size_of(type));
      }
    }
  }
  return tensor;
}

std::string element_text(const TensorView& tensor, size_t i) {
  const size_t width = size_of(tensor.type);
  uint64_t bits = 0;
  std::memcpy(&bits, static_cast<const char*>(tensor.data) + i * width, width);
  if (is_signed_integer(tensor.type)) {
    const size_t unused = 64 - 8 * width;
    return std::to_string(static_cast<int64_t>(bits << unused) >> unused);
  }
  char text[32];
  if (is_half(tensor.type)) {
    std::snprintf(text, sizeof(text), "0x%04x", static_cast<unsigned>(bits));
  } else if (is_floating(tensor.type)) {
    const double real = width == 4 ? static_cast<const float*>(tensor.data)[i]
                                   : static_cast<const double*>(tensor.data)[i];
    if (std::isnan(real)) return "nan";
    std::snprintf(text, sizeof(text), "%g", real == 0 ? 0 : real);
  } else {
    return std::to_string(bits);
  }
  return text;
}

}  // namespace

bool is_tensor_text(std::string_view text) {
  return text.find('[') != text.npos || text.find_first_of("-0123456789") == 0;
}

Tensor parse_tensor(std::string_view text) {
  const size_t open = text.find('[');
  if (open == 0 || open == text.npos) {
    const std::vector<std::string> words = split(text, "[,]");
    return with_elements(text.find('.') != text.npos ? DataType::float32 : DataType::int64,
                         open == 0 ? Shape{words.size()} : Shape(), words);
  }
  const DataType type = type_named(text.substr(0, open));
  Shape shape;
  for (const std::string& size : split(text.substr(open, text.find(']') - open), "[,")) {
    shape.push_back(std::stoul(size));
  }
  const size_t colon = text.find(':');
  if (colon != text.npos || (!is_floating(type) && size_of(type) > 1)) {
    return with_elements(type, shape, split(text.substr(std::min(colon, text.size())), ":,"));
  }
  uint32_t seed = 0;
  for (const char letter : text) seed = seed * 31 + letter;
  if (type == DataType::float64)
    return Tensor({type, shape, to_doubles(random_floats(shape.elements(), seed)).data()});
  if (is_half(type)) {
    std::vector<uint16_t> halves(shape.elements());
    kernels::supported_sets()[0]->narrow(
        half_format(type), random_floats(halves.size(), seed).data(), halves.data(), halves.size());
    return Tensor({type, shape, halves.data()});
  }
  if (type != DataType::float32)
    return Tensor({type, shape, random_bytes(byte_size(type, shape), seed).data()});
  return Tensor({type, shape, random_floats(shape.elements(), seed).data()});
}

std::string to_text(const TensorView& tensor) {
  std::string text = std::string(name_of(tensor.type)) + "[";
  for (size_t axis = 0; axis < tensor.shape.rank(); ++axis) {
    text.append(axis == 0 ? "" : ",").append(std::to_string(tensor.shape[axis]));
  }
  text += "]";
  for (size_t i = 0; i < tensor.shape.elements(); ++i) {
    text.append(i == 0 ? ":" : ",").append(element_text(tensor, i));
  }
  return text;
}

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const size_t end = std::min(text.size(), text.find_first_of(separators));
    if (end > 0) parts.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(text.size(), end + 1));
  }
  return parts;
}

}  // namespace fourlane::test
