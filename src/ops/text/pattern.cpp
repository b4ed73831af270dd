#include "ops/text/pattern.h"

#include <algorithm>

#include "base/fail.h"
#include "ops/common/text_host.h"
#include "ops/common/utf8.h"

namespace fourlane {
namespace {

using namespace std::string_view_literals;
using Kind = Instruction::Kind;

constexpr char32_t last_character = 0x10ffff;
// The first two are RE2's.
constexpr uint32_t most_repeats = 1000;
constexpr size_t most_depth = 1000;
constexpr size_t most_instructions = 1 << 20;

constexpr std::string_view word_ranges = "09AZ__az";
// Each has its name, and then its ranges.
constexpr std::string_view posix_classes[] = {
    "alnum:]09AZaz", "alpha:]AZaz", "ascii:]\0\x7f"sv, "blank:]\t\t  ", "cntrl:]\0\x1f\x7f\x7f"sv,
    "digit:]09",     "graph:]!~",   "lower:]az",       "print:] ~",     "punct:]!/:@[`{~",
    "space:]\t\r  ", "upper:]AZ",   "word:]09AZ__az",  "xdigit:]09AFaf"};

template <class Holds>
constexpr int assertion(Holds holds) {
  constexpr Neighbor all[] = {Neighbor::none, Neighbor::newline, Neighbor::word, Neighbor::other};
  int bits = 0;
  for (const Neighbor before : all) {
    for (const Neighbor after : all)
      bits |= holds(before, after) ? Instruction::bit_for(before, after) : 0;
  }
  return bits;
}

constexpr int text_start = assertion([](Neighbor a, Neighbor) { return a == Neighbor::none; });
constexpr int text_end = assertion([](Neighbor, Neighbor b) { return b == Neighbor::none; });
constexpr int line_start = assertion([](Neighbor a, Neighbor) { return a <= Neighbor::newline; });
constexpr int line_end = assertion([](Neighbor, Neighbor b) { return b <= Neighbor::newline; });
constexpr int word_edge = assertion(
    [](Neighbor a, Neighbor b) { return (a == Neighbor::word) != (b == Neighbor::word); });

bool is_letter(char32_t character) {
  return (character | 0x20) >= 'a' && (character | 0x20) <= 'z';
}

bool is_in_range(char32_t first, char32_t last, char32_t character, bool ignores_case) {
  const auto has = [=](char32_t each) { return first <= each && each <= last; };
  if (has(character) || !ignores_case) return has(character);
  if ((last | character) >= 0x80) return text_host::has_any_case_of(first, last, character);
  return is_letter(character) && has(character ^ 0x20);
}

bool is_in_ranges(std::string_view ranges, char32_t character, bool ignores_case) {
  for (size_t i = 0; i < ranges.size(); i += 2) {
    if (is_in_range(ranges[i], ranges[i + 1], character, ignores_case)) return true;
  }
  return false;
}

bool is_in_unicode_class(std::string_view name, char32_t character, bool ignores_case) {
  // RE2 leaves the unassigned characters out of C.
  if (name == "C" && is_in_unicode_class("Cn", character, false)) return false;
  const bool is_script = name != "Any" && (name.size() > 2 || name == "Yi");
  const std::optional<bool> answer = text_host::has_property(
      fill_in(is_script ? "Script={}" : "{}", {name}), character, ignores_case);
  if (!answer) fail(ErrorCode::unsupported, "the Unicode class {}", Quoted{name});
  return *answer;
}

class Parser {
 public:
  Parser(std::string_view source, Pattern& pattern)
      : source_(source), program_(pattern.program), members_(pattern.members) {}

  void run() {
    read_alternatives(0);
    if (!is_at_end()) refuse("a ) without its (");
  }

 private:
  // Each is the bit for its letter in "imsU". The last changes no longest match.
  enum Flag : uint8_t { ignores_case = 1, is_multiline = 2, dot_takes_newline = 4 };

  [[noreturn]] void refuse(const char* problem) const {
    fail(ErrorCode::bad_attribute, "the pattern {} has {}, before byte {}", Quoted{source_},
         problem, at_);
  }

  bool is_at_end() const { return at_ == source_.size(); }
  bool comes(std::string_view text) const { return source_.substr(at_).starts_with(text); }
  bool take(std::string_view text) {
    const bool has_come = comes(text);
    if (has_come) at_ += text.size();
    return has_come;
  }
  // Takes the next byte if it is one of these, and gives its position among them, or else -1.
  int take_one_of(std::string_view choices) {
    const size_t position = is_at_end() ? choices.npos : choices.find(source_[at_]);
    if (position == choices.npos) return -1;
    ++at_;
    return static_cast<int>(position);
  }
  char32_t take_character() {
    if (is_at_end()) refuse("an early end");
    return read_character(source_, at_);
  }
  // Takes letters, digits and underscores, and then `end`.
  std::string_view take_name(std::string_view end) {
    const size_t start = at_;
    while (!take(end)) {
      if (neighbor_of(take_character()) != Neighbor::word) refuse("a bad name");
    }
    return source_.substr(start, at_ - 1 - start);
  }
  // Returns how many digits it has taken. Their value stops just above any that is allowed.
  size_t take_digits(uint32_t base, size_t most, uint32_t& value) {
    size_t count = 0;
    for (value = 0; count < most; ++count) {
      const int position =
          take_one_of("0123456789abcdefABCDEF"sv.substr(0, base == 16 ? 22 : base));
      if (position < 0) break;
      value = std::min<uint32_t>(value * base + (position < 16 ? position : position - 6),
                                 last_character + 1);
    }
    return count;
  }

