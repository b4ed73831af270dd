// A trainer takes a loss over many classes in pieces. g.gradients does not, and is the reference.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { randomNumbers } from "../models/inputs.mjs";
import { assertClose, error, startEngine } from "../support/engine.mjs";

const engine = await startEngine();
after(() => engine.dispose());

// A piece has 256 rows at this many classes, so the 2 x 170 positions make two of them.
const [classes, width, batch, length] = [8192, 16, 2, 170];
const ignoreIndex = -100;
const random = randomNumbers(1);
const floats = (...shape) => ({
  type: "float32",
  shape,
  data: Float32Array.from({ length: shape.reduce((a, b) => a * b, 1) }, random),
});
const integers = (shape, at) => ({
  type: "int32",
  shape,
  data: Int32Array.from({ length: shape.reduce((a, b) => a * b, 1) }, (_, i) => at(i)),
});
const bytes = (...shape) => ({
  type: "uint8",
  shape,
  data: Uint8Array.from(floats(...shape).data, (value) => value * 128),
});
const labelsOf = (shape) =>
  integers(shape, (i) => (i % 7 === 2 ? ignoreIndex : (i * 61) % classes));

/** What the cases are made of. Each input that a case asks for gets its feed. */
function parts(host = engine, positions = length) {
  const g = host.graph();
  const feeds = {};
  const input = (name, tensor, shape = tensor.shape.map((_, axis) => `${name}${axis}`)) => {
    feeds[name] = tensor;
    return g.input(name, { type: tensor.type, shape });
  };
  const parameter = (name, ...shape) => g.parameter(name, { shape, init: "lecun" });
  const x = input("x", floats(batch, positions, width), ["batch", "length", width]);
  const hidden = g.tanh(g.matmul(x, parameter("inner", width, width)));
  const list = (...data) =>
    g.constant({ type: "int64", shape: [data.length], data: BigInt64Array.from(data, BigInt) });
  const labels = (...shape) => input("labels", labelsOf(shape));
  const rows = (logits) => g.reshape(logits, [-1, classes]);
  return {
    g,
    feeds,
    input,
    parameter,
    hidden,
    list,
    labels,
    rows,
    scalar: (value) => g.constant({ type: "float32", shape: [], data: Float32Array.of(value) }),
    trained: () => g.matmul(hidden, parameter("head", width, classes)),
    frozen: () => g.matmul(hidden, g.constant(floats(width, classes))),
    adapter: (from = hidden) =>
      g.matmul(g.matmul(from, parameter("a", width, 4)), g.transpose(parameter("b", classes, 4))),
    lossOf: (logits, options) =>
      g.softmaxCrossEntropy(rows(logits), labels(batch * positions), { ignoreIndex, ...options }),
  };
}

const optimizer = { kind: "sgd", learningRate: 1024 };
const loopsOf = (trainer, feeds) =>
  trainer.profile(feeds).steps.filter(({ kernel }) => kernel === "Loop").length;

/** Checks a step against the plain graph, and how many loops it has. */
function check(make, loops = 1) {
  const p = parts();
  const { g, feeds } = p;
  const loss = make(p);
  const trainer = g.trainer({ loss, optimizer });
  const names = trainer.parameters;
  const gradients = g.gradients(
    loss,
    names.map((name) => g.value(name)),
  );
  const plain = g.build({ loss, ...Object.fromEntries(names.map((n, i) => [n, gradients[i]])) });
  const expected = plain.run(feeds);
  assert.deepEqual(names, g.parameters);
  assert.equal(loopsOf(trainer, feeds), loops);
  const largest = Math.max(
    ...trainer.profile(feeds).steps.map(({ shape }) => shape.reduce((a, b) => a * b, 1)),
  );
  assert.equal(largest <= width * classes, loops > 0, `a value has ${largest} elements`);
  assertClose(trainer.evaluate(feeds).loss.data, expected.loss.data);
  const before = trainer.weights();
  assertClose([trainer.step(feeds)], expected.loss.data);
  for (const [name, { data }] of Object.entries(trainer.weights())) {
    const found = data.map((value, i) => (before[name].data[i] - value) / optimizer.learningRate);
    const scale = expected[name].data.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
    assertClose(found, expected[name].data, 1e-4, 1e-5 * scale);
  }
  for (const each of [trainer, plain, g]) each.dispose();
}

