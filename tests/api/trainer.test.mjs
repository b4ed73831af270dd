import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { init } from "fourlane";
import { noise } from "../models/inputs.mjs";
import { assertClose, error, startEngine } from "../support/engine.mjs";

const engine = await startEngine();
after(() => engine.dispose());

const optimizers = [
  { kind: "sgd" },
  { kind: "sgd", momentum: 0.9 },
  { kind: "adam" },
  { kind: "adamw" },
];

function network(options, host = engine, width = 8) {
  const g = host.graph();
  const x = g.input("x", { shape: ["batch", 1, 6, 6] });
  const weights = (name, ...shape) => g.parameter(name, { shape, init: "lecun" });
  const maps = g.conv2d(x, weights("first", width, 1, 3, 3), { padding: [1, 1, 1, 1] });
  const pooled = g.maxPool2d(g.conv2d(g.selu(maps), weights('"é\n', width, width, 3, 3)), {
    windowDimensions: [2, 2],
  });
  const noisy = g.add(
    g.dropout(pooled),
    g.op("RandomNormalLike", [pooled], { scale: options?.noise ?? 0 }),
  );
  const logits = g.matmul(g.reshape(noisy, [-1, 9 * width]), weights("head", 9 * width, 3));
  const loss = g.softmaxCrossEntropy(
    logits,
    g.input("labels", { type: "int32", shape: ["batch"] }),
  );
  const { noise: _, ...given } = options ?? {};
  return {
    g,
    logits,
    loss,
    trainer: g.trainer({ loss, optimizer: { kind: "adam", learningRate: 0.01 }, ...given }),
  };
}

const batchOf = (size) => ({
  x: noise(size, 1, 6, 6),
  labels: Array.from({ length: size }, (_, i) => i % 3),
});
const batch = batchOf(6);

test("a trainer learns, and each way to its weights agrees", () => {
  const { g, logits, trainer } = network();
  assert.deepEqual(trainer.parameters, g.parameters);
  assert.deepEqual(
    trainer.inputs.map(({ name }) => name),
    ["x", "labels"],
  );
  const untrained = trainer.evaluate(batch, { logits });
  const early = trainer.build({ logits });
  for (let i = 0; i < 100; i++) trainer.step(batch);
  assert.equal(trainer.steps, 100);
  assert.ok(trainer.evaluate(batch).loss.data[0] < 0.05);

  const { x } = batch;
  const trained = trainer.evaluate({ x }, { logits }).logits.data;
  const file = trainer.toOnnx({ logits });
  for (const model of [trainer.build({ logits }), engine.loadSync(file)])
    assertClose(model.run({ x }).logits.data, trained, 1e-4, 1e-4);
  for (const model of [early, g.build({ logits }), engine.loadSync(g.toOnnx({ logits }))])
    assertClose(model.run({ x }).logits.data, untrained.logits.data, 1e-4, 1e-5);

  const again = engine.graph(file);
  assert.deepEqual(again.parameters, g.parameters);
  const next = again.trainer({
    loss: again.reduceSum(again.value("logits")),
    optimizer: { kind: "sgd" },
  });
  assert.deepEqual(next.weights(), trainer.weights());
});

test("only the chosen parameters train", () => {
  const { g, logits, trainer } = network({ parameters: ["head", "head"] });
  trainer.step(batch);
  assert.deepEqual(Object.keys(trainer.weights()), ["head"]);
  const values = { first: g.value("first"), head: g.value("head"), logits };
  const [now, before] = [trainer.evaluate(batch, values), g.build(values).run({ x: batch.x })];
  assert.deepEqual(now.first, before.first);
  assert.notDeepEqual(now.head, before.head);
  assert.ok(trainer.profile(batch).steps.every(({ kernel }) => !/Conv.*Grad/.test(kernel)));
  assert.equal(trainer.steps, 1);
});

for (const optimizer of optimizers) {
  test(`resuming ${JSON.stringify(optimizer)} gives the same bits as never stopping`, () => {
    const start = () => network({ optimizer, noise: 0.1, maxGradientNorm: 1 }).trainer;
    const steps = (trainer) => [3, 5, 3].map((size) => trainer.step(batchOf(size)));
    const [first, second] = [start(), start()];
    first.learningRate = 0.03;
    steps(first);
    second.step(batch);
    second.restore(first.save());
    assert.deepEqual([second.steps, second.learningRate], [3, 0.03]);
    const feeds = [3, 5, 3].map(batchOf);
    assert.deepEqual(
      feeds.map((each) => second.step(each)),
      feeds.map((each) => first.step(each)),
    );
    assert.deepEqual(second.save(), first.save());
  });
}

