#include <cmath>
#include <numbers>

#include "tests/support/models.h"

namespace fourlane::test {
namespace {

TEST_CASE("DFT matches its definition at smooth and at prime lengths") {
  for (const size_t length : {1, 2, 8, 12, 35, 61, 64, 67, 75, 77, 134}) {
    const std::string signal = "float32[" + std::to_string(length) + ",2]";
    const Doubles x = to_doubles(parse_tensor(signal).elements<float>());
    Doubles expected;
    for (size_t k = 0; k < length; ++k) {
      double real = 0;
      double imaginary = 0;
      for (size_t n = 0; n < length; ++n) {
        const double angle = -2 * std::numbers::pi * static_cast<double>(k * n % length) /
                             static_cast<double>(length);
        real += x[2 * n] * std::cos(angle) - x[2 * n + 1] * std::sin(angle);
        imaginary += x[2 * n] * std::sin(angle) + x[2 * n + 1] * std::cos(angle);
      }
      expected.insert(expected.end(), {real, imaginary});
    }
    check_close("DFT " + signal, {length, 2}, expected, {2e-6});
    check_close("s = DFT " + signal + "; DFT s inverse=1", {length, 2}, x, {2e-6});
  }
}

TEST_CASE("a one-sided spectrum gives its signal back") {
  check_close("s = DFT float32[5,1]:1,2,3,4,9 onesided=1; DFT s 5 onesided=1 inverse=1", {5, 1},
              {1, 2, 3, 4, 9}, {2e-6});
  check_fails("DFT float32[4,2] onesided=1", "badShape...real");
  check_fails("DFT float32[4,2] _ -1", "badAxis");
}

TEST_CASE("the first and the middle bin of a real signal are real, at any length") {
  for (const std::string half : {"10", "67"}) {
    const std::string length = std::to_string(2 * std::stoi(half));
    check_gives(
        "s = DFT float32[" + length + ",1]; b = Gather s [0," + half + "]; Gather b 1 axis=1",
        "float32[2]:0,0");
  }
}

TEST_CASE("DFT pads, cuts and strides its lines") {
  check_gives("DFT float64[2,2,1]:1,2,3,5 4 0",
              "float64[4,2,2]:4,0,7,0,1,-3,2,-5,-2,0,-3,0,1,3,2,5");
  check_gives("DFT float32[3,2]:1,2,3,5,9,9 2 inverse=1", "float32[2,2]:2,3.5,-1,-1.5");
}

TEST_CASE("TfIdfVectorizer counts n-grams that share their first tokens, with skips") {
  const std::string counts =
      "TfIdfVectorizer int64[2,5]:1,2,1,2,-3,2,2,7,1,1 mode=TF ngram_counts=[0,2,8] "
      "pool_int64s=[1,-3,1,2,1,1,1,2,1,2,-3] ngram_indexes=[0,1,2,3,4,5] ";
  check_gives(counts + "min_gram_length=1 max_gram_length=3 max_skip_count=0",
              "float32[2,6]:2,1,2,0,2,1,2,0,0,1,0,0");
  check_gives(counts + "min_gram_length=2 max_gram_length=2 max_skip_count=2",
              "float32[2,6]:0,0,3,1,3,0,0,0,0,1,0,0");
}

TEST_CASE("STFT windows each frame") {
  check_gives("STFT float32[1,4,1]:1,2,3,4 2 [1.0,2]", "float32[1,2,2,2]:5,0,-3,0,11,0,-5,0");
  check_fails("STFT float32[1,4,1] 0 _ 2", "badShape...step of 0");
}

}  // namespace
}  // namespace fourlane::test
