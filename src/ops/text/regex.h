// Matches as RE2 does: the longest match wins, and nothing backtracks. The regular expressions of
// JavaScript and C++ do neither, so the host only tells which characters a class has.
#pragma once

#include <optional>

#include "ops/text/pattern.h"
#include "ops/text/string_table.h"

namespace fourlane {

// A deterministic automaton, whose states are made when a text first reaches them.
class Regex {
 public:
  struct Match {
    size_t begin, end;
  };

  // As Pattern.
  explicit Regex(std::string_view source);

  bool matches_whole(std::string_view text) {
    return longest_match(text, 0, nullptr) == text.size();
  }
  // The longest of the matches that begin first, from byte `from` on.
  std::optional<Match> find(std::string_view text, size_t from);

 private:
  // The next state times 2, plus 1 if a match ends before the character. 0 is not known yet.
  using Transition = uint32_t;

  size_t longest_match(std::string_view text, size_t begin, uint32_t* trail);
  Transition learn_transition(uint32_t state, char32_t character);
  uint32_t add_state(std::string_view description);
  void forget_states();

  Pattern pattern_;
  // Each is described by the Neighbor before it, and then the instructions that its paths are at.
  StringTable states_;
  size_t state_bytes_ = 0;
  // For each state, those of all ASCII characters.
  std::vector<Transition> ascii_transitions_;
  // A cache of the others. Each entry is a state and a character in one word, and their transition.
  std::vector<uint32_t> other_transitions_;
  // For each position, the state in which an attempt that found no match has passed it. Another
  // attempt in that state can stop there, so a search seldom reads anything twice.
  std::vector<uint32_t> trail_;
  size_t trail_end_ = 0;
};

}  // namespace fourlane
