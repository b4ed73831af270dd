#include <algorithm>
#include <cstring>

#include "tests/support/models.h"
#include "tests/support/random_graph.h"

namespace fourlane::test {
namespace {

std::vector<Tensor> outputs_of(const OnnxFile& file, const ModelOptions& options) {
  Session session(load_bytes(file.bytes, options));
  session.set_input(0, file.feeds[0].view());
  session.run();
  std::vector<Tensor> outputs;
  outputs.reserve(session.output_count());
  for (size_t i = 0; i < session.output_count(); ++i) outputs.emplace_back(session.output(i));
  return outputs;
}

void check_within_range(const Tensor& actual, const Tensor& expected) {
  const auto [low, high] = std::ranges::minmax(expected.elements<float>());
  REQUIRE(actual.shape() == expected.shape());
  CHECK_CLOSE(actual.elements<float>(), to_doubles(expected.elements<float>()),
              {1e-4 * (high - low), 0});
}

TEST_CASE("random graphs agree with and without rewrites, on each instruction set and on threads") {
  const std::vector<std::string> sets = instruction_sets();
  for (uint32_t seed = 0; seed < 200; ++seed) {
    const std::string model = random_graph(seed);
    INFO(model);
    const OnnxFile file = write_onnx(model);
    const auto plain = outputs_of(file, {sets.back(), false, {}, 1});
    for (const std::string& set : sets) {
      CAPTURE(set);
      const auto alone = outputs_of(file, {set, true, {}, 1});
      const auto together = outputs_of(file, {set, true, {}, 2});
      for (size_t i = 0; i < plain.size(); ++i) {
        check_within_range(alone[i], plain[i]);
        CHECK_EQ(std::memcmp(alone[i].data(), together[i].data(), alone[i].buffer()->size()), 0);
      }
    }
  }
}

}  // namespace
}  // namespace fourlane::test
