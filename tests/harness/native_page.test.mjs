import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { buildFolder } from "../../scripts/lib/cmake.mjs";
import { capture } from "../../scripts/lib/process.mjs";
import { blocksOf } from "../docs/blocks.mjs";
import { temporaryFolder } from "../support/files.mjs";

test("the code of docs/native.md runs", async (t) => {
  const [running, training] = blocksOf("docs/native.md", "cpp");
  const source = `#include <fourlane.h>
    #include <cstdio>
    int main() {
      using fourlane::DataType;
      const std::vector<float> ones(3 * 224 * 224, 1);
      const float* pixels = ones.data();
      const int32_t label = 0;
      const fourlane::TensorView images{DataType::float32, {1, 3, 224, 224}, pixels};
      const fourlane::TensorView labels{DataType::int32, {1}, &label};
      fourlane::GraphBuilder graph;
      const auto x = graph.op("Flatten", {graph.input("x", DataType::float32)});
      const auto w = graph.parameter("w", {ones.size(), 2}, {fourlane::Initialization::Kind::zeros});
      const auto y = graph.op("MatMul", {x, w});
      const auto loss = graph.op("SoftmaxCrossEntropyLoss", {y, graph.input("l", DataType::int32)});
      std::vector<std::byte> bytes;
      graph.to_onnx({{"y", y}}, [&](auto part) { bytes.insert(bytes.end(), part.begin(), part.end()); });
      ${running}${training}
      std::printf("%zu %.3f", logits.shape[1], before);
    }`;
  const folder = temporaryFolder(t, { "page.cpp": source });
  const [program, library] = [join(folder, "page"), join(buildFolder("native"), "libfourlane.a")];
  const flags = ["-std=c++20", "-Isrc", "-pthread", "-o", program];
  await capture([process.env.CXX ?? "c++", ...flags, `${program}.cpp`, library]);
  assert.equal(await capture([program]), "2 0.693");
});