const inPieces = {
  "a head that trains": (p) => p.lossOf(p.trained()),
  "a frozen head with an adapter": (p) => p.lossOf(p.g.add(p.frozen(), p.adapter())),
  "a head that shares the embeddings": ({ g, input, parameter, hidden, lossOf }) => {
    const table = parameter("table", classes, width);
    const tokens = input(
      "tokens",
      integers([batch, length], (i) => i * 3),
    );
    return lossOf(g.matmul(g.add(hidden, g.gather(table, tokens)), g.transpose(table)));
  },
  "a Gemm with a bias": ({ g, parameter, hidden, lossOf }) =>
    lossOf(
      g.gemm(g.reshape(hidden, [-1, width]), parameter("head", classes, width), {
        bTranspose: true,
        c: parameter("bias", 1, classes),
        alpha: 0.5,
      }),
    ),
  "a soft cap, and a temperature that trains": ({ g, parameter, scalar, frozen, lossOf }) => {
    const capped = g.mul(g.tanh(g.div(frozen(), scalar(3))), scalar(3));
    return lossOf(g.mul(g.exp(parameter("temperature", 1, 1)), capped));
  },
  "half floats": ({ g, hidden, adapter, lossOf }) => {
    const half = (x) => g.cast(x, "float16");
    const head = g.matmul(half(hidden), half(g.constant(floats(width, classes))));
    return lossOf(g.add(g.cast(head, "float32"), adapter()));
  },
  "weights of 4 bits in blocks": ({ g, hidden, adapter, lossOf }) => {
    const inputs = [hidden, g.constant(bytes(classes, 1, width / 2)), g.constant(floats(classes))];
    const sizes = { K: width, N: classes, bits: 4, block_size: width };
    return lossOf(g.add(g.op("com.microsoft.MatMulNBits", inputs, sizes), adapter()));
  },
  "half floats by weights of 4 bits, with the adapters of lora": ({ g, hidden, lossOf }) => {
    const half = (x) => g.cast(x, "float16");
    const weights = g.constant(bytes(classes, 1, width / 2));
    const inputs = [half(hidden), weights, half(g.constant(floats(classes)))];
    const sizes = { K: width, N: classes, bits: 4, block_size: width };
    const logits = g.op("com.microsoft.MatMulNBits", inputs, sizes);
    g.lora({ rank: 4 });
    return lossOf(g.cast(logits, "float32"));
  },
  "weights of 8 bits that are dequantized": ({ g, hidden, scalar, lossOf }) => {
    const table = g.op("DequantizeLinear", [g.constant(bytes(classes, width)), scalar(0.01)]);
    return lossOf(g.matmul(hidden, g.transpose(table)));
  },
  "an input that is quantized while running": ({ g, hidden, scalar, adapter, lossOf }) => {
    const inputs = [hidden, g.constant(bytes(width, classes)), scalar(0.01)];
    return lossOf(g.add(g.op("com.microsoft.DynamicQuantizeMatMul", inputs), adapter()));
  },
  "logits that are quantized": ({ g, scalar, frozen, lossOf }) => {
    const quantized = g.op("QuantizeLinear", [frozen(), scalar(0.5)]);
    return lossOf(g.op("DequantizeLinear", [quantized, scalar(0.5)]));
  },
  "an adapter that broadcasts over the batch": (p) => {
    const first = p.g.op("Slice", [p.hidden, p.list(0), p.list(1), p.list(0)]);
    return p.lossOf(p.g.add(p.adapter(first), p.frozen()));
  },
  "classes on axis 1, with a bias and class weights": ({ g, trained, labels, parameter }) =>
    g.softmaxCrossEntropy(
      g.add(g.transpose(trained(), { permutation: [0, 2, 1] }), parameter("bias", classes, 1)),
      labels(batch, length),
      { ignoreIndex, weights: g.abs(g.constant(floats(classes))) },
    ),
  "logSoftmax and nllLoss": ({ g, trained, labels }) =>
    g.nllLoss(
      g.logSoftmax(g.transpose(trained(), { permutation: [1, 2, 0] }), 1),
      labels(length, batch),
      { ignoreIndex },
    ),
  "a slice from a position that is fed": ({ g, trained, input, list, rows, labels }) => {
    const start = input("start", { type: "int64", shape: [1], data: BigInt64Array.of(9n) }, [1]);
    const answers = g.op("Slice", [trained(), start, list(-1), list(1)]);
    return g.softmaxCrossEntropy(rows(answers), labels(batch * (length - 10)), { ignoreIndex });
  },
  "a slice of every axis, with labels of int64": ({ g, trained, input, rows }) => {
    const { shape, data } = labelsOf([length - 1]);
    const labels = input("labels", {
      type: "int64",
      shape,
      data: BigInt64Array.from(data, BigInt),
    });
    const answers = g.slice(trained(), [1, 1, 0], [1, length - 1, classes]);
    return g.softmaxCrossEntropy(rows(answers), labels, { ignoreIndex });
  },
  "positions that are gathered, some of them twice": ({ g, trained, input, rows, labels }) => {
    const picks = input(
      "picks",
      integers([300], (i) => (i * i) % 340),
    );
    return g.softmaxCrossEntropy(g.gather(rows(trained()), picks), labels(300), { ignoreIndex });
  },
  "positions that are gathered by pairs": ({ g, trained, input, labels }) => {
    const pairs = integers([90, 2], (i) => (i % 2 === 0 ? (i / 2) % batch : i - 11));
    const picked = g.op("GatherND", [trained(), input("pairs", pairs, ["pairs", 2])]);
    return g.softmaxCrossEntropy(picked, labels(90), { ignoreIndex });
  },
  "a reshape by the shape of the logits": ({ g, trained, list, labels }) => {
    const logits = trained();
    const last = g.op("Shape", [logits], { start: -1 });
    const flat = g.op("Reshape", [logits, g.op("Concat", [list(-1), last], { axis: 0 })]);
    return g.softmaxCrossEntropy(flat, labels(batch * length), { ignoreIndex });
  },
  "a sum that is scaled, squared and added to another loss": (p) => {
    const sum = p.lossOf(p.trained(), { reduction: "sum" });
    const scaled = p.g.mul(sum, p.g.mul(p.input("scale", floats()), p.scalar(0.01)));
    return p.g.add(p.g.mul(scaled, scaled), p.g.reduceMean(p.hidden));
  },
};

