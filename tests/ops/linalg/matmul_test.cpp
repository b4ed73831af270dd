#include "tests/support/models.h"

namespace fourlane::test {
namespace {

// The matrix of a tensor that the result's matrix `index` comes from.
size_t source_matrix(const Shape& shape, const Shape& result, size_t index) {
  size_t matrix = 0;
  for (size_t back = 3, step = 1; back <= shape.rank(); ++back) {
    const size_t size = shape[shape.rank() - back];
    matrix += index % result[result.rank() - back] % size * step;
    index /= result[result.rank() - back];
    step *= size;
  }
  return matrix;
}

Doubles plain_product(const std::string& left, const std::string& right, const Shape& shape) {
  const Tensor a = parse_tensor(left);
  const Tensor b = parse_tensor(right);
  const size_t rows = shape[shape.rank() - 2];
  const size_t columns = shape.back();
  const size_t depth = a.shape().back();
  Doubles y(shape.elements());
  for (size_t at = 0; at < y.size(); ++at) {
    const size_t row =
        source_matrix(a.shape(), shape, at / columns / rows) * rows + at / columns % rows;
    const size_t first = source_matrix(b.shape(), shape, at / columns / rows) * depth;
    for (size_t k = 0; k < depth; ++k) {
      y[at] += double{a.elements<float>()[row * depth + k]} *
               b.elements<float>()[(first + k) * columns + at % columns];
    }
  }
  return y;
}

void check_matmul(const std::string& left, const std::string& right, const Shape& shape) {
  check_close("MatMul " + left + " " + right, shape, plain_product(left, right, shape), {2e-6});
}

std::string floats(size_t count, size_t rows, size_t columns) {
  return "float32[" + (count == 1 ? "" : std::to_string(count) + ",") + std::to_string(rows) + "," +
         std::to_string(columns) + "]";
}

TEST_CASE("MatMul gives the same on both sides of each size that picks its kernel") {
  constexpr size_t sizes[][3] = {{1, 19, 1},  {9, 3, 1},  {5, 16, 3},  {9, 17, 4},
                                 {7, 17, 5},  {9, 16, 7}, {7, 16, 15}, {7, 16, 16},
                                 {6, 17, 37}, {7, 2, 63}, {7, 2, 64},  {1, 9, 70}};
  for (const auto [rows, depth, columns] : sizes) {
    for (const size_t count : {1, 3}) {
      const std::string a = floats(count, rows, depth);
      const std::string b = floats(count, depth, columns) + "~2";
      const Shape shape = count == 1 ? Shape{rows, columns} : Shape{count, rows, columns};
      const Doubles expected = plain_product(a, b, shape);
      check_close("MatMul " + a + " " + b, shape, expected, {3e-6});
      // The product reads through the last Transpose, and the Neg keeps the two apart.
      const std::string swap = count == 1 ? " perm=[1,0]" : " perm=[0,2,1]";
      check_close("n = Neg " + b + "; t = Transpose n" + swap + "; u = Neg t; v = Transpose u" +
                      swap + "; MatMul " + a + " v",
                  shape, expected, {3e-6});
    }
  }
}

TEST_CASE("MatMul of one row takes each row of a large matrix once") {
  const std::string a = floats(1, 1, 515);
  const std::string b = floats(1, 515, 512);
  check_close("MatMul " + a + " " + b, {1, 512}, plain_product(a, b, {1, 512}), {1e-4});
}

TEST_CASE("a product that reads its factors in place still has its epilogue") {
  check_gives(
      "p = MatMul float32[2,2]:1,2,3,4 float32[2,2]:1,0,1,-1; b = Add p [1.0,2];"
      "r = Add b float32[2,2]:0,1,2,-3; c = Relu r; Sqrt c",
      "float32[2,2]:2,1,3.16228,0");
  check_gives("p = MatMul [1.0,2] float32[2,1]:3,4; b = Add p [-2.0]; Sqrt b", "float32[1]:3");
  check_gives("p = MatMul float32[1,0] float32[0,2]; Add p [1.0,2]", "float32[1,2]:1,2");
}

TEST_CASE("MatMul broadcasts the batch axes of both sides") {
  check_matmul("float32[7,5]", "float32[5,19]", {7, 19});
  check_matmul("float32[2,3,4,5]", "float32[5,9]", {2, 3, 4, 9});
  check_matmul("float32[4,5]", "float32[2,3,5,9]", {2, 3, 4, 9});
  check_matmul("float32[2,1,4,5]", "float32[3,5,17]", {2, 3, 4, 17});
  check_matmul("float32[2,1,3,1,2]", "float32[1,4,3,2,1]", {2, 4, 3, 1, 1});
  check_matmul("float32[3,2,5]", "float32[1,1,5,2]", {1, 3, 2, 2});
}

TEST_CASE("MatMul takes vectors and empty axes") {
  check_gives("MatMul [1.0,2] [3.0,4]", "float32[]:11");
  check_gives("MatMul [1.0,2] float32[2,2,1]:1,2,3,4", "float32[2,1]:5,11");
  check_gives("MatMul float32[2,1,2]:1,2,3,4 [1.0,2]", "float32[2,1]:5,11");
  check_gives("MatMul float32[2,0] float32[0,2]", "float32[2,2]:0,0,0,0");
  check_gives("MatMul float32[0,2,3] float32[1,3,4]", "float32[0,2,4]");
  check_gives("MatMul float32[2,3] float32[3,0]", "float32[2,0]");
}

TEST_CASE("MatMul refuses shapes that do not agree") {
  check_fails("MatMul float32[2,3] float32[4,5]", "badShape...[2, 3]...[4, 5]...3 and 4");
  check_fails("MatMul float32[2,1,1] float32[3,1,1]", "badShape...2 and 3");
  check_fails("MatMul 1.0 float32[1,1]", "badShape...scalar");
  check_fails("MatMul float32[1,1] 1.0", "badShape...scalar");
}

TEST_CASE("Gemm transposes, scales and broadcasts") {
  const std::string gemm = "Gemm float32[2,2]:1,2,3,4 float32[2,2]:1,0,10,1 ";
  check_gives(gemm, "float32[2,2]:21,2,43,4");
  check_gives(gemm + "transA=1", "float32[2,2]:31,3,42,4");
  check_gives(gemm + "[1.0,2] transB=1 alpha=2.0 beta=0.5", "float32[2,2]:2.5,25,6.5,69");
  check_gives(gemm + "float32[2,1]:100,200", "float32[2,2]:121,102,243,204");
  check_gives(gemm + "float32[]:nan beta=0.0", "float32[2,2]:21,2,43,4");
  check_fails("Gemm float32[1,2,2] float32[2,2]", "badShape...Gemm...2 axes");
}

}  // namespace
}  // namespace fourlane::test
