#include <map>

#include "tests/support/models.h"

namespace fourlane::test {
namespace {

TEST_CASE("Einsum contracts, broadcasts and takes diagonals") {
  const std::string a = "Einsum int64[2,2]:1,2,3,4 ";
  check_gives(a + "equation=ii", "int64[]:5");
  check_gives(a + "equation=ba", "int64[2,2]:1,3,2,4");
  check_gives(a + "[1,10] [2,3] equation=ij,j,i->", "int64[]:171");
  check_gives(a + "int64[1,2]:1,10 equation=...j,...j->...", "int64[2]:21,43");
  check_gives(a + "[2] equation=ij,k->kj", "int64[1,2]:8,12");
  check_gives("Einsum float32[2,0] float32[0] equation=ij,j", "float32[2]:0,0");
  check_fails(a + "[1,2,3] equation=ij,j", "badShape...2 and 3");
  check_fails(a + "equation=ij->k", "badAttribute...result");
  check_fails(a + "equation=ij,j", "badAttribute...1 inputs");
  check_fails(a + "equation=i+", "badAttribute...cannot be read");
}

// Checks an equation over the letters of `sizes` against the sum over all their values.
void check_einsum(const std::string& inputs, const std::string& output) {
  const std::map<char, size_t> sizes = {{'b', 2}, {'c', 3}, {'i', 5}, {'j', 9}, {'k', 4}};
  const std::vector<std::string> terms = split(inputs, ",");
  std::string model = "Einsum";
  std::vector<Tensor> tensors;
  for (const std::string& term : terms) {
    std::string text = "float32";
    for (const char label : term)
      text += (text.size() == 7 ? "[" : ",") + std::to_string(sizes.at(label));
    text += "]~" + std::to_string(tensors.size() + 2);
    tensors.push_back(parse_tensor(text));
    model += " " + text;
  }
  Shape shape;
  for (const char label : output) shape.push_back(sizes.at(label));
  Doubles expected(shape.elements());
  std::map<char, size_t> position;
  for (const char label : inputs) {
    if (label != ',') position[label] = 0;
  }
  const auto index_of = [&](const std::string& labels) {
    size_t index = 0;
    for (const char label : labels) index = index * sizes.at(label) + position[label];
    return index;
  };
  const auto advance = [&] {
    for (auto& [label, value] : position) {
      if (++value < sizes.at(label)) return true;
      value = 0;
    }
    return false;
  };
  do {
    double product = 1;
    for (size_t i = 0; i < terms.size(); ++i)
      product *= tensors[i].elements<float>()[index_of(terms[i])];
    expected[index_of(output)] += product;
  } while (advance());
  check_close(model + " equation=" + inputs + "->" + output, shape, expected, {1e-5});
}

TEST_CASE("Einsum matches its definition, however it arranges the work") {
  check_einsum("ij,ji", "ij");
  check_einsum("bcij,c", "bcij");
  check_einsum("bi,bjj", "jbi");
  check_einsum("ij,ij", "i");
  check_einsum("ij,ij", "j");
  check_einsum("jc,jc", "j");
  check_einsum("bc,bcij", "bij");
  check_einsum("ij,i", "j");
  check_einsum("bij,bkj", "bki");
  check_einsum("bij,bkj", "bik");
  check_einsum("cij", "jc");
  check_einsum("icji", "ij");
  check_einsum("ij,kc,jk", "ic");
  check_einsum("bi,ij,bj,k", "b");
  check_einsum("b,c,b,c,i,b,c,i,ij,j", "c");
}

TEST_CASE("Einsum does not start with a product that could not fit in memory") {
  check_gives(
      "x = ConstantOfShape [100000] value=float32[1]:0.5; e = Einsum x x x equation=i,j,j->i;"
      "ReduceMax e",
      "float32[1]:12500");
}

TEST_CASE("Det is the same in blocks") {
  for (const size_t size : {16, 17, 43}) {
    const std::string text = "float32[" + std::to_string(size) + "," + std::to_string(size) + "]";
    Doubles matrix = to_doubles(parse_tensor(text).elements<float>());
    // Without pivoting, which float64 can spare here.
    double expected = 1;
    for (size_t k = 0; k < size; ++k) {
      expected *= matrix[k * size + k];
      for (size_t row = k + 1; row < size; ++row) {
        const double factor = matrix[row * size + k] / matrix[k * size + k];
        for (size_t i = k; i < size; ++i) matrix[row * size + i] -= factor * matrix[k * size + i];
      }
    }
    check_close("Det " + text, {}, {expected}, {0, 1e-6});
  }
  check_close("x = ConstantOfShape [20,20] value=float32[1]:2; Det x", {}, {0}, {});
}

TEST_CASE("products of integers and of float64 are exact") {
  check_gives("MatMul [4294967297,1] [3,-1]", "int64[]:12884901890");
  check_gives("Gemm int32[1,2]:1,2 int32[2,1]:3,4 int32[1]:1 alpha=0.5 beta=2.5", "int32[1,1]:8");
  check_gives("p = MatMul float64[2]:1e10,1 float64[2]:1,1; Sub p float64[]:1e10", "float64[]:1");
  check_gives("p = Conv float64[1,1,2]:1e10,1 float64[1,1,2]:1,1 float64[1]:-1e10; Relu p",
              "float64[1,1,1]:1");
  check_fails("Gemm float32[1,2] float32[2,2] float32[3,2]", "badShape...Gemm");
  check_gives("Det float32[2,2,2]:0,1,1,0,1,2,2,4", "float32[2]:-1,0");
}

}  // namespace
}  // namespace fourlane::test
