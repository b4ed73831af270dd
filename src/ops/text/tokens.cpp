// Operators that cut strings into tokens. A step does that and finds the most tokens of any string,
// and the rest is planned for that count.
#include <algorithm>
#include <forward_list>

#include "ops/common/copy.h"
#include "ops/common/utf8.h"
#include "ops/text/regex.h"
#include "plan/strings.h"

namespace fourlane {
namespace {

// A way to cut strings, and what it has given in this run.
struct Cutter : Prepared {
  // Appends the tokens of one string to `tokens`.
  virtual void cut(std::string_view text) = 0;

  // Each inlined copy would add to the download.
  [[gnu::noinline]] void add_token(std::string_view token) { tokens.push_back(token); }

  std::vector<std::string_view> tokens;
  std::string_view padding;
  // Whether the tokens of each string get a token before and after them.
  bool marks_ends = false;
};

struct PlannedTokens {
  Operand tokens, counts;
};

PlannedTokens plan_tokens(Planning& p, Cutter* cutter) {
  BumpAllocator* const memory = &p.text_memory();
  const Operand& x = p.input(0);
  const size_t strings = x.elements();
  const Operand counts = p.scratch(DataType::int64, x.shape);
  const Operand most = p.scratch(DataType::uint32, {});
  const Address in = x.address;
  const Address counts_at = counts.address;
  const Address most_at = most.address;
  p.step([=](const StepContext& context) {
    cutter->tokens.clear();
    size_t greatest = 0;
    for (size_t i = 0; i < strings; ++i) {
      const size_t earlier = cutter->tokens.size();
      cutter->cut(context.at<StringRef>(in)[i].text());
      const size_t count = cutter->tokens.size() - earlier;
      context.at<int64_t>(counts_at)[i] = static_cast<int64_t>(count);
      greatest = std::max(greatest, count);
    }
    *context.at<uint32_t>(most_at) = static_cast<uint32_t>(greatest);
  });

  size_t width = *reinterpret_cast<const uint32_t*>(p.observe(most));
  const bool marks_ends = cutter->marks_ends && width > 0;
  if (marks_ends) width += 2;
  const Operand y = p.scratch(DataType::string, with_axis(x.shape, x.rank(), width));
  const Address out = y.address;
  p.step([=](const StepContext& context) {
    const StringRef padding = new_string(*memory, cutter->padding);
    const std::string_view* token = cutter->tokens.data();
    for (size_t i = 0; i < strings; ++i) {
      StringRef* to = context.at<StringRef>(out) + i * width;
      std::fill_n(to, width, padding);
      if (marks_ends) *to++ = new_string(*memory, "\x02");
      for (int64_t k = 0; k < context.at<int64_t>(counts_at)[i]; ++k)
        *to++ = new_string(*memory, *token++);
      if (marks_ends) *to = new_string(*memory, "\x03");
    }
  });
  return {y, counts};
}

class Splitter final : public Cutter {
 public:
  // A negative count becomes so large that it sets no limit.
  explicit Splitter(const Attributes& attributes)
      : most_splits_(attributes.integer("maxsplit", -1)) {
    if (const Attribute* given = attributes.find("delimiter")) delimiter_ = given->texts[0];
  }

  void cut(std::string_view text) override {
    const auto is_space = [](char byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); };
    const bool cuts_at_spaces = delimiter_.empty();
    while (cuts_at_spaces && !text.empty() && is_space(text.back())) text.remove_suffix(1);
    if (text.empty()) return;
    for (uint64_t splits = 0;; ++splits) {
      while (cuts_at_spaces && is_space(text[0])) text.remove_prefix(1);
      const size_t end = splits == most_splits_ ? text.size()
                         : cuts_at_spaces ? std::ranges::find_if(text, is_space) - text.begin()
                                          : text.find(delimiter_);
      add_token(text.substr(0, end));
      if (end >= text.size()) return;
      text.remove_prefix(end + delimiter_.size());
    }
  }

