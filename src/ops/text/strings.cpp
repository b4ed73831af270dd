// Operators that take each string as a whole.
#include "plan/strings.h"

#include "ops/common/copy.h"
#include "ops/common/murmur_hash.h"
#include "ops/text/regex.h"

namespace fourlane {
namespace {

void plan_concat(Planning& p) {
  BumpAllocator* const memory = &p.text_memory();
  const Shape shape = broadcast(p.input(0).shape, p.input(1).shape);
  const Address starts = expanded(p, p.input(0), shape).address;
  const Address ends = expanded(p, p.input(1), shape).address;
  const Address out = p.output(0, shape).address;
  const size_t count = shape.elements();
  p.step([=](const StepContext& context) {
    for (size_t i = 0; i < count; ++i) {
      context.at<StringRef>(out)[i] = new_string(*memory, context.at<StringRef>(starts)[i].text(),
                                                 context.at<StringRef>(ends)[i].text());
    }
  });
}

struct FullMatch final : Prepared {
  explicit FullMatch(const Attributes& attributes) : regex(attributes.find("pattern")->texts[0]) {}

  Regex regex;
};

void infer_full_match(Inference& inference) {
  const FullMatch checked(inference.attributes());
  same_rank(inference);
}

void plan_full_match(Planning& p) {
  Regex* const regex = &p.prepared<FullMatch>(p.attributes()).regex;
  const size_t count = p.input(0).elements();
  const Address in = p.input(0).address;
  const Address out = p.output(0, p.input(0).shape).address;
  p.step([=](const StepContext& context) {
    for (size_t i = 0; i < count; ++i)
      context.at<uint8_t>(out)[i] = regex->matches_whole(context.at<StringRef>(in)[i].text());
  });
}

void infer_hash(Inference& inference) {
  inference.set_type(inference.attributes().integer("positive", 1) == 1 ? DataType::uint32
                                                                        : DataType::int32);
  same_rank(inference);
}

// A number is hashed by its bytes.
void plan_hash(Planning& p) {
  const Operand& x = p.input(0);
  const auto seed = static_cast<uint32_t>(p.attributes().integer("seed"));
  const bool has_strings = x.type == DataType::string;
  const size_t width = size_of(x.type);
  const size_t count = x.elements();
  const Address in = x.address;
  const Address out = p.output(0, x.shape).address;
  p.step([=](const StepContext& context) {
    if (!has_strings && width == sizeof(uint32_t))
      return murmur_hash_words(context.at<char>(in), count, seed, context.at<uint32_t>(out));
    for (size_t i = 0; i < count; ++i) {
      context.at<uint32_t>(out)[i] =
          murmur_hash(has_strings ? context.at<StringRef>(in)[i].text()
                                  : std::string_view(context.at<char>(in) + i * width, width),
                      seed);
    }
  });
}

constexpr Operator operators[] = {
    {.name = "StringConcat",
     .inputs = "x:T y:T",
     .outputs = "z:T",
     .types = types::string,
     .infer = broadcast_rank,
     .plan = plan_concat},
    {.name = "RegexFullMatch",
     .inputs = "x:T",
     .outputs = "y:boolean",
     .types = types::string,
     .attributes = "pattern:string!",
     .infer = infer_full_match,
     .plan = plan_full_match},
    {.name = "com.microsoft.MurmurHash3",
     .inputs = "x:T",
     .outputs = "y:inferred",
     .types = types::string | types::reals | types::indices | only(DataType::uint32) |
              only(DataType::uint64),
     .attributes = "positive:int seed:int",
     .infer = infer_hash,
     .plan = plan_hash},
};

}  // namespace

FOURLANE_FAMILY(strings_operators, operators)

}  // namespace fourlane
