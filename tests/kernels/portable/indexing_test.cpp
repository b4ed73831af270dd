#include "kernels/portable/indexing.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "kernels/portable/fill.h"
#include "tests/support/guarded.h"
#include "tests/support/numbers.h"

namespace fourlane::test {
namespace {

using namespace kernels::portable;
using kernels::Reduction;

template <class Element>
std::byte* bytes_of(const Guarded<Element>& array) {
  return reinterpret_cast<std::byte*>(array.data());
}

// Tries one index, in each place among good ones, for axes of size 5.
template <class Index>
void check_index(Index index, bool negatives_count_from_end) {
  const size_t sizes[] = {5, 5};
  const bool is_good = index < 5 && index >= (negatives_count_from_end ? -5 : 0);
  for (const size_t rank : {1, 2}) {
    for (size_t place = 0; place < 10; ++place) {
      INFO(index, " at ", place, " in tuples of ", rank);
      const Guarded indices(std::vector<Index>{0, 1, 2, 3, 4, 4, 3, 2, 1, 0});
      indices[place] = index;
      const Guarded<uint32_t> positions(10 / rank);
      BadIndex bad{};
      REQUIRE_EQ(find_positions({bytes_of(indices),
                                 sizeof(Index) == 8,
                                 negatives_count_from_end,
                                 positions.size(),
                                 {sizes, rank}},
                                positions.data(), bad),
                 is_good);
      if (!is_good) {
        CHECK_EQ(bad.index, index);
        continue;
      }
      const auto at = [&](size_t i) { return (indices[i] + 5) % 5; };
      for (size_t i = 0; i < positions.size(); ++i)
        CHECK_EQ(positions[i], rank == 1 ? at(i) : at(2 * i) * 5 + at(2 * i + 1));
    }
  }
}

TEST_CASE("indices become positions, and each that is outside its axis is found") {
  for (const bool from_end : {false, true}) {
    for (const int32_t index : {INT32_MIN, -6, -5, -1, 0, 4, 5, INT32_MAX}) {
      check_index<int32_t>(index, from_end);
      check_index<int64_t>(index, from_end);
    }
    constexpr int64_t word = int64_t{1} << 32;
    for (const int64_t index : {INT64_MIN, -word, 1 - word, word - 1, word, INT64_MAX})
      check_index(index, from_end);
  }
}

TEST_CASE("offsets and ranges of every short length") {
  for (uint32_t count = 0; count < 10; ++count) {
    const Guarded positions(std::vector<uint32_t>(count, 3));
    const Guarded<int32_t> words(count);
    const Guarded<int64_t> longs(count);
    const Guarded<float> floats(count);
    const Guarded<double> doubles(count);
    offset_positions(positions.data(), count, 100, 7, 2);
    fill_range(uint64_t{5}, uint64_t{0} - 3, 4, bytes_of(words), count);
    fill_range(uint64_t{5}, uint64_t{1} << 31, 8, bytes_of(longs), count);
    fill_range(0.7, -0.1, 4, bytes_of(floats), count);
    fill_range(0.7, -0.1, 8, bytes_of(doubles), count);
    for (uint32_t i = 0; i < count; ++i) {
      CHECK_EQ(positions[i], 307 + 2 * i);
      CHECK_EQ(words[i], 5 - 3 * static_cast<int32_t>(i));
      CHECK_EQ(longs[i], 5 + (int64_t{i} << 31));
      // Stored, so that no compiler fuses it with the sum.
      const volatile double distance = i * -0.1;
      CHECK_EQ(floats[i], static_cast<float>(0.7 + distance));
      CHECK_EQ(doubles[i], 0.7 + distance);
    }
  }
}

TEST_CASE("flags that are not 0 are counted and located") {
  for (const size_t columns : {0, 1, 2, 3, 11, 32, 33}) {
    for (const int least : {0, 128, 250, 256}) {
      const size_t shape[] = {2, 3, columns};
      const Guarded flags(random_bytes(6 * columns, 3));
      std::vector<uint64_t> expected;
      for (uint8_t& flag : flags) flag = flag >= least ? flag | 1 : 0;
      for (size_t axis = 0; axis < 3; ++axis) {
        for (size_t i = 0; i < flags.size(); ++i) {
          const size_t coordinates[] = {i / columns / 3, i / columns % 3, i % columns};
          if (flags[i] != 0) expected.push_back(coordinates[axis]);
        }
      }
      const size_t count = count_nonzero(flags.data(), flags.size());
      REQUIRE_EQ(3 * count, expected.size());
      const Guarded<uint64_t> found(3 * count);
      locate_nonzero(flags.data(), shape, count, found.data());
      CHECK(std::equal(expected.begin(), expected.end(), found.begin()));
    }
  }
}

template <class Element>
Element plainly_combined(Reduction reduction, Element old, Element update) {
  if (std::isnan(static_cast<double>(update))) return update;
  if (reduction == Reduction::max) return std::max(old, update);
  if (reduction == Reduction::min) return std::min(old, update);
  using Exact = std::conditional_t<std::is_integral_v<Element>, uint64_t, double>;
  const auto a = static_cast<Exact>(+old);
  const auto b = static_cast<Exact>(+update);
  return static_cast<Element>(reduction == Reduction::sum ? a + b : a * b);
}

template <class Element>
std::vector<Element> assorted(size_t count, uint32_t seed) {
  const std::vector<uint8_t> bytes = random_bytes(count * sizeof(Element), seed);
  std::vector<Element> values(count);
  std::memcpy(values.data(), bytes.data(), bytes.size());
  if constexpr (std::is_floating_point_v<Element>) {
    const float choices[] = {0, -0.0f, 0.1f, -3, 7, infinity, -infinity, not_a_number};
    for (size_t i = 0; i < count; ++i) values[i] = choices[bytes[i] % 8];
  }
  return values;
}

template <class Element>
void check_combining() {
  const uint32_t positions[] = {2, 0, 2};
  for (const Reduction reduction :
       {Reduction::sum, Reduction::product, Reduction::max, Reduction::min}) {
    for (const size_t width : {1, 3, 16, 37}) {
      std::vector<Element> expected = assorted<Element>(3 * width, 1);
      const Guarded to(expected);
      const Guarded from(assorted<Element>(3 * width, 2));
      for (size_t i = 0; i < from.size(); ++i) {
        Element& old = expected[positions[i / width] * width + i % width];
        old = plainly_combined(reduction, old, from[i]);
      }
      scatter_combined<Element>(reduction, width * sizeof(Element), bytes_of(from), positions, 3,
                                bytes_of(to));
      CHECK(std::equal(expected.begin(), expected.end(), to.begin(), [](Element a, Element b) {
        const auto x = static_cast<double>(a);
        const auto y = static_cast<double>(b);
        return std::isnan(x) ? std::isnan(y) : a == b && std::signbit(x) == std::signbit(y);
      }));
    }
  }
}

TEST_CASE("scattered rows are combined in every type") {
  check_combining<float>();
  check_combining<double>();
  check_combining<int8_t>();
  check_combining<uint8_t>();
  check_combining<int16_t>();
  check_combining<uint16_t>();
  check_combining<int32_t>();
  check_combining<uint32_t>();
  check_combining<int64_t>();
  check_combining<uint64_t>();
}

}  // namespace
}  // namespace fourlane::test
