#include "graph/attributes.h"

#include "base/fail.h"

namespace fourlane {
namespace {

// Removes and returns the first space-separated word.
std::string_view take_word(std::string_view& words) {
  const std::string_view word = words.substr(0, words.find(' '));
  words.remove_prefix(std::min(words.size(), word.size() + 1));
  return word;
}

const char* describe(Attribute::Kind kind) {
  switch (kind) {
    case Attribute::Kind::integer: return "an integer";
    case Attribute::Kind::integers: return "a list of integers";
    case Attribute::Kind::real: return "a float";
    case Attribute::Kind::reals: return "a list of floats";
    case Attribute::Kind::text: return "a string";
    case Attribute::Kind::texts: return "a list of strings";
    case Attribute::Kind::tensor: return "a tensor";
    case Attribute::Kind::block: break;
  }
  return "a graph";
}

struct Declaration {
  std::string_view name;
  Attribute::Kind kind;
  bool required;
};

Declaration take_declaration(std::string_view& declared) {
  const std::string_view word = take_word(declared);
  const size_t colon = word.find(':');
  const bool required = word.back() == '!';
  // A kind's value is the first letter of its name, in upper case for a plural.
  const bool is_list = word[word.size() - (required ? 2 : 1)] == 's';
  const int letter = is_list ? word[colon + 1] - 'a' + 'A' : word[colon + 1];
  return {word.substr(0, colon), static_cast<Attribute::Kind>(letter), required};
}

void make_real_if_declared(Attribute& attribute, Attribute::Kind declared) {
  using Kind = Attribute::Kind;
  if ((attribute.kind == Kind::integer && declared == Kind::real) ||
      (attribute.kind == Kind::integers && declared == Kind::reals)) {
    attribute.kind = declared;
    attribute.reals.clear();
    for (const int64_t number : attribute.integers)
      attribute.reals.push_back(static_cast<float>(number));
  }
}

}  // namespace

bool is_among(std::string_view words, std::string_view text) {
  while (!words.empty()) {
    if (take_word(words) == text) return true;
  }
  return false;
}

size_t position_among(std::string_view choices, std::string_view text, std::string_view what) {
  for (size_t position = 0; !choices.empty(); ++position) {
    if (take_word(choices) == text) return position;
  }
  fail(ErrorCode::unsupported, "{} {}", what, Quoted{text});
}

// Out of line, since a copy of each in every caller costs kilobytes.
Attributes::Attributes() = default;
Attributes::Attributes(const Attributes&) = default;
Attributes::Attributes(Attributes&&) noexcept = default;
Attributes& Attributes::operator=(const Attributes&) = default;
Attributes& Attributes::operator=(Attributes&&) noexcept = default;
Attributes::~Attributes() = default;

const Attribute* Attributes::find(std::string_view name) const {
  for (const Attribute& attribute : list_) {
    if (attribute.name == name) return &attribute;
  }
  return nullptr;
}

const Attribute* Attributes::find(const char* name) const { return find(std::string_view(name)); }

int64_t Attributes::integer(const char* name, int64_t fallback) const {
  const Attribute* attribute = find(name);
  return attribute != nullptr ? attribute->integers[0] : fallback;
}

float Attributes::real(const char* name, float fallback) const {
  const Attribute* attribute = find(name);
  return attribute != nullptr ? attribute->reals[0] : fallback;
}

const Integers& Attributes::integers(const char* name) const {
  static const Integers none;
  const Attribute* attribute = find(name);
  return attribute != nullptr ? attribute->integers : none;
}

size_t Attributes::choice(const char* name, const char* choices) const {
  const Attribute* attribute = find(name);
  if (attribute == nullptr || attribute->texts[0].empty()) return 0;
  return position_among(choices, attribute->texts[0], name);
}

void Attributes::merge(const Attributes& other) {
  for (const Attribute& attribute : other.list_) set(attribute);
}

Attributes& Attributes::set(Attribute attribute) {
  Attribute& place = reset(attribute.name, attribute.kind);
  place = std::move(attribute);
  return *this;
}

Attributes& Attributes::set_integer(std::string_view name, int64_t value) {
  reset(name, Attribute::Kind::integer).integers.push_back(value);
  return *this;
}

Attributes& Attributes::set_integers(std::string_view name, const Integers& values) {
  reset(name, Attribute::Kind::integers).integers = values;
  return *this;
}

Attributes& Attributes::set_real(std::string_view name, float value) {
  reset(name, Attribute::Kind::real).reals.push_back(value);
  return *this;
}

Attributes& Attributes::set_text(std::string_view name, std::string_view value) {
  reset(name, Attribute::Kind::text).texts.emplace_back(value);
  return *this;
}

void Attributes::remove(std::string_view name) {
  if (const Attribute* attribute = find(name)) {
    list_.erase(list_.begin() + (attribute - list_.data()));
  }
}

Attribute& Attributes::reset(std::string_view name, Attribute::Kind kind) {
  remove(name);
  Attribute& attribute = list_.emplace_back();
  attribute.name = name;
  attribute.kind = kind;
  return attribute;
}

void Attributes::check(std::string_view declared) {
  for (Attribute& attribute : list_) {
    bool known = false;
    for (std::string_view rest = declared; !rest.empty() && !known;) {
      const Declaration declaration = take_declaration(rest);
      known = declaration.name == attribute.name;
      if (known) make_real_if_declared(attribute, declaration.kind);
    }
    if (!known) fail(ErrorCode::unsupported, "attribute {}", Quoted{attribute.name});
    // Planning checks axes against the rank. Until then, arithmetic on them must not overflow.
    for (const int64_t axis : attribute.integers) {
      if (static_cast<int32_t>(axis) != axis && is_among("axis axes perm", attribute.name))
        fail(ErrorCode::bad_axis, "axis {} does not exist", axis);
    }
  }
  while (!declared.empty()) {
    const Declaration declaration = take_declaration(declared);
    const Attribute* attribute = find(declaration.name);
    if (attribute == nullptr && declaration.required) {
      fail(ErrorCode::bad_attribute, "attribute {} is missing", Quoted{declaration.name});
    }
    if (attribute != nullptr && attribute->kind != declaration.kind) {
      fail(ErrorCode::bad_attribute, "attribute {} must be {}, but is {}", Quoted{declaration.name},
           describe(declaration.kind), describe(attribute->kind));
    }
  }
}

}  // namespace fourlane