  int32_t size() const { return static_cast<int32_t>(program_.size()); }
  int32_t emit(Kind kind, int32_t argument) {
    if (program_.size() == most_instructions)
      fail(ErrorCode::limit, "the pattern {} is too large", Quoted{source_});
    program_.push_back({kind, argument});
    return size() - 1;
  }
  // A place for a fork. Until it becomes one, it does nothing.
  int32_t emit_blank() { return emit(Kind::jump, 1); }
  void aim_at_end(int32_t from, Kind kind) { program_[from] = {kind, size() - from}; }

  void read_alternatives(size_t depth) {
    if (depth > most_depth) refuse("too many nested groups");
    // Each alternative jumps to the jump of the next, and so they all reach the end.
    for (int32_t last_jump = -1;;) {
      const int32_t start = emit_blank();
      while (!is_at_end() && !comes("|") && !comes(")")) read_piece(depth);
      if (last_jump >= 0) aim_at_end(last_jump, Kind::jump);
      if (!take("|")) return;
      last_jump = emit_blank();
      aim_at_end(start, Kind::fork);
    }
  }

  // An atom, and how often it repeats.
  void read_piece(size_t depth) {
    uint32_t least = 0;
    uint32_t most = 0;
    if (take_repetition(least, most)) refuse("nothing to repeat");
    int32_t start = emit_blank();
    if (take("\\Q")) {
      // Only the last of the quoted characters repeats.
      while (!is_at_end() && !take("\\E")) {
        start = emit_blank();
        emit_class(add_range(take_character()));
      }
    } else {
      read_atom(depth);
    }
    if (!take_repetition(least, most)) return;
    if (size() == start + 1) refuse("nothing to repeat");
    // Whether it is greedy changes no longest match.
    take("?");
    repeat(start, least, most);
  }

  static constexpr uint32_t unbounded = UINT32_MAX;

  bool take_repetition(uint32_t& least, uint32_t& most) {
    if (const int sign = take_one_of("*+?"); sign >= 0) {
      least = sign == 1 ? 1 : 0;
      most = sign == 2 ? 1 : unbounded;
      return true;
    }
    // A count has no leading zero. Braces that hold no counts stand for themselves.
    const auto take_count = [&](uint32_t& count) {
      return take_digits(10, comes("0") ? 1 : 8, count) > 0;
    };
    const size_t start = at_;
    if (take("{") && take_count(least)) {
      most = least;
      if (take(",") && !take_count(most)) most = unbounded;
      if (take("}")) {
        if (least > most || (most != unbounded ? most : least) > most_repeats) refuse("bad counts");
        return true;
      }
    }
    at_ = start;
    return false;
  }

  // The instructions from `start` on are a blank and an atom. The blank of an optional copy forks
  // to the end of them all.
  void repeat(int32_t start, uint32_t least, uint32_t most) {
    const int32_t length = size() - start;
    const auto copies = static_cast<int32_t>(most != unbounded ? most : std::max(least, 1u));
    for (int32_t i = 0; i < (copies - 1) * length; ++i)
      emit(program_[start + i].kind, program_[start + i].argument);
    if (most == unbounded) emit(Kind::fork, 1 - length);
    if (most == 0) aim_at_end(start, Kind::jump);
    for (auto copy = static_cast<int32_t>(least); copy < copies; ++copy)
      aim_at_end(start + copy * length, Kind::fork);
  }

  void read_atom(size_t depth) {
    const bool has_lines = (flags_ & is_multiline) != 0;
    const size_t first_member = members_.size();
    if (take("(")) return read_group(depth);
    if (take("[")) return read_class();
    if (take(".")) {
      const bool takes_all = (flags_ & dot_takes_newline) != 0;
      return emit_class(takes_all ? add_range(0, last_character) : add_range('\n'), !takes_all);
    }
    const int asserted = take("^")     ? (has_lines ? line_start : text_start)
                         : take("$")   ? (has_lines ? line_end : text_end)
                         : take("\\A") ? text_start
                         : take("\\z") ? text_end
                         : take("\\b") ? word_edge
                         : take("\\B") ? ~word_edge
                                       : 0;
    if (asserted != 0) {
      emit(Kind::assertion, asserted);
      return;
    }
    if (comes("\\C")) fail(ErrorCode::unsupported, "\\C in a pattern");
    if (!take_named_class()) add_range(take_literal());
    emit_class(first_member);
  }