// The file is byte for byte what the first release saves after one step from [1, -2].
test("a checkpoint of version 1 opens", () => {
  const g = engine.graph();
  const w = g.parameter("w", [0, 0]);
  const trainer = g.trainer({ loss: g.reduceSum(g.mul(w, w)), optimizer: { kind: "adam" } });
  trainer.restore(readFileSync(new URL("../data/checkpoint-1.safetensors", import.meta.url)));
  assert.deepEqual(
    [trainer.steps, trainer.learningRate, [...trainer.weights().w.data]],
    [1, 0.5, [0.5, -1.5]],
  );
  trainer.step({});
  // Two steps of Adam from [1, -2].
  assertClose(trainer.weights().w.data, [0.03391, -1.00871], 1e-3);
});

test("the weights do not depend on the thread count", async (t) => {
  const other = await init({ simd: engine.info.simd, threads: engine.info.threads === 1 ? 2 : 1 });
  t.after(() => other.dispose());
  const large = batchOf(48);
  const [ours, theirs] = [engine, other].map((host) => {
    const { trainer } = network({}, host, 64);
    for (let i = 0; i < 3; i++) trainer.step(large);
    return trainer.save();
  });
  assert.deepEqual(ours, theirs);
});

test("dropout drops its share in a step, anew each time, and the gradient drops the same", () => {
  const g = engine.graph();
  const w = g.parameter("w", { shape: [10000], init: "ones" });
  const loss = g.reduceSum(g.dropout(w, { ratio: 0.2 }));
  const trainer = g.trainer({ loss, optimizer: { kind: "sgd", learningRate: 0.8 } });
  const first = trainer.step({});
  const { data } = trainer.weights().w;
  const kept = data.filter((x) => Math.abs(x) < 1e-6).length;
  assert.equal(kept + data.filter((x) => x === 1).length, 10000);
  assert.ok(Math.abs(kept - 8000) < 150, `${kept}`);
  assertClose([first], [kept * 1.25]);
  assertClose([trainer.evaluate({}).loss.data[0]], [10000 - kept]);
  assert.ok(trainer.step({}) > 1500);
  const twice = g.reduceSum(g.dropout(g.dropout(w, { seed: 1 }), { seed: 1 }));
  assertClose([g.trainer({ loss: twice, optimizer: { kind: "sgd" } }).step({})], [10000], 0.1);
  assert.throws(() => g.dropout(w, { ratio: 1 }), error("badAttribute", /ratio/));
});

test("a step that throws leaves the weights and the optimizer as they were", () => {
  const [{ trainer }, untouched] = [network(), network().trainer];
  for (const each of [trainer, untouched]) each.step(batch);
  const { x, labels } = batch;
  for (const [feeds, expected] of [
    [{ x }, error("badInput", /"labels" is missing/)],
    [{ ...batch, label: 1 }, error("badInput", /no input "label"/)],
    [{ x, labels: labels.with(5, 3) }, error("badLabel")],
    [{ x, labels: [0] }, error("badShape")],
    [{ x: { ...x, data: x.data.with(40, Number.NaN) }, labels }, error("notFinite", /NaN/)],
    [batchOf(0), error("notFinite")],
  ]) {
    assert.throws(() => trainer.step(feeds), expected);
  }
  assert.equal(trainer.step(batch), untouched.step(batch));
  assert.deepEqual(trainer.save(), untouched.save());
});

test("an array of one batch gives the bits of a plain step", () => {
  const [plain, listed] = [network().trainer, network().trainer];
  for (let i = 0; i < 3; i++) assert.equal(listed.step([batch]), plain.step(batch));
  assert.deepEqual(listed.save(), plain.save());
});

/** The loss is the mean of x · w, so its gradient is the mean of the rows of x. */
function linear(options, through = (_, x) => x, width = 2) {
  const g = engine.graph();
  const x = through(g, g.input("x", { shape: ["batch", width] }));
  const w = g.parameter("w", { shape: [width, 1], init: "ones" });
  const loss = g.reduceMean(g.matmul(x, w));
  return g.trainer({ loss, optimizer: { kind: "sgd", learningRate: 1 }, ...options });
}

const rows = (...data) => ({ x: { shape: [data.length / 2, 2], data: Float32Array.from(data) } });