 private:
  std::string_view delimiter_;
  uint64_t most_splits_;
};

void infer_split(Inference& inference) {
  same_rank(inference);
  if (inference.input(0).rank != unknown_rank) inference.set_rank(inference.input(0).rank + 1);
}

void plan_split(Planning& p) {
  const auto [tokens, counts] = plan_tokens(p, &p.prepared<Splitter>(p.attributes()));
  p.set_output(0, tokens);
  p.set_output(1, counts);
}

class Tokenizer final : public Cutter {
 public:
  [[gnu::cold]] explicit Tokenizer(const Attributes& attributes)
      : least_characters_(attributes.integer("mincharnum")) {
    padding = attributes.find("pad_value")->texts[0];
    marks_ends = attributes.integer("mark") != 0;
    const Attribute* patterns = attributes.find("separators");
    has_separators_ = patterns != nullptr;
    if (!has_separators_) patterns = attributes.find("tokenexp");
    if (patterns == nullptr || patterns->texts.empty() ||
        (!has_separators_ && patterns->texts[0].empty()))
      fail(ErrorCode::bad_attribute, "it needs separators or a tokenexp");
    const bool cuts_characters =
        patterns->texts.size() == 1 && patterns->texts[0] == (has_separators_ ? "" : ".");
    if (least_characters_ < 1 || (cuts_characters && least_characters_ > 1))
      fail(ErrorCode::bad_attribute, "mincharnum cannot be {}", least_characters_);
    if (cuts_characters) return;
    auto last = regexes_.before_begin();
    for (const std::string_view pattern : patterns->texts)
      last = regexes_.emplace_after(last, pattern);
  }

  void cut(std::string_view text) override {
    if (regexes_.empty()) return add_characters(text);
    if (!has_separators_) return add_matches(text);
    // Each separator cuts the tokens that those before it have left.
    const size_t first = tokens.size();
    add_token(text);
    for (Regex& separator : regexes_) {
      const size_t end = tokens.size();
      for (size_t i = first; i < end; ++i) add_parts(tokens[i], separator);
      tokens.erase(tokens.begin() + static_cast<ptrdiff_t>(first),
                   tokens.begin() + static_cast<ptrdiff_t>(end));
    }
  }

 private:
  // Returns false for a token that is too short.
  bool add_if_long(std::string_view token) {
    int64_t characters = 0;
    for (size_t at = 0; at < token.size(); read_character(token, at)) {
      if (++characters < least_characters_) continue;
      add_token(token);
      return true;
    }
    return false;
  }

  void add_characters(std::string_view text) {
    for (size_t begin = 0, end = 0; begin < text.size(); begin = end) {
      read_character(text, end);
      add_token(text.substr(begin, end - begin));
    }
  }

  void add_matches(std::string_view text) {
    for (size_t at = 0; const auto match = regexes_.front().find(text, at);) {
      if (match->begin == text.size()) return;
      at = match->end;
      if (!add_if_long(text.substr(match->begin, at - match->begin)))
        read_character(text, at = match->begin);
    }
  }

  // As in onnxruntime, a separator that matches nothing takes the next character.
  void add_parts(std::string_view text, Regex& separator) {
    size_t at = 0;
    while (at < text.size()) {
      const auto match = separator.find(text, at);
      if (!match) break;
      add_if_long(text.substr(at, match->begin - at));
      at = match->end;
      if (at == match->begin && at < text.size()) read_character(text, at);
    }
    add_if_long(text.substr(at));
  }

  // Empty if each character is a token.
  std::forward_list<Regex> regexes_;
  int64_t least_characters_;
  bool has_separators_;
};

// The rank stays unknown, since an empty input gets no axis for its tokens.
void infer_tokenizer(Inference& inference) { const Tokenizer checked(inference.attributes()); }

void plan_tokenizer(Planning& p) {
  const Operand& x = p.input(0);
  if (x.rank() != 1) check_input_rank(p, 0, "the input", 2);
  if (x.elements() > 0)
    return p.set_output(0, plan_tokens(p, &p.prepared<Tokenizer>(p.attributes())).tokens);
  p.output(0, with_axis(x.shape.part(0, x.rank() - 1), x.rank() - 1, 0));
}

constexpr Operator operators[] = {
    {.name = "StringSplit",
     .inputs = "x:T",
     .outputs = "y:T? counts:int64?",
     .types = types::string,
     .attributes = "delimiter:string maxsplit:int",
     .infer = infer_split,
     .plan = plan_split},
    {.name = "com.microsoft.Tokenizer",
     .inputs = "x:T",
     .outputs = "y:T",
     .types = types::string,
     .attributes = "mark:int! mincharnum:int! pad_value:string! separators:strings tokenexp:string",
     .infer = infer_tokenizer,
     .plan = plan_tokenizer},
};

}  // namespace

FOURLANE_FAMILY(tokens_operators, operators)

}  // namespace fourlane
