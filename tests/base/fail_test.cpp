#include "base/fail.h"

#include "tests/support/models.h"

namespace fourlane::test {
namespace {

TEST_CASE("a message takes numbers, types, shapes and names") {
  CHECK_EQ(fill_in("{} {}{} {}", {-3, DataType::int8, Shape{2, 0}, Quoted{"x"}}),
           R"(-3 int8[2, 0] "x")");
}

TEST_CASE("a name from a model cannot steer a terminal or flood it") {
  CHECK_EQ(fill_in("{}", {Quoted{"a\x1b[2J\n"}}), R"("a\x1b[2J\x0a")");
  CHECK_LT(fill_in("{}", {Quoted{std::string(100000, 'a')}}).size(), 1000);
}

}  // namespace
}  // namespace fourlane::test
