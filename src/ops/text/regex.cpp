#include "ops/text/regex.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "ops/common/utf8.h"

namespace fourlane {
namespace {

constexpr size_t no_match = SIZE_MAX;
constexpr char32_t ascii_count = 128;
constexpr char32_t end_of_text = 0x110000;

// A state and a character must fit in 32 bits together.
constexpr int character_bits = 21;
constexpr size_t most_states = 2000;
constexpr size_t most_state_bytes = 1 << 23;
constexpr int cache_bits = 12;

// The states that are always there. Each Neighbor has a start.
constexpr uint32_t dead_state = 1;
constexpr uint32_t first_start = 2;

void append_position(std::string& description, uint32_t position) {
  description.append(reinterpret_cast<const char*>(&position), sizeof position);
}

}  // namespace

Regex::Regex(std::string_view source) : pattern_(source) { forget_states(); }

void Regex::forget_states() {
  states_ = {};
  state_bytes_ = 0;
  ascii_transitions_.clear();
  other_transitions_.clear();
  other_transitions_.resize(2 << cache_bits);
  std::ranges::fill(trail_, 0);
  add_state({});
  for (char before = 0; before <= static_cast<char>(Neighbor::other); ++before) {
    std::string description(1, before);
    append_position(description, 0);
    add_state(description);
  }
}

uint32_t Regex::add_state(std::string_view description) {
  ascii_transitions_.resize((states_.size() + 2) * ascii_count);
  state_bytes_ += states_.find(description) == 0 ? description.size() : 0;
  return states_.add(description);
}

[[gnu::cold]] Regex::Transition Regex::learn_transition(uint32_t state, char32_t character) {
  const uint32_t key = state << character_bits | character;
  const size_t place = 2 * size_t{key * 0x9e3779b1 >> (32 - cache_bits)};
  if (other_transitions_[place] == key) return other_transitions_[place + 1];

  const std::vector<Instruction>& program = pattern_.program;
  const std::string& description = states_.text(state);
  const auto before = static_cast<Neighbor>(description[0]);
  const Neighbor after = character == end_of_text ? Neighbor::none : neighbor_of(character);
  std::vector<uint32_t> pending(description.size() / sizeof(uint32_t));
  std::memcpy(pending.data(), &description[1], description.size() - 1);
  std::vector<uint8_t> is_reached(program.size() + 1);
  std::string next(1, static_cast<char>(after));
  for (size_t i = 0; i < pending.size(); ++i) {
    const uint32_t at = pending[i];
    if (std::exchange(is_reached[at], 1) != 0 || at == program.size()) continue;
    const Instruction instruction = program[at];
    using Kind = Instruction::Kind;
    if (instruction.kind >= Kind::jump) pending.push_back(at + instruction.argument);
    if (instruction.kind == Kind::fork ||
        (instruction.kind == Kind::assertion && instruction.holds_between(before, after)))
      pending.push_back(at + 1);
    if (instruction.kind == Kind::character && character != end_of_text &&
        pattern_.class_contains(instruction.argument, character))
      append_position(next, at + 1);
  }

  const bool is_full = states_.size() >= most_states || state_bytes_ > most_state_bytes;
  if (is_full) forget_states();
  const Transition found = 2 * (next.size() > 1 ? add_state(next) : dead_state) + is_reached.back();
  if (is_full) return found;
  if (character < ascii_count) return ascii_transitions_[state * ascii_count + character] = found;
  other_transitions_[place] = key;
  return other_transitions_[place + 1] = found;
}

// Returns where it ends.
size_t Regex::longest_match(std::string_view text, size_t begin, uint32_t* trail) {
  const Neighbor before =
      begin > 0 ? neighbor_of(static_cast<uint8_t>(text[begin - 1])) : Neighbor::none;
  size_t end = no_match;
  uint32_t state = first_start + static_cast<uint32_t>(before);
  for (size_t at = begin, next = begin;; at = next) {
    const char32_t character = at < text.size() ? read_character(text, next) : end_of_text;
    Transition transition =
        character < ascii_count ? ascii_transitions_[state * ascii_count + character] : 0;
    if (transition == 0) transition = learn_transition(state, character);
    if (transition % 2 != 0) end = at;
    state = transition / 2;
    if (state == dead_state) return end;
    if (trail == nullptr) continue;
    if (at < trail_end_ && trail[at] == state) return end;
    trail[at] = state;
    trail_end_ = std::max(trail_end_, next);
  }
}

std::optional<Regex::Match> Regex::find(std::string_view text, size_t from) {
  if (trail_.size() < text.size()) trail_.resize(text.size());
  trail_end_ = 0;
  for (size_t begin = from;; read_character(text, begin)) {
    if (const size_t end = longest_match(text, begin, trail_.data()); end != no_match)
      return Match{begin, end};
    if (begin == text.size()) return std::nullopt;
  }
}

}  // namespace fourlane
