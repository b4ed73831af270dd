import assert from "node:assert/strict";
import { closeSync, ftruncateSync, openSync, readFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { modelPath } from "../../scripts/lib/models.mjs";
import { audioFrame, noise, speech } from "../models/inputs.mjs";
import { error, startEngine } from "../support/engine.mjs";
import { isLong } from "../support/extent.mjs";
import { externalTable } from "../support/external_model.mjs";
import { temporaryFolder } from "../support/files.mjs";
import { loopModel } from "../support/loop_model.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";

/** The first hundredth of the rounds may grow the heap. */
function assertFlat(t, engine, rounds, round) {
  let settled;
  for (let i = 0; i < rounds; i++) {
    if (i === rounds / 100) settled = engine.info.heapBytes;
    round(i);
  }
  assert.equal(engine.info.heapBytes, settled);
  t.diagnostic(`${settled} bytes`);
}

test("the heap is flat over 1,000 loads and disposals, with failed ones between", async (t) => {
  const engine = await startEngine();
  const file = readFileSync(await modelPath("silero_vad"));
  const feeds = audioFrame(speech(576, 16000), 16000);
  assertFlat(t, engine, 1000, (i) => {
    const model = engine.loadSync(file);
    model.run(feeds);
    assert.throws(() => model.run({ ...feeds, input: noise(1, 3) }), error("badShape"));
    assert.throws(() => engine.loadSync(file.subarray(0, 2000 * i)), error("badModel"));
    model.dispose();
  });
});

test("the heap is flat over 100,000 runs of changing shapes", async (t) => {
  const engine = await startEngine();
  const g = engine.graph();
  const x = g.input("x", { shape: ["batch", 4, "length"] });
  const h = g.relu(g.op("Conv", [x, g.constant(noise(8, 4, 3))], { pads: [1, 1] }));
  const y = g.matmul(g.softmax(g.matmul(h, g.op("Transpose", [h], { perm: [0, 2, 1] }))), h);
  const model = g.build({ y, where: g.op("NonZero", [h]) });
  const { data } = noise(7, 4, 101);
  assertFlat(t, engine, 100_000, (i) => {
    const shape = [1 + (i % 7), 4, 1 + (i % 101)];
    model.run({ x: { shape, data: data.subarray(0, shape[0] * 4 * shape[2]) } });
  });
});

test("by default, a loop without end is a limit", { skip: !isLong }, async () => {
  const model = (await startEngine()).loadSync(loopModel);
  assert.throws(() => model.run({ iterations: 2n ** 62n }), error("limit", /100000000/));
});

test("a model of 3.6 GB runs, and one past 4 GB is outOfMemory", { skip: !isLong }, async (t) => {
  const [rows, rowBytes] = [300_000, 4096];
  const modelOf = (names) => {
    const graph = writeOnnx({
      inputs: { row: ["int64", [1]] },
      outputs: { y: ["float32"] },
      nodes: [
        ...names.map((name) => ({ op: "Gather", inputs: [name, "row"], outputs: [`of ${name}`] })),
        { op: "Sum", inputs: names.map((name) => `of ${name}`), outputs: ["y"] },
      ],
    });
    const tables = names.map((name, i) =>
      externalTable(name, [rows, 1024], "weights", (i % 3) * rows * rowBytes),
    );
    return Uint8Array.from([...graph, ...tables.flat()]);
  };
  const folder = temporaryFolder(t, { 3: modelOf([..."abc"]), 4: modelOf([..."abcd"]) });
  const weights = openSync(join(folder, "weights"), "w");
  ftruncateSync(weights, 3 * rows * rowBytes);
  for (const table of [1, 2, 3])
    writeSync(weights, Float32Array.of(10 ** table), 0, 4, table * rows * rowBytes - 4);
  closeSync(weights);

  const engine = await startEngine();
  await assert.rejects(engine.load(join(folder, "4")), error("outOfMemory", /1228800000 bytes/));
  const model = await engine.load(join(folder, "3"));
  assert.equal(model.run({ row: [rows - 1] }).y.data.at(-1), 1110);
  assert.ok(engine.info.heapBytes > 3.6e9);

  // Now every new tensor that is not small lies above 2 GB.
  const silero = readFileSync(await modelPath("silero_vad"));
  const feeds = audioFrame(speech(576 * 64, 16000), 16000, noise(2, 64, 128));
  feeds.input.shape = [64, 576];
  const work = (each) => {
    const g = each.graph();
    const w = g.parameter("w", { shape: [512, 512], init: "lecun", seed: 1 });
    const loss = g.reduceSum(g.selu(g.matmul(g.constant(noise(64, 512)), w)));
    const trainer = g.trainer({ loss, optimizer: { kind: "adam" } });
    trainer.step({});
    const binding = each.loadSync(silero).bind({ input: [64, 576], state: [2, 64, 128] });
    for (const [name, { data }] of Object.entries(feeds)) binding.inputs[name].data.set(data);
    binding.run();
    return [binding.outputs.stateN.data.slice(), trainer.save(), trainer.toOnnx({ loss })];
  };
  assert.deepEqual(work(engine), work(await startEngine()));
  engine.dispose();
});
