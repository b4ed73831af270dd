import assert from "node:assert/strict";
import { after, test } from "node:test";
import { startEngine } from "../support/engine.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";

const engine = await startEngine();
after(() => engine.dispose());

const list = (...values) => ({
  type: "float32",
  shape: [values.length],
  data: Float32Array.from(values),
});
const constantNode = (name, ...floats) => ({
  op: "Constant",
  inputs: [],
  outputs: [name],
  attributes: { value_floats: { floats } },
});
const sgd = { kind: "sgd", learningRate: 0.01 };

/** Checks that the graph, and two generations of its exports, train the same weights alike. */
function assertExportsTrainAlike(source, y, feeds, parameters) {
  const trained = (g, output) => {
    assert.deepEqual(g.parameters.toSorted(), parameters);
    const trainer = g.trainer({ loss: g.reduceSum(output), optimizer: sgd });
    const file = trainer.toOnnx({ out: output });
    trainer.step(feeds);
    return { file, state: [trainer.weights(), trainer.evaluate(feeds)] };
  };
  const { state } = trained(source, y);
  let file = source.toOnnx({ out: y });
  for (let generation = 0; generation < 2; generation++) {
    const g = engine.graph(file);
    const next = trained(g, g.value("out"));
    assert.deepEqual(next.state, state);
    file = next.file;
  }
  return file;
}

test("a file's Constant nodes and statistics stay constants, under their names", () => {
  const g = engine.graph(
    writeOnnx({
      inputs: { x: ["float32", [1, 2]] },
      outputs: { y: ["float32"] },
      constants: { scale: list(1, 2), bias: list(3, 4), mean: list(5, 6), variance: list(4, 16) },
      nodes: [
        constantNode("mask", 1, 0.5),
        {
          op: "BatchNormalization",
          inputs: ["x", "scale", "bias", "mean", "variance"],
          outputs: ["n"],
        },
        { op: "Mul", inputs: ["n", "mask"], outputs: ["y"] },
      ],
    }),
  );
  const again = engine.graph(
    assertExportsTrainAlike(g, g.value("y"), { x: [1, 2] }, ["bias", "scale"]),
  );
  const loss = again.reduceSum(again.value("out"));
  const trainer = again.trainer({ loss, optimizer: sgd, parameters: ["mask"] });
  assert.deepEqual(trainer.weights(), { mask: list(1, 0.5) });
});

test("the constants of a branch do not become parameters", () => {
  const branch = (name) => ({
    outputs: { [name]: ["float32"] },
    constants: { [`${name}_term`]: list(1, 2) },
    nodes: [{ op: "Add", inputs: ["w", `${name}_term`], outputs: [name] }],
  });
  const attributes = { then_branch: branch("a"), else_branch: branch("b") };
  const g = engine.graph(
    writeOnnx({
      inputs: { flag: ["bool", []] },
      outputs: { y: ["float32"] },
      constants: { w: list(3, 4) },
      nodes: [{ op: "If", inputs: ["flag"], outputs: ["y"], attributes }],
    }),
  );
  const file = g.toOnnx({ y: g.value("y") });
  assert.deepEqual([g.parameters, engine.graph(file).parameters], [["w"], ["w"]]);
  assert.deepEqual(engine.loadSync(file).run({ flag: true }).y, list(4, 6));
});

test("a built graph's constants stay constants, and its parameters stay so in any role", () => {
  const g = engine.graph();
  const x = g.input("x", { shape: [2] });
  const scaled = g.mul(
    g.mul(x, g.constant([2, 3])),
    g.parameter("scalar", { shape: [], data: [2] }),
  );
  const y = g.add(g.pow(scaled, g.parameter("exponent", [1, 2])), g.parameter("bias", [0, 1]));
  assertExportsTrainAlike(g, y, { x: [1, 2] }, ["bias", "exponent", "scalar"]);
});
