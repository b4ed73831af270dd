#pragma once

#include <concepts>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "tensor.h"

namespace fourlane {

// A named setting of an operator, such as {"axis", 1} or {"mode", "linear"}.
struct Attribute {
  enum class Kind : char {
    integer = 'i',
    integers = 'I',
    real = 'f',
    reals = 'F',
    text = 's',
    texts = 'S',
    tensor = 't',
    block = 'g',  // `integers` holds its position among the node's subgraphs.
  };

  Attribute() = default;
  Attribute(std::string key, std::integral auto value)
      : name(std::move(key)), integers{static_cast<int64_t>(value)} {}
  Attribute(std::string key, std::floating_point auto value)
      : name(std::move(key)), kind(Kind::real), reals{static_cast<float>(value)} {}
  Attribute(std::string key, std::initializer_list<int64_t> values)
      : name(std::move(key)), kind(Kind::integers), integers(values) {}
  Attribute(std::string key, std::vector<int64_t> values)
      : name(std::move(key)), kind(Kind::integers), integers(std::move(values)) {}
  Attribute(std::string key, std::vector<float> values)
      : name(std::move(key)), kind(Kind::reals), reals(std::move(values)) {}
  Attribute(std::string key, std::string value)
      : name(std::move(key)), kind(Kind::text), texts{std::move(value)} {}
  Attribute(std::string key, Tensor value)
      : name(std::move(key)), kind(Kind::tensor), tensor(std::move(value)) {}

  std::string name;
  Kind kind = Kind::integer;
  // A single value is a list of one.
  std::vector<int64_t> integers;
  std::vector<float> reals;
  std::vector<std::string> texts;
  Tensor tensor;
};

}  // namespace fourlane
