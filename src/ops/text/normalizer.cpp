// StringNormalizer.
#include <algorithm>

#include "ops/common/text_host.h"
#include "ops/common/utf8.h"
#include "ops/text/string_table.h"
#include "plan/planning.h"
#include "plan/strings.h"

namespace fourlane {
namespace {

using text_host::Case;

// Asks the host about each character only once.
class CaseChanger {
 public:
  explicit CaseChanger(Case wanted) : wanted_(wanted) {}

  // The result lasts until the next call.
  std::string_view changed(std::string_view text) {
    // Most text is ASCII.
    const uint8_t first_changed = wanted_ == Case::upper ? 'a' : 'A';
    uint8_t all_bits = 0;
    result_ = text;
    for (char& byte : result_) {
      all_bits |= byte;
      byte =
          static_cast<char>(static_cast<uint8_t>(byte - first_changed) < 26 ? byte ^ 0x20 : byte);
    }
    if (all_bits < 0x80) return result_;
    result_.clear();
    for (size_t at = 0; at < text.size();) {
      const char32_t character = counterpart_of(read_character(text, at));
      if (character == needs_whole_text) return result_ = text_host::in_case(wanted_, text);
      append_character(result_, character);
    }
    return result_;
  }

 private:
  static constexpr char32_t needs_whole_text = 0x110000;
  // Unicode has no letters with a case from here on.
  static constexpr char32_t first_without_case = 0x1f000;

  char32_t counterpart_of(char32_t character) {
    if (character == 0 || character >= first_without_case) return character;
    if (character >= counterparts_.size()) counterparts_.resize(character + 1);
    if (counterparts_[character] != 0) return counterparts_[character];
    std::string text;
    append_character(text, character);
    text = text_host::in_case(wanted_, text);
    size_t size = 0;
    const char32_t first = read_character(text, size);
    // ß becomes two letters, and Σ has a small form for the end of a word.
    return counterparts_[character] =
               size < text.size() || character == U'Σ' ? needs_whole_text : first;
  }

  Case wanted_;
  std::string result_;
  // By character. 0 is not known yet.
  std::vector<uint32_t> counterparts_;
};

class Normalizer final : public Prepared {
 public:
  explicit Normalizer(const Attributes& attributes)
      : heeds_case_(attributes.integer("is_case_sensitive") != 0) {
    const Attribute* const given = attributes.find("stopwords");
    if (given == nullptr) return;
    for (const std::string& word : given->texts) stop_words_.add(as_compared(word));
  }

  bool has_stop_words() const { return stop_words_.size() > 0; }
  bool is_stop_word(std::string_view text) { return stop_words_.find(as_compared(text)) != 0; }
  CaseChanger& changer(Case wanted) { return wanted == Case::lower ? to_lower_ : to_upper_; }

 private:
  std::string_view as_compared(std::string_view text) {
    return heeds_case_ ? text : to_lower_.changed(text);
  }

  StringTable stop_words_;
  bool heeds_case_;
  CaseChanger to_lower_{Case::lower}, to_upper_{Case::upper};
};

std::optional<Case> case_of(const Attributes& attributes) {
  const size_t choice = attributes.choice("case_change_action", "NONE LOWER UPPER");
  if (choice == 0) return std::nullopt;
  return choice == 1 ? Case::lower : Case::upper;
}

// If no string is left, the result is one empty string.
Operand without_stop_words(Planning& p, const Operand& x, Normalizer* normalizer) {
  const size_t count = x.elements();
  const Operand kept = p.scratch(x.type, {count + 1});
  const Operand counted = p.scratch(DataType::uint32, {});
  const Address in = x.address;
  const Address out = kept.address;
  const Address counted_at = counted.address;
  p.step([=](const StepContext& context) {
    auto* const to = context.at<StringRef>(out);
    to[0] = {};
    uint32_t found = 0;
    for (const StringRef string : std::span(context.at<StringRef>(in), count)) {
      if (!normalizer->is_stop_word(string.text())) to[found++] = string;
    }
    *context.at<uint32_t>(counted_at) = std::max(found, uint32_t{1});
  });
  Shape shape = x.shape;
  shape[x.rank() - 1] = *reinterpret_cast<const uint32_t*>(p.observe(counted));
  return kept.view(shape);
}

void infer_normalizer(Inference& inference) {
  case_of(inference.attributes());
  same_rank(inference);
}

void plan_normalizer(Planning& p) {
  BumpAllocator* const memory = &p.text_memory();
  Operand x = p.input(0);
  if (x.rank() != 1 && (x.rank() != 2 || x.shape[0] != 1))
    fail(ErrorCode::bad_shape, "the input must have shape [C] or [1, C]");
  auto& normalizer = p.prepared<Normalizer>(p.attributes());
  if (normalizer.has_stop_words()) x = without_stop_words(p, x, &normalizer);
  const std::optional<Case> wanted = case_of(p.attributes());
  if (!wanted) return p.set_output(0, x);
  CaseChanger* const changer = &normalizer.changer(*wanted);
  const size_t count = x.elements();
  const Address in = x.address;
  const Address out = p.output(0, x.shape).address;
  p.step([=](const StepContext& context) {
    for (size_t i = 0; i < count; ++i)
      context.at<StringRef>(out)[i] =
          new_string(*memory, changer->changed(context.at<StringRef>(in)[i].text()));
  });
}

// The case of a letter is Unicode's, whatever the `locale`.
constexpr Operator operators[] = {
    {.name = "StringNormalizer",
     .inputs = "x:T",
     .outputs = "y:T",
     .types = types::string,
     .attributes =
         "case_change_action:string is_case_sensitive:int locale:string stopwords:strings",
     .infer = infer_normalizer,
     .plan = plan_normalizer},
};

}  // namespace

FOURLANE_FAMILY(normalizer_operators, operators)

}  // namespace fourlane
