#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "base/attribute.h"

namespace fourlane {

using Integers = std::vector<int64_t>;

// Whether `text` is one of these space-separated words.
bool is_among(std::string_view words, std::string_view text);
// The position of `text` among space-separated `choices`. Any other text is `unsupported`.
size_t position_among(std::string_view choices, std::string_view text, std::string_view what);

// The getters expect the kind that the operator declares, which the builder has checked.
class Attributes {
 public:
  Attributes();
  Attributes(const Attributes&);
  Attributes(Attributes&&) noexcept;
  Attributes& operator=(const Attributes&);
  Attributes& operator=(Attributes&&) noexcept;
  ~Attributes();

  const std::vector<Attribute>& all() const { return list_; }
  const Attribute* find(std::string_view name) const;
  // Nearly all names are literals, and a pointer takes less code to pass than a view.
  const Attribute* find(const char* name) const;
  int64_t integer(const char* name, int64_t fallback = 0) const;
  float real(const char* name, float fallback) const;
  // Empty when absent.
  const Integers& integers(const char* name) const;

  // The position of a text attribute among space-separated `choices`. The first is the default,
  // and any other text is `unsupported`.
  size_t choice(const char* name, const char* choices) const;

  // Those of `other` replace these.
  void merge(const Attributes& other);
  // Each replaces an attribute of the same name.
  Attributes& set(Attribute attribute);
  Attributes& set_integer(std::string_view name, int64_t value);
  Attributes& set_integers(std::string_view name, const Integers& values);
  Attributes& set_real(std::string_view name, float value);
  Attributes& set_text(std::string_view name, std::string_view value);
  void remove(std::string_view name);

  // Throws unless these are among `declared`, a list in the form of Operator::attributes.
  // Integers become floats where those are declared.
  void check(std::string_view declared);

 private:
  Attribute& reset(std::string_view name, Attribute::Kind kind);

  std::vector<Attribute> list_;
};

}  // namespace fourlane