test("several batches make one update from the mean of their gradients, clipped after that", () => {
  const batches = [rows(9, 0), rows(0, 2, 0, 22), rows(0, 0)];
  for (const [maxGradientNorm, expected] of [
    [undefined, [-2, -3]],
    [6, [-2, -3]],
    [2.5, [-0.5, -1]],
  ]) {
    const trainer = linear({ maxGradientNorm });
    assert.equal(trainer.step(batches), 7);
    assert.equal(trainer.steps, 1);
    assertClose(trainer.weights().w.data, expected, 1e-6);
  }
});

test("each batch of a step draws its own dropout", () => {
  const trainer = linear({}, (g, x) => g.dropout(x, { ratio: 0.5 }), 256);
  const ones = { x: { shape: [1, 256], data: new Float32Array(256).fill(1) } };
  trainer.step([ones, ones]);
  assert.deepEqual(new Set(trainer.weights().w.data), new Set([1, 0, -1]));
});

test("a batch that fails is named, and leaves nothing behind", () => {
  const [trainer, clean] = [network().trainer, network().trainer];
  const before = trainer.save();
  const notFinite = { ...batch, x: { ...batch.x, data: batch.x.data.map(() => Number.NaN) } };
  for (const [batches, expected] of [
    [[], error("badInput", /at least one batch/)],
    [[batch, null], error("badInput", /batches\[1\]/)],
    [[batch, { x: batch.x }], error("badInput", /batches\[1\].*"labels" is missing/)],
    [[batch, batch, { ...batch, labels: [0, 0, 0, 0, 0, 3] }], error("badLabel", /batches\[2\]/)],
    [[batch, notFinite, batch], error("notFinite", /batches\[1\]/)],
  ]) {
    assert.throws(() => trainer.step(batches), expected);
    assert.deepEqual(trainer.save(), before);
  }
  for (const each of [trainer, clean]) each.step([batchOf(2), batch]);
  assert.deepEqual(trainer.save(), clean.save());
});

test("a gradient that is not finite stops the step, and is named", () => {
  const g = engine.graph();
  const [good, bad] = [g.parameter("good", [1]), g.parameter("bad", [0])];
  const trainer = g.trainer({ loss: g.add(good, g.sqrt(bad)), optimizer: { kind: "sgd" } });
  assert.throws(() => trainer.step({}), error("notFinite", /gradient of "bad"/));
  assert.deepEqual([trainer.steps, trainer.weights().good.data[0]], [0, 1]);
});

test("a step that would leave a weight or a moment infinite is not taken", () => {
  for (const [optimizer, start, slope, message] of [
    [{ kind: "sgd", learningRate: 1e29 }, 1, 1e10, /weight "bad"/],
    [{ kind: "sgd", momentum: 0.9, learningRate: 1e29 }, 3e38, -1, undefined],
    [{ kind: "sgd", momentum: 0.9, learningRate: 1e20, weightDecay: 1e20 }, 1, 1, /weight "bad"/],
    [{ kind: "adamw", learningRate: 1e20, weightDecay: 1e10 }, 1e10, 1, /weight "bad"/],
    [{ kind: "adam", weightDecay: 1 }, 1e25, 1, /state for "bad"/],
  ]) {
    const g = engine.graph();
    const good = g.parameter("good", [0]);
    const bad = g.parameter("bad", new Float32Array(5000).with(4999, start));
    const loss = g.add(good, g.reduceSum(g.mul(bad, slope)));
    const trainer = g.trainer({ loss, optimizer });
    const before = trainer.save();
    if (message === undefined) {
      // Close to the limit is no reason to refuse.
      trainer.step({});
      assertClose([trainer.weights().bad.data[0]], [1e29]);
      continue;
    }
    assert.throws(() => trainer.step({}), error("notFinite", message));
    assert.deepEqual(trainer.save(), before);
  }
});

test("weights that grow step by step, or come from a checkpoint, stop short of infinity", () => {
  const g = engine.graph();
  const loss = g.mul(g.parameter("w", [1]), 0);
  // Each step multiplies the weight by -1000.
  const start = () =>
    g.trainer({ loss, optimizer: { kind: "sgd", learningRate: 1, weightDecay: 1001 } });
  const [first, second] = [start(), start()];
  for (let i = 0; i < 12; i++) first.step({});
  second.step({});
  second.restore(first.save());
  for (const trainer of [first, second]) {
    assert.throws(() => trainer.step({}), error("notFinite", /weight "w"/));
    assert.equal(trainer.steps, 12);
    assertClose(trainer.weights().w.data, [1e36]);
  }
});

