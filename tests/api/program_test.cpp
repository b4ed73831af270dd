#include "api/program.h"

#include <map>

#include "base/bytes_in_memory.h"
#include "graph/printer.h"
#include "tests/support/models.h"

namespace fourlane::test {
namespace {

TEST_CASE("the graph can be printed after any pass") {
  const std::string bytes =
      write_onnx("input x float32[2,3]; p = MatMul x float32[3,4]; Relu p").bytes;
  BytesInMemory source(std::as_bytes(std::span(bytes)));
  Program program;
  import_program(source, {}, program);
  std::map<std::string, std::string> printed;
  compile(program, {}, [&](std::string_view pass, const Graph& graph) {
    CHECK(printed.emplace(pass, print(graph)).second);
  });
  check_mentions(printed.at("move_channels_last"), "MatMul(%1, float32[3, 4])...Relu(");
  check_mentions(printed.at("fuse_epilogues"), "MatMul(...low=0");
  check_mentions(printed.at("pack_weights"), "Pack(float32[3, 4]...MatMul(");
}

}  // namespace
}  // namespace fourlane::test
