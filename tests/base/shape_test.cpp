#include "base/shape.h"

#include "tests/support/models.h"

namespace fourlane::test {
namespace {

TEST_CASE("sizes are checked before they can overflow 32 bits") {
  const auto error_for = [](const Shape& shape) {
    return error_of([&] { byte_size(DataType::uint8, shape); });
  };
  CHECK_EQ(byte_size(DataType::int64, {}), 8);
  CHECK_EQ(byte_size(DataType::uint8, {max_elements}), max_elements);
  check_mentions(error_for({65536, 65536}), "limit");
  check_mentions(error_for({0, 65536, 65536}), "limit");
  check_mentions(error_for({SIZE_MAX, SIZE_MAX}), "limit");
  check_mentions(error_of([] { byte_size(DataType::int64, {1 << 30}); }),
                 sizeof(size_t) == 4 ? "limit...4 GB" : "no error");
  check_mentions(error_of([] { checked_size(-1); }), "badShape");
  check_mentions(error_of([] { checked_size(int64_t{1} << 32); }), "limit");
}

}  // namespace
}  // namespace fourlane::test
