#include <cmath>

#include "kernels/primitives.h"
#include "tests/support/models.h"

namespace fourlane::test {
namespace {

TEST_CASE("reductions take any set of axes") {
  for (const std::string type : {"float32", "int32"}) {
    const std::string cube = " " + type + "[2,2,2]:1,2,3,4,5,6,7,8 ";
    check_gives("ReduceSum" + cube, type + "[1,1,1]:36");
    check_gives("ReduceSum" + cube + "[1] keepdims=0", type + "[2,2]:4,6,12,14");
    check_gives("ReduceSum" + cube + "[-1,0]", type + "[1,2,1]:14,22");
    check_gives("ReduceMean" + cube + "[0,1] keepdims=0", type + "[2]:4,5");
    check_gives("ReduceProd" + cube + "[2]", type + "[2,2,1]:2,12,30,56");
    check_gives("ReduceMax" + cube + "[0]", type + "[1,2,2]:5,6,7,8");
    check_gives("ReduceMax" + cube + "[0,2]", type + "[1,2,1]:6,8");
    check_gives(
        "ReduceMin " + type + "[2,1,2,2,2]:9,2,3,4,5,6,7,8,1,9,9,9,9,9,9,0 [2,4] keepdims=0",
        type + "[2,1,2]:2,3,1,0");
    check_gives("ReduceMin" + cube + "[] keepdims=0", type + "[]:1");
    check_gives("ReduceMean" + cube + "noop_with_empty_axes=1", type + "[2,2,2]:1,2,3,4,5,6,7,8");
  }
  check_gives("ReduceSum 3.0", "float32[]:3");
  check_gives("ReduceMean [-7,0]", "int64[1]:-3");
  check_gives("ReduceMax float64[3]:1,nan,2", "float64[1]:nan");
  check_gives("ReduceMin bool[2,2]:1,1,0,1 [1]", "bool[2,1]:1,0");
  check_fails("ReduceSum float32[2,2] [2]", "badAxis...axis 2");
  check_fails("ReduceSum float32[2,2] [1,-1]", "badAxis...twice");
}

TEST_CASE("an empty axis reduces to the identity") {
  check_gives("ReduceSum float32[2,0] [1]", "float32[2,1]:0,0");
  check_gives("ReduceSum float32[2,0] [0]", "float32[1,0]");
  check_gives("ReduceProd int64[0]", "int64[1]:1");
  check_gives("ReduceMean float32[0]", "float32[1]:nan");
  check_gives("ReduceMean int32[0]", "int32[1]:0");
  check_gives("ReduceMax float32[0,2] [0]", "float32[1,2]:-inf,-inf");
  check_gives("ReduceMax float32[0,2,3] [0,2]", "float32[1,2,1]:-inf,-inf");
  check_gives("ReduceMax float32[3,2,0] [0,2]", "float32[1,2,1]:-inf,-inf");
  check_gives("ReduceMax float32[2,2,2]:1,nan,3,4,5,6,7,8 [0,2]", "float32[1,2,1]:nan,8");
  check_gives("ReduceMax int8[0]", "int8[1]:-128");
  check_gives("ReduceMin uint16[0]", "uint16[1]:65535");
  check_gives("ReduceMin bool[0]", "bool[1]:1");
}

TEST_CASE("narrow integers wrap in a sum or a product, but not in a mean") {
  check_gives("ReduceSum uint8[2]:200,100", "uint8[1]:44");
  check_gives("ReduceProd int16[2]:300,-300", "int16[1]:-24464");
  check_gives("ReduceMean int8[2]:-128,-127", "int8[1]:-127");
  check_gives("ReduceMean uint32[2]:4294967295,4294967293", "uint32[1]:4294967294");
  check_gives("ReduceMax uint16[2]:65535,1", "uint16[1]:65535");
  check_gives("CumSum int8[3]:100,100,100 0", "int8[3]:100,-56,44");
  check_gives("CumProd uint16[3]:300,300,2 0 reverse=1 exclusive=1", "uint16[3]:600,2,1");
}

// A float32 tensor of small whole numbers in no order, with the given shape, and its elements.
std::string scattered(const kernels::AxisView& view, Doubles& elements) {
  std::string text = "float32[" + std::to_string(view.outer) + "," + std::to_string(view.length) +
                     "," + std::to_string(view.inner) + "]";
  for (const uint8_t byte : random_bytes(view.outer * view.length * view.inner, 1)) {
    text += (elements.empty() ? ":" : ",") + std::to_string(byte % 8);
    elements.push_back(byte % 8);
  }
  return text;
}

TEST_CASE("short and narrow lines give the same results, however they are laid out") {
  using View = kernels::AxisView;
  for (const View view : {View{17, 3, 1}, View{6, 12, 3}, View{6, 13, 3}, View{4, 25, 5},
                          View{2, 3, 2}, View{2, 3, 15}, View{2, 3, 16}}) {
    Doubles x;
    const std::string operand = scattered(view, x);
    Doubles sums, places, shares(x.size());
    for (size_t line = 0; line < view.outer * view.inner; ++line) {
      const auto at = [&](size_t i) {
        return (line / view.inner * view.length + i) * view.inner + line % view.inner;
      };
      double sum = 0, total = 0;
      size_t place = 0;
      for (size_t i = 0; i < view.length; ++i) {
        sum += x[at(i)];
        total += std::exp(x[at(i)]);
        if (x[at(i)] > x[at(place)]) place = i;
      }
      for (size_t i = 0; i < view.length; ++i) shares[at(i)] = std::exp(x[at(i)]) / total;
      sums.push_back(sum);
      places.push_back(static_cast<double>(place));
    }
    const Shape kept{view.outer, 1, view.inner};
    check_close("ReduceSum " + operand + " [1]", kept, sums, {});
    check_close("i = ArgMax " + operand + " axis=1; Cast i to=1", kept, places, {});
    check_close("v i = TopK " + operand + " [1] axis=1; Cast i to=1", kept, places, {});
    check_close("Softmax " + operand + " axis=1", {view.outer, view.length, view.inner}, shares,
                {0, 2e-6});
  }
}

}  // namespace
}  // namespace fourlane::test
