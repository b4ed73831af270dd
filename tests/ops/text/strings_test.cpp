// What the package's tests cannot reach: the lifetimes of the C++ API, and the native host.
#include "tests/support/models.h"

namespace fourlane::test {
namespace {

using Texts = std::vector<std::string>;

Tensor list_of(const Texts& texts) { return Tensor::of_strings({texts.size()}, texts); }

Texts texts_of(const TensorView& tensor) {
  Texts texts;
  for (size_t i = 0; i < tensor.shape.elements(); ++i)
    texts.emplace_back(static_cast<const StringRef*>(tensor.data)[i].text());
  return texts;
}

Tensor result_of(const char* op_type, const Tensor& input,
                 const std::vector<Attribute>& attributes) {
  GraphBuilder g;
  Session session(g.build({{"y", g.op(op_type, {g.input("x", input.type())}, attributes)}}));
  session.set_input(0, input.view());
  session.run();
  return Tensor(session.output(0));
}

Attribute text(const char* name, const char* value) { return {name, std::string(value)}; }

TEST_CASE("a session keeps the text of its inputs, and that of its outputs until the next run") {
  GraphBuilder g;
  const auto x = g.input("x", DataType::string);
  Session session(
      g.build({{"same", g.op("Identity", {x})}, {"twice", g.op("StringConcat", {x, x})}}));
  session.set_input(0, list_of({"a", ""}).view());
  session.run();
  session.run();
  session.set_input(0, session.output(1));
  CHECK(texts_of(session.output(0)) == Texts{"a", ""});
  session.run();
  const Tensor copy(session.output(1));
  session.shrink();
  CHECK(texts_of(copy.view()) == Texts{"aaaa", ""});
  CHECK_THROWS_AS(Tensor::of_strings({3}, {"a"}), Error);
}

TEST_CASE("a state keeps its text when the session shrinks") {
  GraphBuilder g;
  const auto past = g.input("past", DataType::string, std::vector<Dimension>{1});
  const Model model =
      g.build({{"present", g.op("StringConcat", {past, g.constant(list_of({"ab"}))})}});
  const Carry states[] = {{0, 0}};
  Session session(model, {}, states);
  session.run();
  session.shrink();
  session.run();
  CHECK(texts_of(session.state(0)) == Texts{"abab"});
}

TEST_CASE("the C library knows the case of letters, and long numerals") {
  const Tensor upper =
      result_of("StringNormalizer", list_of({"été 😀"}), {text("case_change_action", "UPPER")});
  CHECK(texts_of(upper.view()) == Texts{"ÉTÉ 😀"});

  const Tensor matches = result_of("RegexFullMatch", list_of({"ΣÉ", "ςé", "σe", "\xff"}),
                                   {text("pattern", "(?i)σ[à-é]")});
  CHECK(std::ranges::equal(matches.elements<uint8_t>(), std::array{1, 1, 0, 0}));
  CHECK_THROWS_AS(result_of("RegexFullMatch", list_of({"a"}), {text("pattern", "\\pL")}), Error);

  const Tensor number = result_of("Cast", list_of({"-1.7976931348623157e308"}), {{"to", 11}});
  CHECK(number.elements<double>()[0] == std::numeric_limits<double>::lowest());
  CHECK(texts_of(result_of("Cast", number, {{"to", 8}}).view()) == Texts{"-1.7976931e+308"});
}

}  // namespace
}  // namespace fourlane::test
