#include <bit>
#include <cmath>

#include "base/noise.h"
#include "kernels/portable/normal.h"
#include "tests/support/models.h"

namespace fourlane::test {
namespace {

TEST_CASE("a seed fixes the sequence of runs, and each run draws anew") {
  const auto two_runs = [](const std::string& model) {
    Session session(load_text(model));
    const std::string first = run(session);
    const std::string second = run(session);
    CHECK_NE(first, second);
    return first + second;
  };
  const std::string seeded = "RandomNormalLike [1.0,2,3] seed=";
  CHECK_EQ(two_runs(seeded + "1.0"), two_runs(seeded + "1.0"));
  CHECK_NE(two_runs(seeded + "1.0"), two_runs(seeded + "2.0"));
  CHECK_NE(two_runs("RandomUniform shape=[4]"), two_runs("RandomUniform shape=[4]"));
  check_gives(
      "r = Loop 50 _ body={ takes i c; x = RandomUniform shape=[1] seed=1.0; return c x }; u = "
      "Unique r; Shape u",
      "int64[1]:50");
}

// Each bound is about five standard errors.
void check_moments(const std::string& draws, double mean, double variance) {
  const std::string model = draws +
                            "; f = Cast x to=1; m = ReduceMean f keepdims=0; d = Sub f m; s = Mul "
                            "d d; v = ReduceMean s keepdims=0; return m v";
  const double error = 5 / std::sqrt(4000.0);
  check_close(model, {}, {mean}, {error * std::sqrt(variance)}, 0);
  check_close(model, {}, {variance}, {error * variance * 1.5}, 1);
}

TEST_CASE("each random operator has its distribution's mean and variance") {
  check_moments("x = RandomUniform shape=[4000] low=2.0 high=5.0 seed=1.0", 3.5, 0.75);
  check_moments("x = RandomNormal shape=[4000] mean=-1.0 scale=2.0 dtype=11 seed=1.0", -1, 4);
  check_moments("p = Expand 0.25 [4000]; x = Bernoulli p seed=1.0", 0.25, 0.1875);
  check_moments("x = Multinomial float32[1,3]:0,-inf,1.0986123 sample_size=4000 seed=1.0", 1.5,
                0.75);
  check_moments("p = Expand 1.0 [4000]; x = Dropout p 0.75 bool[]:1 seed=1", 1, 3);
  check_gives("y m = Dropout [1.0,2] 0.9 bool[]:0", "float32[2]:1,2 bool[2]:1,1");
}

// The bits that the first run draws with a seed of 1.
uint64_t first_bits(size_t i) { return draw(draw(std::bit_cast<uint32_t>(1.0f), 1), i); }

TEST_CASE("normal noise is the Box-Muller transform of the seed's bits") {
  for (const size_t count : {1, 6, 1030}) {
    Doubles expected;
    for (size_t i = 0; i < count; ++i) expected.push_back(normal(first_bits(i)));
    const std::string noise = "x = RandomNormal seed=1.0 shape=[" + std::to_string(count) + "]";
    check_close(noise, {count}, expected, {1e-5});
    check_close(noise + " dtype=11; Cast x to=1", {count}, expected, {1e-12, 1e-7});
  }
}

TEST_CASE("normal noise is finite at the ends of its bits") {
  const uint32_t radii[] = {0, UINT32_MAX, UINT32_MAX, UINT32_MAX};
  const uint32_t angles[] = {0, 0, 1u << 31, 1u << 30};
  Floats y(4);
  kernels::portable::box_muller(radii, angles, 4, y.data());
  const double most = std::sqrt(62 * std::log(2.0));
  CHECK_CLOSE(y, {0, most, -most, 0}, {1e-5});
}

TEST_CASE("Multinomial takes the first class whose cumulative weight is above a uniform share") {
  constexpr size_t samples = 20;
  for (const size_t classes : {1, 2, 7, 100}) {
    const std::string logits = "float32[2," + std::to_string(classes) + "]";
    const Doubles x = to_doubles(parse_tensor(logits).elements<float>());
    Doubles expected;
    for (size_t i = 0; i < 2 * samples; ++i) {
      const double* const row = &x[i / samples * classes];
      double total = 0;
      for (size_t k = 0; k < classes; ++k) total += std::exp(row[k]);
      double share = uniform<double>(first_bits(i)) * total;
      size_t chosen = 0;
      while ((share -= std::exp(row[chosen])) >= 0) ++chosen;
      expected.push_back(static_cast<double>(chosen));
    }
    check_close("c = Multinomial " + logits + " sample_size=20 seed=1.0; Cast c to=1", {2, samples},
                expected, {});
  }
  check_gives("Multinomial float64[3,3]:-inf,1e300,0,1,nan,2,-inf,-inf,-inf dtype=7",
              "int64[3,1]:1,0,0");
  check_fails("Multinomial float32[1,0]", "badShape...one class");
  check_fails("Multinomial float32[3]", "badShape");
}

TEST_CASE("Dropout checks its ratio in training, where alone it has a meaning") {
  for (const std::string ratio : {"1.0", "1.5", "-0.1", "float32[]:nan"}) {
    check_fails("Dropout [1.0,2] " + ratio + " bool[]:1", "badAttribute...Dropout...less than 1");
    check_gives("Dropout [1.0,2] " + ratio + " bool[]:0", "float32[2]:1,2");
  }
  check_fails("Dropout float64[2] float64[]:1 bool[]:1", "badAttribute...less than 1");
  check_gives("Dropout [1.0,2] 0.0 bool[]:1", "float32[2]:1,2");
  Session session(load_text("input ratio 0.0; Dropout [1.0,2] ratio bool[]:1"));
  check_mentions(run(session, "1.0"), "badAttribute...less than 1");
  CHECK_EQ(run(session, "0.0"), "float32[2]:1,2");
}

}  // namespace
}  // namespace fourlane::test