for (const [name, make] of Object.entries(inPieces)) test(`in pieces: ${name}`, () => check(make));

test("the losses of single positions may be weighted in any way, in a second visit", () => {
  check((p) => {
    const each = p.lossOf(p.g.add(p.frozen(), p.adapter()), { reduction: "none" });
    return p.g.reduceMean(p.g.mul(p.g.mul(each, each), p.input("mask", floats(batch * length))));
  }, 2);
});

test("one loss may feed the head of another", () => {
  check(({ g, trained, lossOf, hidden, adapter, rows, input }) => {
    const first = lossOf(trained());
    const more = input("more", labelsOf([batch * length]));
    const second = g.softmaxCrossEntropy(rows(adapter(g.mul(hidden, first))), more, {
      ignoreIndex,
    });
    return g.add(first, second);
  }, 2);
});

const plainWay = {
  "logits that something else reads": (p) => {
    const logits = p.trained();
    return p.g.add(p.lossOf(logits), p.g.reduceMean(logits));
  },
  "classes in reverse": ({ g, trained, list, lossOf }) =>
    lossOf(g.op("Slice", [trained(), list(-1), list(-classes - 1), list(2), list(-1)])),
  "classes in another order": ({ g, trained, lossOf }) => {
    const order = g.constant(integers([classes], (i) => (i * 3) % classes));
    return lossOf(g.gather(trained(), order, { axis: 2 }));
  },
  "a softmax over the positions": (p) => p.lossOf(p.g.softmax(p.trained(), 1)),
  "a factor for each position": (p) =>
    p.lossOf(p.g.mul(p.trained(), p.input("factors", floats(length, 1), ["length", 1]))),
};

for (const [name, make] of Object.entries(plainWay)) test(`whole: ${name}`, () => check(make, 0));

test("with every label ignored, a sum is 0 and changes nothing, and a mean is no number", () => {
  for (const reduction of ["sum", "mean"]) {
    const { g, feeds, trained, lossOf } = parts();
    const trainer = g.trainer({ loss: lossOf(trained(), { reduction }), optimizer });
    const before = trainer.weights();
    feeds.labels.data.fill(ignoreIndex);
    if (reduction === "sum") assert.equal(trainer.step(feeds), 0);
    else assert.throws(() => trainer.step(feeds), error("notFinite", /the loss is NaN/));
    assert.deepEqual(trainer.weights(), before);
    trainer.dispose();
  }
});

test("bad labels are refused as in the plain graph, and the next step is clean", () => {
  const { g, feeds, trained, lossOf } = parts();
  const loss = lossOf(trained());
  const [trainer, clean] = [g.trainer({ loss, optimizer }), g.trainer({ loss, optimizer })];
  const wrong = labelsOf([batch * length]);
  wrong.data.set([classes, -1], 330);
  for (const [labels, expected] of [
    [wrong, error("badLabel", /SoftmaxCrossEntropyLoss.*label 8192 is not a class from 0 to 8191/)],
    [labelsOf([7]), error("badShape", /SoftmaxCrossEntropyLoss.*the labels must have size 340/)],
  ]) {
    assert.throws(() => g.build({ loss }).run({ ...feeds, labels }), expected);
    assert.throws(() => trainer.step({ ...feeds, labels }), expected);
  }
  assert.equal(trainer.step(feeds), clean.step(feeds));
  assert.deepEqual(trainer.save(), clean.save());
});

test("the pieces do not count towards maxLoopIterations", async (t) => {
  const host = await startEngine({ maxLoopIterations: 0 });
  t.after(() => host.dispose());
  const { g, feeds, trained, lossOf } = parts(host);
  const trainer = g.trainer({ loss: lossOf(trained()), optimizer });
  assert.equal(loopsOf(trainer, feeds), 1);
  assertClose(trainer.evaluate(feeds).loss.data, [trainer.step(feeds)]);
});

test("neither a step nor an evaluation holds the logits of all positions", async (t) => {
  const host = await startEngine();
  t.after(() => host.dispose());
  const positions = 2048;
  const { g, feeds, frozen, adapter, lossOf } = parts(host, positions);
  const trainer = g.trainer({ loss: lossOf(g.add(frozen(), adapter())), optimizer });
  const before = host.info.heapBytes;
  trainer.step(feeds);
  trainer.evaluate(feeds);
  const logitBytes = batch * positions * classes * 4;
  assert.ok(host.info.heapBytes - before < logitBytes / 3, `${host.info.heapBytes - before}`);
});
