#include "kernels/portable/image/suppression.h"

#include <algorithm>
#include <cmath>

#include "tests/support/guarded.h"
#include "tests/support/numbers.h"

namespace fourlane::test {
namespace {

float intersection_over_union(const float* a, const float* b) {
  float both = 1;
  float a_area = 1;
  float b_area = 1;
  for (size_t i = 0; i < 2; ++i) {
    const float high = std::min(std::max(a[i], a[i + 2]), std::max(b[i], b[i + 2]));
    const float low = std::max(std::min(a[i], a[i + 2]), std::min(b[i], b[i + 2]));
    both *= std::max(0.0f, high - low);
    a_area *= std::fabs(a[i] - a[i + 2]);
    b_area *= std::fabs(b[i] - b[i + 2]);
  }
  return both > 0 ? both / (a_area + b_area - both) : 0;
}

std::vector<uint32_t> plain_selection(const Floats& boxes, const Floats& scores, float overlap,
                                      const float* least, size_t most) {
  std::vector<uint32_t> order;
  for (uint32_t i = 0; i < scores.size(); ++i) {
    if (least == nullptr || scores[i] > *least) order.push_back(i);
  }
  std::sort(order.begin(), order.end(), [&](uint32_t a, uint32_t b) {
    const auto rank = [&](uint32_t i) { return std::isnan(scores[i]) ? infinity : scores[i]; };
    return rank(a) != rank(b) ? rank(a) > rank(b) : a < b;
  });
  std::vector<uint32_t> kept;
  for (const size_t i : order) {
    const auto suppresses = [&](size_t k) {
      return intersection_over_union(&boxes[4 * i], &boxes[4 * k]) > overlap;
    };
    if (kept.size() < most && std::ranges::none_of(kept, suppresses)) kept.push_back(i);
  }
  return kept;
}

// From about 300 boxes, those that stay move to the tree. Whole numbers give many ties.
TEST_CASE("suppression keeps what comparing each box with each keeps") {
  for (const size_t count : {1, 3, 4, 5, 70, 1025}) {
    Floats boxes = random_floats(4 * count, 1);
    for (size_t i = 0; i < boxes.size(); ++i)
      boxes[i] = i % 4 < 2 ? std::round(40 * boxes[i]) : boxes[i - 2] + std::round(7 * boxes[i]);
    for (size_t i = 30; i < boxes.size(); i += 401)
      boxes[i] = i % 3 == 0 ? not_a_number : -infinity;
    const Guarded guarded_boxes(boxes);
    for (const float overlap : {0.0f, 0.25f, 1.0f}) {
      using kernels::portable::Suppressor;
      const Guarded<uint64_t> scratch(static_cast<size_t>(Suppressor::scratch_words(count)));
      Suppressor suppressor(guarded_boxes.data(), count, false, overlap, scratch.data());
      for (uint32_t seed = 0; seed < 3; ++seed) {
        Floats scores = random_floats(count, seed + 2);
        for (float& score : scores) score = score > 0.98f ? not_a_number : std::round(20 * score);
        const float threshold = -10;
        const float* const least = seed == 1 ? &threshold : nullptr;
        const size_t most = seed == 2 ? (count + 1) / 2 : count;
        const Guarded<uint32_t> selected(most);
        const size_t kept = suppressor.select(Guarded(scores).data(), least, most, selected.data());
        CHECK(std::ranges::equal(std::span(selected.data(), kept),
                                 plain_selection(boxes, scores, overlap, least, most)));
      }
    }
  }
}

}  // namespace
}  // namespace fourlane::test
