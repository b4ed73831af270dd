// print_graph model.onnx [pass]: prints a model's graph as a pass leaves it. Without a pass, it
// lists the passes, each with the number of nodes after it.
#include <fstream>
#include <iostream>
#include <iterator>

#include "api/program.h"
#include "base/bytes_in_memory.h"
#include "base/fail.h"
#include "graph/printer.h"

namespace fourlane {
namespace {

void print_graph(const char* path, std::string_view wanted) {
  std::ifstream file(path, std::ios::binary);
  if (!file) fail(ErrorCode::bad_input, "cannot open {}", Quoted{path});
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  BytesInMemory source(std::as_bytes(std::span(bytes)));
  Program program;
  import_program(source, {}, program);

  bool found = wanted.empty();
  compile(program, {}, [&](std::string_view pass, const Graph& graph) {
    if (wanted.empty()) std::cout << pass << ": " << graph.body.nodes.size() << " nodes\n";
    if (pass != wanted) return;
    std::cout << print(graph);
    found = true;
  });
  if (!found) fail(ErrorCode::bad_input, "no pass is called {}", Quoted{wanted});
}

}  // namespace
}  // namespace fourlane

int main(int count, char** arguments) {
  if (count != 2 && count != 3) {
    std::cerr << "usage: print_graph model.onnx [pass]\n";
    return 2;
  }
  try {
    fourlane::print_graph(arguments[1], count == 3 ? arguments[2] : "");
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
