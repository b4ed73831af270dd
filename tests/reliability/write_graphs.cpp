// write_graphs FOLDER COUNT: writes the first random graphs as 0.onnx, 1.onnx and so on.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <fstream>
#include <iostream>

#include "tests/support/onnx_writer.h"
#include "tests/support/random_graph.h"

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: write_graphs FOLDER COUNT");
  for (uint32_t seed = 0; seed < std::stoul(argv[2]); ++seed) {
    std::ofstream file(argv[1] + ("/" + std::to_string(seed) + ".onnx"), std::ios::binary);
    file.exceptions(std::ios::failbit);
    file << fourlane::test::write_onnx(fourlane::test::random_graph(seed)).bytes;
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
