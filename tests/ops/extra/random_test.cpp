#include <cmath>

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
