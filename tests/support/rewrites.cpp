#include "tests/support/rewrites.h"

#include "base/bytes_in_memory.h"
#include "graph/operator.h"
#include "onnx/importer.h"
#include "ops/registry.h"

namespace fourlane::test {
namespace {

void check_same(const TensorView& actual, const TensorView& expected, Tolerance tolerance) {
  if (expected.type != DataType::float32) {
    CHECK_EQ(to_text(actual), to_text(expected));
    return;
  }
  const Tensor found(actual);
  CHECK(actual.shape == expected.shape);
  CHECK_CLOSE(found.elements<float>(), to_doubles(Tensor(expected).elements<float>()), tolerance);
}

}  // namespace

Graph import_text(std::string_view model) {
  const std::string bytes = write_onnx(model).bytes;
  BytesInMemory source(std::as_bytes(std::span(bytes)));
  Graph graph;
  graph.registry = &builtin_operators();
  onnx::import_model(source, {}, graph);
  return graph;
}

std::string operators_of(const Subgraph& subgraph) {
  std::string text;
  for (const Node& node : subgraph.nodes) {
    text.append(text.empty() ? "" : " ").append(node.op->name);
    for (const Subgraph& inner : node.subgraphs)
      text.append("{").append(operators_of(inner)).append("}");
  }
  return text;
}

void compile_text(std::string_view model, Program& program, const ModelOptions& options) {
  program.graph = import_text(model);
  compile(program, options);
}

Tensor first_output(std::string_view model, const ModelOptions& options) {
  const OnnxFile file = write_onnx(model);
  Session session(load_bytes(file.bytes, options));
  for (size_t i = 0; i < file.feeds.size(); ++i) session.set_input(i, file.feeds[i].view());
  session.run();
  return Tensor(session.output(0));
}

void check_rewrite(std::string_view model, std::string_view operators) {
  INFO(model);
  CHECK_EQ(check_same_outputs(model), operators);
}

std::string check_same_outputs(std::string_view model, Tolerance tolerance) {
  Program program;
  compile_text(model, program);

  const OnnxFile file = write_onnx(model);
  for (const std::string& set : instruction_sets()) {
    CAPTURE(set);
    Session plain(load_bytes(file.bytes, {set, false}));
    Session rewritten(load_bytes(file.bytes, {set, true}));
    for (Session* session : {&plain, &rewritten}) {
      for (size_t i = 0; i < file.feeds.size(); ++i) session->set_input(i, file.feeds[i].view());
      session->run();
    }
    for (size_t i = 0; i < plain.output_count(); ++i) {
      check_same(rewritten.output(i), plain.output(i), tolerance);
    }
  }
  return operators_of(program.graph.body);
}

}  // namespace fourlane::test
