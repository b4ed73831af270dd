#include "passes/pattern.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "passes/queries.h"

namespace fourlane {
namespace {

// Removes and returns the text up to the first `separator` outside any brackets.
std::string_view take_part(std::string_view& text, char separator) {
  size_t end = 0;
  for (int depth = 0; end < text.size() && (depth > 0 || text[end] != separator); ++end) {
    if (text[end] == '(' || text[end] == '{') ++depth;
    if (text[end] == ')' || text[end] == '}') --depth;
  }
  std::string_view part = text.substr(0, end);
  text.remove_prefix(std::min(text.size(), end + 1));
  while (part.starts_with(' ')) part.remove_prefix(1);
  while (part.ends_with(' ')) part.remove_suffix(1);
  return part;
}

// Whether `value` is `number` as a half float with this many bits fewer than a float32, or is the
// reciprocal of what a model in that type divides by instead.
bool is_rounded_from(float value, float number, int dropped_bits) {
  const auto rounded = [&](float x) {
    const uint32_t unit = 1u << dropped_bits;
    return std::bit_cast<float>((std::bit_cast<uint32_t>(x) + unit / 2) / unit * unit);
  };
  return value == rounded(number) || value == 1 / rounded(1 / number);
}

// A number without a decimal point must be exact. strtod() would add much to the download.
bool is_close(float value, std::string_view digits) {
  constexpr int dropped_by_float16 = 13, dropped_by_bfloat16 = 16;
  double number = 0;
  double unit = 0;
  for (const char digit : digits) {
    unit = digit == '.' ? 1 : unit * 10;
    if (digit != '.') number = number * 10 + (digit - '0');
  }
  number /= std::max(unit, 1.0);
  if (unit == 0) return value == number;
  return std::fabs(value - number) <= 1e-5 * number ||
         is_rounded_from(value, static_cast<float>(number), dropped_by_float16) ||
         is_rounded_from(value, static_cast<float>(number), dropped_by_bfloat16);
}

}  // namespace

Match::Match(const Rewriter& rewriter, std::string_view pattern, ValueId root)
    : rewriter_(rewriter), is_found_(matches(pattern, root, root)) {}

ValueId Match::operator[](std::string_view name) const {
  const auto found = std::find(names_.begin(), names_.end(), name);
  return found != names_.end() ? values_[found - names_.begin()] : no_value;
}

// A match that fails leaves no names behind.
bool Match::matches(std::string_view pattern, ValueId id, ValueId other_operand) {
  if (id == no_value) return false;
  if (pattern[0] == '{') {
    for (pattern = pattern.substr(1, pattern.size() - 2); !pattern.empty();) {
      if (matches(take_part(pattern, '|'), id, other_operand)) return true;
    }
    return false;
  }
  // In ASCII, the digits of a number come before the capital of an operator, and that before a
  // name.
  if (pattern[0] <= '9') {
    const std::optional<float> value = broadcast_scalar(rewriter_.graph(), id, other_operand);
    return value && is_close(*value, pattern);
  }
  if (pattern[0] <= 'Z') {
    const size_t open = pattern.find('(');
    return matches_node(pattern.substr(0, open),
                        pattern.substr(open + 1, pattern.size() - open - 2), id);
  }
  const std::string_view name = take_part(pattern, ':');
  if ((*this)[name] != no_value) return (*this)[name] == id;
  if (!pattern.empty() && !matches(pattern, id, other_operand)) return false;
  names_.push_back(name);
  values_.push_back(id);
  return true;
}

bool Match::matches_node(std::string_view op_name, std::string_view arguments, ValueId id) {
  const Node* const node = rewriter_.producer(id);
  if (op_name == "Scale") {
    const Scaling scaling = scaling_of(rewriter_.graph(), node);
    const std::string_view operand = take_part(arguments, ',');
    return is_close(scaling.factor, take_part(arguments, ',')) &&
           matches(operand, scaling.operand, id);
  }
  if (node == nullptr || !node->is(op_name) || node->outputs.size() != 1) return false;
  const size_t known = names_.size();
  const size_t count = node->inputs.size();
  const size_t orders = node->op->has(Trait::commutative) ? 2 : 1;
  for (size_t swapped = 0; swapped < orders; ++swapped) {
    const auto input = [&](size_t i) { return node->inputs[i ^ swapped]; };
    std::string_view rest = arguments;
    size_t i = 0;
    while (i < count && !rest.empty() &&
           matches(take_part(rest, ','), input(i), input(i == 0 && count > 1 ? 1 : 0)))
      ++i;
    if (i == count && rest.empty()) return true;
    names_.resize(known);
    values_.resize(known);
  }
  return false;
}

}  // namespace fourlane