  void read_group(size_t depth) {
    const uint8_t outer_flags = flags_;
    if (take("?P<") || take("?<")) {
      take_name(">");
    } else if (take("?")) {
      for (bool clears = false; !take(":");) {
        // These flags last to the end of the group around them.
        if (take(")")) return;
        if (!clears) clears = take("-");
        const int flag = take_one_of("imsU");
        if (flag < 0) refuse("a kind of group that RE2 lacks");
        flags_ = clears ? flags_ & ~(1 << flag) : flags_ | 1 << flag;
      }
    }
    read_alternatives(depth + 1);
    if (!take(")")) refuse("a ( without its )");
    flags_ = outer_flags;
  }

  void read_class() {
    const size_t first_member = members_.size();
    const bool is_negated = take("^");
    // A ] stands for itself in the first place.
    do {
      if (take_posix_class() || take_named_class()) continue;
      const char32_t first = take_literal();
      const char32_t last = !comes("-]") && take("-") ? take_literal() : first;
      if (first > last) refuse("a range that runs backwards");
      add_range(first, last);
    } while (!take("]"));
    emit_class(first_member, is_negated);
  }

  bool take_posix_class() {
    if (!comes("[:") || source_.find(":]", at_ + 2) == source_.npos) return false;
    take("[:");
    const bool is_negated = take("^");
    for (const std::string_view entry : posix_classes) {
      const size_t name_size = entry.find(']') + 1;
      if (!take(entry.substr(0, name_size))) continue;
      add_member(is_negated).ascii_ranges = entry.substr(name_size);
      return true;
    }
    refuse("a bad name");
  }

  // Such as \d or \p{Greek}. A capital negates it.
  bool take_named_class() {
    static constexpr std::string_view ranges[] = {"09", "\t\n\f\r  ", word_ranges};
    if (!take("\\")) return false;
    const int letter = take_one_of("dDsSwWpP");
    if (letter < 0) {
      --at_;
      return false;
    }
    ClassMember& member = add_member(letter % 2 != 0);
    if (letter / 2 < std::ssize(ranges)) {
      member.ascii_ranges = ranges[letter / 2];
      return true;
    }
    if (take("{")) {
      if (take("^")) member.is_negated = !member.is_negated;
      member.unicode_class = take_name("}");
    } else if (is_letter(take_character())) {
      member.unicode_class = source_.substr(at_ - 1, 1);
    }
    // This throws for a name that the host does not know.
    is_in_unicode_class(member.unicode_class, 0, false);
    return true;
  }

  // A character that stands for itself, or an escape.
  char32_t take_literal() {
    if (!take("\\")) return take_character();
    if (const int control = take_one_of("aftnrv"); control >= 0) return "\a\f\t\n\r\v"[control];
    uint32_t value = 0;
    bool is_valid = false;
    if (take("x{")) {
      is_valid = take_digits(16, SIZE_MAX, value) > 0 && take("}") && value <= last_character;
    } else if (take("x")) {
      is_valid = take_digits(16, 2, value) == 2;
    } else if (const size_t digits = take_digits(8, 3, value); digits > 0) {
      // A single digit would refer back to a group.
      is_valid = digits > 1 || value == 0;
    } else {
      value = take_character();
      is_valid = value < 0x80 && (value == '_' || neighbor_of(value) != Neighbor::word);
    }
    if (!is_valid) refuse("an escape that RE2 lacks");
    return value;
  }

  ClassMember& add_member(bool is_negated) {
    members_.push_back({.is_negated = is_negated, .ignores_case = (flags_ & ignores_case) != 0});
    return members_.back();
  }
  // Returns the position of the new member.
  size_t add_range(char32_t first, char32_t last = 0) {
    ClassMember& member = add_member(false);
    member.first = first;
    member.last = std::max(first, last);
    return members_.size() - 1;
  }
  void emit_class(size_t first_member, bool is_negated = false) {
    members_.back().ends_class = true;
    members_.back().negates_class = is_negated;
    emit(Kind::character, static_cast<int32_t>(first_member));
  }

  std::string_view source_;
  std::vector<Instruction>& program_;
  std::vector<ClassMember>& members_;
  size_t at_ = 0;
  uint8_t flags_ = 0;
};

}  // namespace

Neighbor neighbor_of(char32_t character) {
  if (character == '\n') return Neighbor::newline;
  const bool is_word =
      is_letter(character) || (character >= '0' && character <= '9') || character == '_';
  return is_word ? Neighbor::word : Neighbor::other;
}

Pattern::Pattern(std::string_view source) { Parser(source, *this).run(); }

bool Pattern::class_contains(size_t first_member, char32_t character) const {
  bool is_member = false;
  for (const ClassMember* member = &members[first_member];; ++member) {
    const bool any_case = member->ignores_case;
    is_member =
        is_member ||
        member->is_negated != (!member->unicode_class.empty()
                                   ? is_in_unicode_class(member->unicode_class, character, any_case)
                               : !member->ascii_ranges.empty()
                                   ? is_in_ranges(member->ascii_ranges, character, any_case)
                                   : is_in_range(member->first, member->last, character, any_case));
    if (member->ends_class) return is_member != member->negates_class;
  }
}

}  // namespace fourlane
