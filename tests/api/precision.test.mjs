import assert from "node:assert/strict";
import { after, test } from "node:test";
import { load } from "fourlane";
import { load as loadInWorker } from "fourlane/worker";
import { error, plain, startEngine, testedBuild } from "../support/engine.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";

const engine = await startEngine();
after(() => engine.dispose());

const node = (op, inputs, output, attributes) => ({ op, inputs, outputs: [output], attributes });
const scalar = (value) => ({ type: "float32", shape: [], data: Float32Array.of(value) });

// The square of 256 is past float16's largest number.
const rootOfSquare = writeOnnx({
  inputs: { x: ["float16", [1]] },
  outputs: { y: ["float16", [1]] },
  nodes: [node("Mul", ["x", "x"], "square"), node("Sqrt", ["square"], "y")],
});
const [bitsOf256, bitsOfInfinity] = [0x5c00, 0x7c00];

// Adds up 32 inputs: each weight is 9, less the zero point of 8.
const sumInBlocks = writeOnnx({
  inputs: { x: ["float32", ["rows", 32]] },
  outputs: { y: ["float32", ["rows", 1]] },
  constants: {
    w: { type: "uint8", shape: [1, 1, 16], data: new Uint8Array(16).fill(0x99) },
    scale: { type: "float32", shape: [1], data: Float32Array.of(1) },
  },
  nodes: [
    node("com.microsoft.MatMulNBits", ["x", "w", "scale"], "y", { K: 32, N: 1, block_size: 32 }),
  ],
});

const loaders = {
  load: (bytes, options) => load(bytes, { ...testedBuild, ...options }),
  "the worker's load": (bytes, options) => loadInWorker(bytes, { ...testedBuild, ...options }),
  "engine.load": (bytes, options) => engine.load(bytes, options),
  "engine.loadSync": async (bytes, options) => engine.loadSync(bytes, options),
};

for (const [name, loadModel] of Object.entries(loaders)) {
  async function bitsWith(options) {
    const model = await loadModel(rootOfSquare, options);
    const { y } = await model.run({ x: [256] });
    model.dispose();
    return y.data[0];
  }

  test(`${name} rounds half floats between operators only at the exact precision`, async () => {
    for (const precision of [undefined, null, "default", "fast"])
      assert.equal(await bitsWith({ precision }), bitsOf256);
    assert.equal(await bitsWith({ precision: "exact" }), bitsOfInfinity);
  });

  async function sumsWith(options) {
    const model = await loadModel(sumInBlocks, options);
    const data = new Float32Array(64);
    data.set([127, 0.25]);
    data.set([127, 2.75], 32);
    const { y } = await model.run({ x: { shape: [2, 32], data } });
    model.dispose();
    return [...y.data];
  }

  test(`${name} rounds activations to 8 bits only at the fast precision`, async () => {
    assert.deepEqual(await sumsWith({}), [127.25, 129.75]);
    assert.deepEqual(await sumsWith({ precision: "fast" }), [127, 130]);
  });

  test(`${name} gives the last position alone of the outputs that are named`, async () => {
    assert.deepEqual(await sumsWith({ lastPosition: ["y"] }), [129.75]);
    const unknown = error("badInput", /lastPosition names "logits", which is not an output/);
    await assert.rejects(sumsWith({ lastPosition: ["logits"] }), unknown);
    for (const lastPosition of ["y", true, [0]])
      await assert.rejects(sumsWith({ lastPosition }), error("badInput", /an array of names/));
  });

  test(`${name} refuses a precision that there is not`, async () => {
    const message = /precision must be one of "exact", "default", "fast", but is "high"/;
    await assert.rejects(bitsWith({ precision: "high" }), error("badInput", message));
  });

  test(`${name} warns once of an unknown option, and loads the model`, async (t) => {
    const warn = t.mock.method(console, "warn", () => {});
    const options = { [`for ${name}\n`]: true, unset: undefined, onProgress() {} };
    assert.equal(await bitsWith(options), bitsOf256);
    assert.equal(await bitsWith(options), bitsOf256);
    assert.deepEqual(
      warn.mock.calls.map(({ arguments: [text] }) => text),
      [`Fourlane has no option "for ${name}\\u000a" for loading a model, and ignores it`],
    );
  });
}

test("the lite engine says that it lacks the fast products", async () => {
  const lacks = error("unsupported", /lite engine lacks the fast precision/);
  await assert.rejects(loaders.load(sumInBlocks, { engine: "lite", precision: "fast" }), lacks);
});

test("a model of half floats gives the same after toOnnx", () => {
  const graph = engine.graph(rootOfSquare);
  const exported = engine.loadSync(graph.toOnnx({ y: graph.value("y") }));
  assert.deepEqual(plain(exported.run({ x: [256] }).y), ["float16", [1], [bitsOf256]]);
});

test("the gradient of a maximum reaches the input of a Cast to float16", () => {
  const g = engine.graph();
  const x = g.input("x", { type: "float32", shape: [3] });
  const largest = g.op("ReduceMax", [g.op("Cast", [x], { to: 10 })], { keepdims: 0 });
  const [dx] = g.gradients(largest, [x]);
  assert.deepEqual([...g.build({ dx }).run({ x: [0.1, 0.7, 0.3] }).dx.data], [0, 1, 0]);
});

test("PyTorch's export of atan2 gives pi on the negative axis, except at the exact precision", async () => {
  const bytes = writeOnnx({
    inputs: { y: ["float32", [1]], x: ["float32", [1]] },
    outputs: { phase: ["float32", [1]] },
    constants: { zero: scalar(0), pi: scalar(Math.PI) },
    nodes: [
      node("Div", ["y", "x"], "slope"),
      node("Atan", ["slope"], "angle"),
      node("Greater", ["y", "zero"], "isAbove"),
      node("Add", ["angle", "pi"], "above"),
      node("Sub", ["angle", "pi"], "below"),
      node("Where", ["isAbove", "above", "below"], "left"),
      node("Less", ["x", "zero"], "isLeft"),
      node("Where", ["isLeft", "left", "angle"], "phase"),
    ],
  });
  const phaseAt = async (precision) =>
    (await loaders.load(bytes, { precision })).run({ y: [0], x: [-1] }).phase.data[0];
  assert.equal(await phaseAt("default"), Math.fround(Math.PI));
  assert.equal(await phaseAt("exact"), -Math.fround(Math.PI));
});
