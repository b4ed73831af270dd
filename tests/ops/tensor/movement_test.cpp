#include "tests/support/models.h"

namespace fourlane::test {
namespace {

TEST_CASE("Transpose moves elements of every width") {
  for (const std::string type : {"uint8", "int16", "float32", "int64"}) {
    check_gives("Transpose " + type + "[2,3]:1,2,3,4,5,6", type + "[3,2]:1,4,2,5,3,6");
    const std::string cube = "Transpose " + type + "[2,2,2]:0,1,2,3,4,5,6,7 perm=";
    check_gives(cube + "[1,0,2]", type + "[2,2,2]:0,1,4,5,2,3,6,7");
    check_gives(cube + "[2,1,0]", type + "[2,2,2]:0,4,2,6,1,5,3,7");
    check_gives(cube + "[1,2,0]", type + "[2,2,2]:0,4,1,5,2,6,3,7");
  }
  check_gives("Transpose float32[0,3]", "float32[3,0]");
  check_fails("Transpose float32[2,3] perm=[1,1]", "badAxis...twice");
}

// Transposes the numbers 0, 1, 2... as elements of `type`, in which they wrap at `period`.
void check_transpose(int type, size_t period, const Shape& shape, const Shape& order) {
  const auto list = [](const Shape& sizes) {
    std::string text;
    for (const size_t size : sizes) text += (text.empty() ? "[" : ",") + std::to_string(size);
    return text + "]";
  };
  Shape moved;
  for (const size_t axis : order) moved.push_back(shape[axis]);
  Doubles expected;
  for (size_t i = 0; i < shape.elements(); ++i) {
    size_t source = 0;
    for (size_t axis = order.rank(), rest = i; axis-- > 0; rest /= moved[axis])
      source += rest % moved[axis] * shape.elements(order[axis] + 1, shape.rank());
    expected.push_back(static_cast<double>(source % period));
  }
  check_close("r = Range 0 " + std::to_string(shape.elements()) +
                  " 1; c = Cast r to=" + std::to_string(type) + "; x = Reshape c " + list(shape) +
                  "; t = Transpose x perm=" + list(order) + "; Cast t to=1",
              moved, expected, {});
}

TEST_CASE("Transpose takes its loops in any order, and short runs as items") {
  constexpr int uint8 = 2;
  constexpr int int32 = 6;
  for (const auto& [shape, order] :
       std::initializer_list<std::pair<Shape, Shape>>{{{2, 5, 9, 3}, {0, 3, 1, 2}},
                                                      {{9, 2, 11}, {2, 1, 0}},
                                                      {{9, 11, 2}, {1, 0, 2}},
                                                      {{5, 3, 7, 3}, {2, 1, 0, 3}},
                                                      {{3, 2, 127}, {1, 0, 2}},
                                                      {{3, 2, 128}, {1, 0, 2}},
                                                      {{40, 3, 2}, {0, 2, 1}},
                                                      {{3, 2, 3, 2, 3}, {4, 3, 2, 1, 0}}}) {
    check_transpose(uint8, 256, shape, order);
    check_transpose(int32, SIZE_MAX, shape, order);
  }
}

TEST_CASE("Slice clamps its bounds, in both directions") {
  const std::string slice = "Slice [0.0,1,2,3,4] ";
  check_gives(slice + "[1] [-1]", "float32[3]:1,2,3");
  check_gives(slice + "[-100] [9223372036854775807] _ [2]", "float32[3]:0,2,4");
  check_gives(slice + "[-1] [-9223372036854775808] [0] [-1]", "float32[5]:4,3,2,1,0");
  check_gives(slice + "[100] [0] [0] [-3]", "float32[2]:4,1");
  check_gives(slice + "[4] [0] [0] [-9223372036854775808]", "float32[1]:4");
  check_gives(slice + "[1] [5] [0] [4294967297]", "float32[1]:1");
  check_gives(slice + "[3] [2]", "float32[0]");
  check_gives("Slice float32[2,3]:1,2,3,4,5,6 [1,1] [3,-3] [-1,0] [1,-1]", "float32[2,2]:5,6,2,3");
  check_fails(slice + "[0] [1] [0] [0]", "badAttribute...step");
  check_fails(slice + "[0] [1] [1]", "badAxis...axis 1...rank 1");
  check_fails(slice + "[0] [1,2]", "badShape...one length");
}

TEST_CASE("Concat joins along any axis, empty parts too") {
  check_gives("Concat int8[2,1]:1,2 int8[2,0] int8[2,2]:3,4,5,6 axis=-1", "int8[2,3]:1,3,4,2,5,6");
  check_gives("Concat float32[0,2] float32[1,2]:1,2 axis=0", "float32[1,2]:1,2");
  check_fails("Concat float32[2,1] float32[3,1] axis=1", "badShape...input 1 differs");
  check_fails("Concat float32[2,1] float32[2] axis=1", "badShape...input 1 differs");
}

TEST_CASE("Split cuts by sizes or evenly") {
  check_gives("a b = Split int8[2,3]:1,2,3,4,5,6 [1,2] axis=1", "int8[2,1]:1,4 int8[2,2]:2,3,5,6");
  check_gives("a b c = Split [1,2,3,4,5] num_outputs=3", "int64[2]:1,2 int64[2]:3,4 int64[1]:5");
  check_gives("a b = Split [1,2] [0,2]", "int64[0] int64[2]:1,2");
  check_fails("a b = Split [1,2,3] [1,1]", "badShape...[1, 1] do not split 3");
}

TEST_CASE("Expand and Tile repeat") {
  check_gives("Expand float32[2,1]:1,2 [2,1,2]", "float32[2,2,2]:1,1,2,2,1,1,2,2");
  check_gives("Expand [1,2] [1]", "int64[2]:1,2");
  check_gives("Expand [1] [0]", "int64[0]");
  check_gives("Tile float32[2,2]:1,2,3,4 [2,2]", "float32[4,4]:1,2,1,2,3,4,3,4,1,2,1,2,3,4,3,4");
  check_gives("Tile float32[2,2] [0,1]", "float32[0,2]");
  check_fails("Expand [1] [65536,65536]", "limit");
  check_fails("Tile [1,2] [2147483647]", "limit");
}

TEST_CASE("a backward Slice that ends at the largest int32 or int64 goes through the start") {
  const std::string slice = "Slice [1,2,3,4,5] ";
  check_gives(slice + "[-1] [9223372036854775807] [0] [-1]", "int64[5]:5,4,3,2,1");
  check_gives(slice + "[3] [2147483647] [0] [-2]", "int64[2]:4,2");
  check_gives(slice + "int32[1]:-1 int32[1]:2147483647 _ int32[1]:-1", "int64[5]:5,4,3,2,1");
  for (const char* near : {"2147483646", "2147483648", "9223372036854775806"})
    check_gives(slice + "[-1] [" + near + "] [0] [-1]", "int64[0]");
}

TEST_CASE("Split has an output, or leaves one out, for each of its parts") {
  check_fails("a b = Split [1,2,3] [1,1,1]", "badShape...[1, 1, 1] do not split 3 into 2 parts");
  check_fails("opset 11; a b = Split [1,2,3] split=[1,1,1]", "badShape...into 2 parts");
  check_fails("a b = Split [1,2,3] num_outputs=3", "badAttribute...is 3, but it has 2 outputs");
  check_fails("a b = Split [1,2,3] [1,1,1] num_outputs=3", "badAttribute...num_outputs");
  check_fails("a b = Split [1,2,3] num_outputs=1", "badAttribute...num_outputs");
  check_gives("a b _ = Split [1,2,3] [1,1,1]", "int64[1]:1 int64[1]:2");
  check_gives("a b _ = Split [1,2,3] num_outputs=3", "int64[1]:1 int64[1]:2");
}

}  // namespace
}  // namespace fourlane::test
