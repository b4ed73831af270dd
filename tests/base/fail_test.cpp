#include "base/fail.h"

#include "base/escape.h"
#include "tests/support/models.h"

namespace fourlane::test {
namespace {

TEST_CASE("a message takes numbers, types, shapes and names") {
  CHECK_EQ(fill_in("{} {}{} {}", {-3, DataType::int8, Shape{2, 0}, Quoted{"x"}}),
           R"(-3 int8[2, 0] "x")");
}

TEST_CASE("a name from a model cannot steer a terminal or flood it") {
  CHECK_EQ(fill_in("{}", {Quoted{"a\x1b[2J\n"}}), R"("a\x1b[2J\x0a")");
  // An escape in a form that is too long, an 8-bit control, and a change of direction.
  CHECK_EQ(fill_in("{}", {"\xc0\x9b \x9b \xc2\x9b \xe2\x81\xa9 \xe2"}),
           R"(\xc0\x9b \x9b \xc2\x9b \xe2\x81\xa9 \xe2)");
  CHECK_EQ(fill_in("{}", {"größe 重み 🙂"}), "größe 重み 🙂");
  CHECK_LT(fill_in("{}", {Quoted{std::string(100000, 'a')}}).size(), 1000);
}

TEST_CASE("escaping a message again changes nothing") {
  CHECK_EQ(escaped("a\x1b\\"), R"(a\x1b\)");
  CHECK_EQ(escaped(R"(a\x1b\)"), R"(a\x1b\)");
}

}  // namespace
}  // namespace fourlane::test
