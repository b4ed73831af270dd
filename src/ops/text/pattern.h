// A regular expression in the syntax of RE2, as the program of a nondeterministic automaton.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace fourlane {

// What lies on one side of a position in a text.
enum class Neighbor : uint8_t { none, newline, word, other };

Neighbor neighbor_of(char32_t character);

// One member of a class such as [a-z\d\pL].
struct ClassMember {
  char32_t first = 0, last = 0;
  // Either of these takes the place of that range. The first has the two ends of each of its
  // ranges.
  std::string_view ascii_ranges;
  std::string_view unicode_class;
  bool is_negated = false;
  bool ignores_case = false;
  // These two are set in the last member of a class.
  bool ends_class = false;
  bool negates_class = false;
};

struct Instruction {
  // A fork goes on both at the next instruction and at its target. Targets are relative.
  enum class Kind : uint8_t { character, assertion, jump, fork };

  Kind kind;
  // For a character, the first member of its class. For an assertion, see holds_between().
  int32_t argument;

  // An assertion has a bit for each pair of neighbors that it accepts.
  static constexpr int bit_for(Neighbor before, Neighbor after) {
    return 1 << (4 * static_cast<int>(before) + static_cast<int>(after));
  }
  bool holds_between(Neighbor before, Neighbor after) const {
    return (argument & bit_for(before, after)) != 0;
  }
};

struct Pattern {
  // Throws `badAttribute` for what RE2 would refuse. The source must outlive the pattern.
  explicit Pattern(std::string_view source);

  bool class_contains(size_t first_member, char32_t character) const;

  // A text matches if a path leads past the last of these.
  std::vector<Instruction> program;
  std::vector<ClassMember> members;
};

}  // namespace fourlane