test("a checkpoint that does not fit is refused, and changes nothing", () => {
  const { trainer } = network();
  trainer.step(batch);
  const before = trainer.save();
  const newer = Buffer.from(before);
  newer.write('"version":"3"', newer.indexOf('"version"'));
  for (const [file, message] of [
    [network({ optimizer: { kind: "adamw" } }).trainer.save(), /optimizer must be "adam"/],
    [network({ parameters: ["head"] }).trainer.save(), /lacks "first"/],
    [network({}, engine, 4).trainer.save(), /"first" must be F32\[8, 1, 3, 3\]/],
    [newer, /version must be "1" or "2", but is "3"/],
    [before.slice().fill(255, before.length - 4), /no step can leave/],
    [before.subarray(0, -1), /cut short/],
    [Buffer.from("<!doctype html>"), /no safetensors/],
    ["checkpoint.safetensors", /takes the bytes/],
  ]) {
    assert.throws(() => trainer.restore(file), error("badCheckpoint", message));
  }
  assert.deepEqual(trainer.save(), before);
  assert.throws(
    () => network({ parameters: ["head"] }).trainer.restore(before),
    error("badCheckpoint", /has "first"/),
  );
});

test("a trainer that cannot be made says why", () => {
  const { g, loss, logits, trainer } = network();
  const refuses = (options, ...expected) =>
    assert.throws(
      () => g.trainer({ loss, optimizer: { kind: "adam" }, ...options }),
      error(...expected),
    );
  refuses({ loss: logits }, "badShape", /one number/);
  refuses({ loss: g.cast(loss, "float64") }, "badType", /float64/);
  refuses({ loss: g.stopGradient(loss) }, "badInput", /any parameter/);
  refuses({ loss: undefined }, "badInput", /the loss/);
  refuses({ optimizer: "adam" }, "badAttribute", /kind: "adam"/);
  refuses({ optimizer: { kind: "lion" } }, "badAttribute", /"adamw"/);
  refuses({ optimizer: { kind: "adam", momentum: 0.9 } }, "badAttribute", /"momentum"/);
  refuses({ optimizer: { kind: "adam", beta2: 1 } }, "badAttribute", /beta2/);
  refuses({ optimizer: { kind: "sgd", learningRate: "0.1" } }, "badAttribute", /learningRate/);
  refuses({ maxGradientNorm: 0 }, "badAttribute", /norm/);
  refuses({ parameters: [] }, "badInput", /one or more/);
  refuses({ parameters: ["x"] }, "badInput", /"x" cannot train/);
  refuses({ parameters: ["tail"] }, "badInput", /no value named "tail"/);
  refuses({ parameters: [logits] }, "badInput", /only a parameter/);
  refuses({ parameters: [g.parameter("idle", [1])] }, "badInput", /"idle".*no gradient/);
  for (const rate of [-1, Number.NaN, undefined])
    assert.throws(() => (trainer.learningRate = rate), error("badAttribute"));
  assert.throws(() => trainer.evaluate({ ...batch, y: 1 }, { logits }), error("badInput", /"y"/));
  assert.throws(() => g.toOnnx({ x: logits }), error("badInput", /both an input and an output/));
  const [gradient] = g.gradients(loss, [g.value("first")]);
  assert.throws(() => g.toOnnx({ gradient }), error("unsupported", /cannot be written as ONNX/));
  assert.throws(() => engine.graph("model.onnx"), error("badModel", /graph takes the bytes/));
});

test("a trainer outlives its graph, and its models outlive it", () => {
  const { g, logits, trainer } = network();
  g.dispose();
  trainer.step(batch);
  const expected = trainer.evaluate(batch, { logits }).logits.data;
  const model = trainer.build({ logits });
  trainer.dispose();
  assertClose(model.run({ x: batch.x }).logits.data, expected, 1e-4, 1e-5);
  for (const use of [
    () => trainer.step(batch),
    () => trainer.steps,
    () => trainer.weights(),
    () => trainer.evaluate(batch),
    () => trainer.save(),
  ])
    assert.throws(use, error("disposed", /trainer/));
});

test("memory stays flat over ragged batches, and over trainers that come and go", async (t) => {
  const own = await startEngine();
  t.after(() => own.dispose());
  const round = () => {
    const { g, logits, trainer } = network({}, own, 32);
    for (let size = 1; size < 12; size++) trainer.step(batchOf(size));
    trainer.evaluate(batch, { logits });
    trainer.toOnnx({ logits });
    trainer.dispose();
    g.dispose();
  };
  for (let i = 0; i < 3; i++) round();
  const { heapBytes } = own.info;
  for (let i = 0; i < 30; i++) round();
  assert.equal(own.info.heapBytes, heapBytes);
});
