// Which products g.lora adapts, what it calls them, and what they then compute.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { randomNumbers } from "../models/inputs.mjs";
import { assertClose, error, startEngine } from "../support/engine.mjs";
import { typeNumber, writeOnnx } from "../support/onnx_writer.mjs";
import { readSafetensors, writeSafetensors } from "../support/safetensors.mjs";
import { tinyLlama } from "../support/tiny_llama.mjs";

const engine = await startEngine();
after(() => engine.dispose());

const random = randomNumbers(1);
const arrays = { float32: Float32Array, int8: Int8Array, uint8: Uint8Array };
const optimizer = { kind: "adam", learningRate: 0.02 };
const node = (op, inputs, output, attributes, name) => ({
  op,
  inputs,
  outputs: [output].flat(),
  attributes,
  name,
});

function drawn(shape, type = "float32", scale = type === "float32" ? 1 : 100) {
  const length = shape.reduce((a, b) => a * b, 1);
  return { type, shape, data: arrays[type].from({ length }, () => scale * random()) };
}

const scalar = (value) => ({ type: "float32", shape: [], data: Float32Array.of(value) });
const modulesOf = (g) =>
  g.parameters.flatMap(
    (name) => name.match(/^base_model\.model\.(.*)\.lora_A\.weight$/)?.[1] ?? [],
  );

function run(model, feeds) {
  const results = model.run(feeds);
  model.dispose();
  return results;
}

// The module "fc" has 16 inputs and 6 outputs. `change` gives what A and B add to y.
const [inputs, outputs, rank] = [16, 6, 3];
const linear = (g, x, a, b) => g.matmul(g.matmul(x, g.transpose(a)), g.transpose(b));
const matrix = drawn([inputs, outputs]);
const integers = { w: drawn([inputs, outputs], "int8"), s: scalar(0.01) };
const quantizer = node("DynamicQuantizeLinear", ["x"], ["q", "qs", "qz"]);
const toFloats = node("Cast", ["sums"], "floats", { to: 1 });
const window = { strides: [2, 1], pads: [1, 0, 0, 2] };
const image = {
  x: [2, inputs, 5, 4],
  change: (g, x, a, b) => g.op("Conv", [g.op("Conv", [x, a], window), b]),
};
const product = (op, factors, attributes, output = "y") =>
  node(op, factors, output, attributes, "/fc/Product");

const products = {
  MatMul: { x: [2, 3, inputs], constants: { w: matrix }, nodes: [product("MatMul", ["x", "w"])] },
  "MatMul of a vector": {
    x: [inputs],
    constants: { w: matrix },
    nodes: [product("MatMul", ["x", "w"])],
  },
  "a constant on the left": {
    x: [2, inputs, 5],
    constants: { w: drawn([outputs, inputs]) },
    nodes: [product("MatMul", ["w", "x"])],
    change: (g, x, a, b) => g.matmul(b, g.matmul(a, x)),
  },
  Gemm: {
    x: [inputs, 3],
    constants: { w: drawn([outputs, inputs]), c: drawn([outputs]) },
    nodes: [product("Gemm", ["x", "w", "c"], { transA: 1, transB: 1, alpha: { float: 0.5 } })],
    change: (g, x, a, b) => g.mul(linear(g, g.transpose(x), a, b), 0.5),
  },
  FusedMatMul: {
    constants: { w: drawn([outputs, inputs]) },
    nodes: [product("com.microsoft.FusedMatMul", ["x", "w"], { transB: 1 })],
  },
  "weights behind Identity, Cast and Transpose": {
    constants: { w: drawn([outputs, inputs], "int8", 3) },
    nodes: [
      node("Identity", ["w"], "same"),
      node("Cast", ["same"], "floats", { to: 1 }),
      node("Transpose", ["floats"], "t"),
      product("MatMul", ["x", "t"]),
    ],
  },
  DequantizeLinear: {
    constants: integers,
    nodes: [node("DequantizeLinear", ["w", "s"], "floats"), product("MatMul", ["x", "floats"])],
  },
  MatMulNBits: {
    constants: { w: drawn([outputs, 1, 8], "uint8"), s: drawn([outputs], "float32", 0.1) },
    nodes: [
      product("com.microsoft.MatMulNBits", ["x", "w", "s"], {
        K: inputs,
        N: outputs,
        block_size: 16,
      }),
    ],
  },
  MatMulInteger: {
    constants: { ...integers, c: drawn([outputs]) },
    nodes: [
      quantizer,
      product("MatMulInteger", ["q", "w", "qz"], {}, "sums"),
      toFloats,
      node("Mul", ["qs", "s"], "both"),
      node("Mul", ["floats", "both"], "scaled"),
      node("Add", ["c", "scaled"], "y"),
    ],
  },
  "MatMulInteger with one scale after the other": {
    constants: integers,
    nodes: [
      quantizer,
      product("MatMulInteger", ["q", "w", "qz"], {}, "sums"),
      toFloats,
      node("Mul", ["qs", "floats"], "half"),
      node("Mul", ["half", "s"], "y"),
    ],
  },
  DynamicQuantizeMatMul: {
    constants: { ...integers, c: drawn([outputs]) },
    nodes: [product("com.microsoft.DynamicQuantizeMatMul", ["x", "w", "s", "", "c"])],
  },
  MatMulIntegerToFloat: {
    constants: integers,
    nodes: [quantizer, product("com.microsoft.MatMulIntegerToFloat", ["q", "w", "qs", "s", "qz"])],
  },
  Conv: {
    ...image,
    constants: { w: drawn([outputs, inputs, 1, 1]), c: drawn([outputs]) },
    nodes: [product("Conv", ["x", "w", "c"], window)],
  },
  ConvInteger: {
    ...image,
    constants: { ...integers, w: drawn([outputs, inputs, 1, 1], "uint8") },
    nodes: [
      quantizer,
      product("ConvInteger", ["q", "w", "qz"], window, "sums"),
      toFloats,
      node("Mul", ["qs", "s"], "both"),
      node("Mul", ["floats", "both"], "y"),
    ],
  },
};

for (const [name, { x: shape = [3, inputs], change = linear, ...graph }] of Object.entries(
  products,
)) {
  test(`an adapter on ${name} starts as no change, and adds B A x alpha / rank`, () => {
    const bytes = writeOnnx({
      inputs: { x: ["float32", shape] },
      outputs: { y: ["float32"] },
      ...graph,
    });
    const feeds = { x: drawn(shape) };
    const fresh = engine.graph(bytes);
    const y = fresh.value("y");
    const ones = change === image.change ? [1, 1] : [];
    const [a, b] = [drawn([rank, inputs, ...ones]), drawn([outputs, rank, ...ones])];
    assert.deepEqual(
      fresh.lora({ rank }).map((factor) => factor.shape),
      [a.shape, b.shape],
    );
    assert.deepEqual(fresh.value("y").shape, y.shape);
    const before = run(engine.loadSync(bytes), feeds).y.data;
    const started = run(fresh.build({ y }), feeds).y.data;
    // Gemm's alpha is otherwise multiplied into the weights.
    if (name === "Gemm") assertClose(started, before, 1e-5, 1e-6);
    else assert.deepEqual(started, before);

    const g = engine.graph(bytes);
    const added = change(g, g.value("x"), g.constant(a), g.constant(b));
    const expected = run(g.build({ y: g.add(g.value("y"), g.mul(added, 2)) }), feeds);
    const adapter = writeSafetensors({ "fc.lora_A.weight": a, "fc.lora_B.weight": b });
    const actual = run(engine.loadSync(bytes, { adapter, adapterAlpha: 2 * rank }), feeds);
    assertClose(actual.y.data, expected.y.data, 1e-5, 1e-5);
  });
}

const zero = (value) => ({ type: "int8", shape: [], data: Int8Array.of(value) });
const perOutput = {
  s: {
    type: "float32",
    shape: [outputs],
    data: Float32Array.of(0.01, 0.02, 0.01, 0.005, 0.015, 0.01),
  },
  z: { type: "int8", shape: [outputs], data: new Int8Array(outputs) },
  c: { type: "int32", shape: [outputs], data: Int32Array.of(900, -4000, 0, 7100, 50, -20000) },
};
const [factorInputs, resultInputs] = [
  ["q", "qs", "qz", "w", "s", "z"],
  ["rs", "rz"],
];
const staticProducts = {
  QLinearMatMul: {
    w: [inputs, outputs],
    nodes: [product("QLinearMatMul", [...factorInputs, ...resultInputs], {}, "r")],
  },
  QGemm: {
    w: [outputs, inputs],
    nodes: [
      product(
        "com.microsoft.QGemm",
        [...factorInputs, "c", ...resultInputs],
        { transB: 1, alpha: { float: 0.5 } },
        "r",
      ),
    ],
    change: (g, x, a, b) => g.mul(linear(g, x, a, b), 0.5),
  },
  QLinearConv: {
    ...image,
    w: [outputs, inputs, 1, 1],
    nodes: [product("QLinearConv", [...factorInputs, ...resultInputs, "c"], window, "r")],
  },
};

for (const [name, { x: shape = [8, inputs], w, nodes, change = linear }] of Object.entries(
  staticProducts,
)) {
  test(`an adapter on ${name} is added before its result is clipped, and trains`, () => {
    const step = 0.1;
    const constants = {
      ...perOutput,
      w: drawn(w, "int8"),
      qs: scalar(0.01),
      qz: zero(5),
      rs: scalar(step),
    };
    const fileWith = (resultZero) =>
      writeOnnx({
        inputs: { x: ["float32", shape] },
        outputs: { y: ["float32"] },
        constants: { ...constants, rz: zero(resultZero) },
        nodes: [
          node("QuantizeLinear", ["x", "qs", "qz"], "q"),
          ...nodes,
          node("DequantizeLinear", ["r", "rs", "rz"], "y"),
        ],
      });
    // The lowest zero point clips as a Relu does.
    const [unclipped, bytes] = [fileWith(0), fileWith(-128)];
    const feeds = { x: drawn(shape) };
    const [a, b] = [drawn([rank, inputs, ...w.slice(2)]), drawn([outputs, rank, ...w.slice(2)])];
    const byHand = engine.graph(unclipped);
    const added = change(byHand, byHand.value("x"), byHand.constant(a), byHand.constant(b));
    const sum = byHand.relu(byHand.add(byHand.value("y"), added));
    const adapter = writeSafetensors({ "fc.lora_A.weight": a, "fc.lora_B.weight": b });
    const wanted = run(engine.loadSync(bytes, { adapter, adapterAlpha: rank }), feeds).y;
    assertClose(wanted.data, run(byHand.build({ sum }), feeds).sum.data, 0, 1.2 * step);

    const g = engine.graph(bytes);
    g.lora();
    const y = g.value("y");
    assert.deepEqual(run(g.build({ y }), feeds), run(engine.loadSync(bytes), feeds));
    const trainer = g.trainer({ loss: g.reduceMean(g.mul(y, y)), optimizer });
    const losses = Array.from({ length: 60 }, () => trainer.step(feeds));
    assert.ok(losses.at(-1) < 0.7 * losses[0], `${losses.at(-1)} after ${losses[0]}`);
    assert.deepEqual(run(engine.loadSync(trainer.toOnnx()), feeds), trainer.evaluate(feeds, { y }));
  });
}

for (const type of ["float32", "float16"]) {
  for (const weights of ["plain", "MatMulNBits", "DequantizeLinear"]) {
    test(`a ${type} decoder with ${weights} weights gets PEFT's names, and keeps its logits`, () => {
      const { bytes, feeds } = tinyLlama({ type, weights, layers: 1 });
      const g = engine.graph(bytes);
      const logits = g.value("logits");
      g.lora();
      const attention = ["k", "o", "q", "v"].map((part) => `self_attn.${part}_proj`);
      const layer = ["mlp.down_proj", "mlp.gate_proj", "mlp.up_proj", ...attention];
      assert.deepEqual(modulesOf(g).sort(), [
        "lm_head",
        ...layer.map((name) => `model.layers.0.${name}`),
      ]);
      const given = feeds([1, 2, 3]);
      assert.deepEqual(
        run(g.build({ logits }), given).logits,
        run(engine.loadSync(bytes), given).logits,
      );
    });
  }
}

/** A chain of products, each given as the names of its node, its weights, any bias and any scope. */
function chain(...layers) {
  const constants = {};
  const nodes = layers.flatMap(([name, weights, bias, scope], i) => {
    constants[weights] ??= drawn([2, 2]);
    const metadata = scope && { namespace: "", "pkg.torch.onnx.name_scopes": scope };
    if (!bias) return { ...node("MatMul", [`x${i}`, weights], `x${i + 1}`, {}, name), metadata };
    constants[bias] = drawn([2]);
    return [
      node("MatMul", [`x${i}`, weights], `p${i}`, {}, name),
      node("Add", [`p${i}`, bias], `x${i + 1}`),
    ];
  });
  const last = { [`x${layers.length}`]: ["float32"] };
  return writeOnnx({ inputs: { x0: ["float32", ["n", 2]] }, outputs: last, nodes, constants });
}

function adapted(bytes, options) {
  const g = engine.graph(bytes);
  g.lora(options);
  return modulesOf(g);
}

test("a module has PyTorch's path where the file keeps it, and else a name of its own", () => {
  const cases = [
    ["/encoder/layer.0/self/query/MatMul_quant", "onnx::MatMul_1", "encoder.layer.0.self.query"],
    ["/layer1/layer1.0/conv1/Conv", "onnx::Conv_2", "layer1.0.conv1"],
    ["/a/a.1/conv/conv.0/conv.0.0/Conv", "w2", "a.1.conv.0.0"],
    ["node_addmm", "h.0.attn.c_attn.weight_quantized", "h.0.attn.c_attn"],
    ["n4", "model.layers.0.attn.q_proj.MatMul.weight_Q4", "model.layers.0.self_attn.q_proj"],
    [
      "/layers.1/attn/q/MatMul_Quant",
      "layers_1_attn_q_MatMul_weight_quant",
      "layers.1.self_attn.q",
    ],
    ["/layers.2/attn/Wqkv/MatMul", "onnx::MatMul_3", "layers.2.attn.Wqkv"],
    ["node_linear", "val_21", "mlp.up", "", "['', 'mlp', 'mlp.up', 'linear']"],
    ["node_linear_1", "val_22", "val_22", "", "['', 'linear_1']"],
    ["node_MatMul_1", "val_30_Q8", "val_30", "k_proj.bias"],
    ["node_MatMul_2", "val_31_DQ_Q4", "val_31", "k_proj.bias"],
    ["/proj_out/MatMul", "embed_tokens.weight", "proj_out"],
    ["node_MatMul_68", "val_69", "q_lin", "q_lin.bias"],
    ["MatMul_8_Q4", "constant_6_Q4", "constant_6"],
    ["/block/MatMul", "w8", "block"],
    ["/block/MatMul_1", "w9", "block_1"],
  ];
  const bytes = chain(...cases.map(([name, weights, , ...rest]) => [name, weights, ...rest]));
  assert.deepEqual(
    adapted(bytes),
    cases.map((each) => each[2]),
  );
  const wrapped = chain(["/model/model/layers.0/q/MatMul", "a"], ["/model/lm_head/MatMul", "b"]);
  assert.deepEqual(adapted(wrapped), ["model.layers.0.q", "lm_head"]);
  const calledTwice = chain(["/q/MatMul", "a"], ["/q_1/MatMul", "a"], ["/q2/MatMul", "a"]);
  assert.deepEqual(adapted(calledTwice), ["q", "q2"]);
});

test("a label names its module, also in a file that the graph was written to", () => {
  const g = engine.graph();
  const y = g.matmul(g.input("x", { shape: [1, inputs] }), g.constant(matrix), { label: "fc" });
  const written = engine.graph(g.toOnnx({ y })).toOnnx();
  assert.deepEqual(adapted(written), ["fc"]);
});

test("a convolution gets an adapter in each layout of its filter", () => {
  const shapes = { oihw: [6, 4, 1, 1], hwio: [1, 1, 4, 6], ohwi: [6, 1, 1, 4], ihwo: [4, 1, 1, 6] };
  for (const [filterLayout, shape] of Object.entries(shapes)) {
    const g = engine.graph();
    const pixels = g.input("pixels", { shape: [1, 5, 5, 4] });
    g.conv2d(pixels, g.constant(drawn(shape)), { filterLayout, inputLayout: "nhwc" });
    assert.deepEqual(
      g.lora({ rank }).map((factor) => factor.shape),
      [
        [rank, 4, 1, 1],
        [6, rank, 1, 1],
      ],
    );
  }
});

test("an adapter of a model with fewer layers is refused, and one for only some layers is not", () => {
  const layers = [0, 1, 2].map((i) => [`/layers.${i}/fc/MatMul`, `w${i}`]);
  const g = engine.graph(chain(...layers.slice(0, 2)));
  g.lora({ targets: "layers.0.fc" });
  const adapter = g.trainer({ loss: g.reduceSum(g.value("x2")), optimizer }).saveAdapter();
  const withHead = chain(...layers.slice(0, 2), ["/head/MatMul", "h"]);
  assert.deepEqual(adapted(withHead, { adapter }), ["layers.0.fc"]);
  assert.throws(
    () => engine.loadSync(chain(...layers), { adapter }),
    error("badCheckpoint", /another model: that had 2 .* this one has 3/),
  );
});

test("with an adapter, inputs that have defaults can still be fed, and such weights are adapted", () => {
  const bytes = writeOnnx({
    inputs: { x: ["float32", [1, inputs]], w: ["float32", matrix.shape], gain: ["float32", []] },
    outputs: { y: ["float32"] },
    constants: { w: matrix, gain: scalar(1) },
    nodes: [node("MatMul", ["x", "w"], "p"), node("Mul", ["p", "gain"], "y")],
  });
  const x = drawn([1, inputs]);
  const g = engine.graph(bytes);
  g.lora();
  const trainer = g.trainer({ loss: g.reduceSum(g.value("y")), optimizer });
  trainer.step({ x });
  const expected = trainer.evaluate({ x }, { y: g.mul(g.value("y"), 3) }).y.data;
  const tuned = engine.loadSync(bytes, { adapter: trainer.saveAdapter() });
  assertClose(run(tuned, { x, gain: 3 }).y.data, expected, 1e-5, 1e-6);
});

test("targets match modules, nodes and weights, and one that matches nothing changes nothing", () => {
  const layers = Array.from({ length: 30 }, (_, i) =>
    ["q_proj", "qq_proj"].map((name) => [`/layers.${i}/${name}/MatMul`, `${name}_${i}`]),
  );
  const bytes = chain(...layers.flat());
  assert.equal(adapted(bytes, { targets: "q_proj" }).length, 30);
  assert.equal(adapted(bytes, { targets: /q_proj$/g }).length, 60);
  assert.deepEqual(
    adapted(bytes, {
      targets: ["qq_proj_7", "/layers.2/q_proj/MatMul", /^layers\.2\./, "3.q_proj"],
    }),
    ["layers.2.q_proj", "layers.2.qq_proj", "layers.3.q_proj", "layers.7.qq_proj"],
  );
  const g = engine.graph(bytes);
  const before = g.parameters;
  const message = /"proj" matches none .* "layers.0.q_proj", "layers.0.qq_proj" and 58 more like/;
  assert.throws(() => g.lora({ targets: ["q_proj", "proj"] }), error("badInput", message));
  assert.deepEqual(g.parameters, before);
  assert.equal(g.lora().length, 120);
});

test("options that make no sense are refused, as are a second call and one after gradients", () => {
  const bytes = chain(["/fc/MatMul", "w"]);
  const g = engine.graph(bytes);
  const wrong = {
    rank: [0, 1.5, -1, "8", 2 ** 32],
    alpha: [0, -1, Number.NaN, Infinity, "8"],
    targets: [[], [1], {}],
    seed: [-1],
    ranks: [8],
  };
  for (const [name, values] of Object.entries(wrong)) {
    for (const value of values)
      assert.throws(() => g.lora({ [name]: value }), error("badAttribute", new RegExp(name)));
  }
  g.lora();
  assert.throws(() => g.lora(), error("badInput", /has adapters already/));
  const exported = engine.graph(g.toOnnx({ y: g.value("x1") }));
  assert.throws(() => exported.lora(), error("badInput", /has adapters already/));
  assert.throws(() => engine.graph().lora(), error("badInput", /no product/));
  const late = engine.graph(bytes);
  late.gradients(late.value("x1"), [late.value("x0")]);
  assert.throws(() => late.lora(), error("badInput", /before gradients/));
});

test("tables, wide windows, groups and products of two activations get no adapter", () => {
  const g = engine.graph();
  const positions = g.cast(g.input("positions", { type: "int64", shape: ["n", 1] }), "float32");
  g.matmul(positions, g.constant(drawn([1, 4])));
  g.matmul(g.constant(drawn([4, 1])), g.transpose(positions));
  const pixels = g.input("pixels", { shape: [1, 4, 5, 5] });
  g.conv2d(pixels, g.constant(drawn([4, 4, 3, 3])));
  g.conv2d(pixels, g.constant(drawn([4, 2, 1, 1])), { groups: 2 });
  g.matmul(pixels, pixels);
  g.matmul(g.input("x", { shape: ["n", 1] }), g.constant(drawn([1, 4])), { label: "first" });
  g.matmul(pixels, g.constant(drawn([5, 4])));
  g.conv2d(pixels, g.constant(drawn([4, 4, 1, 1])));
  g.lora();
  assert.deepEqual(modulesOf(g), ["first", "product", "product_1"]);
});

test("the branches of an If share their adapter, and a trainer names the If", () => {
  const branch = (output, weights) => ({
    outputs: { [output]: ["float32"] },
    nodes: [product("MatMul", ["x", weights], {}, output)],
  });
  const bytes = writeOnnx({
    inputs: { x: ["float32", [1, inputs]], first: ["bool", []] },
    outputs: { y: ["float32"] },
    constants: { w0: matrix, w1: matrix },
    nodes: [
      node("If", ["first"], "y", {
        then_branch: branch("a", "w0"),
        else_branch: branch("b", "w1"),
      }),
    ],
  });
  const factors = {
    "fc.lora_A.weight": drawn([rank, inputs]),
    "fc.lora_B.weight": drawn([outputs, rank]),
  };
  const options = { adapter: writeSafetensors(factors), adapterAlpha: 1 };
  const plain = { ...products.MatMul, inputs: { x: ["float32"] }, outputs: { y: ["float32"] } };
  const x = drawn([1, inputs]);
  const expected = run(engine.loadSync(writeOnnx(plain), options), { x }).y.data;
  for (const first of [0, 1])
    assertClose(run(engine.loadSync(bytes, options), { x, first }).y.data, expected, 1e-5, 1e-6);
  const g = engine.graph(bytes);
  assert.equal(g.lora().length, 2);
  const loss = g.reduceSum(g.value("y"));
  assert.throws(() => g.trainer({ loss, optimizer }), error("unsupported", /If node/));
});

test("A is uniform within 1 / sqrt(inputs), and depends on the seed", () => {
  const startOf = (seed) => {
    const g = engine.graph();
    g.matmul(g.input("x", { shape: [1, 400] }), g.constant(drawn([400, 2])));
    return run(g.build({ a: g.lora({ seed })[0] }), {}).a.data;
  };
  const a = startOf(undefined);
  assert.ok(a.every((value) => Math.abs(value) <= 0.05));
  assertClose([a.reduce((sum, value) => sum + value ** 2, 0) / a.length], [0.05 ** 2 / 3], 0.06);
  assert.deepEqual(startOf(0), a);
  assert.notDeepEqual(startOf(1), a);
});

test("a trainer leaves the base frozen, and passes over adapters that the loss does not need", () => {
  const bytes = chain(["/body/MatMul", "w", "c"], ["/pooler/MatMul", "v"]);
  const g = engine.graph(bytes);
  const loss = g.meanSquaredError(g.value("x1"), g.input("targets", { shape: ["n", 2] }));
  const early = g.trainer({ loss, optimizer });
  const parameters = g.lora({ rank: 2 });
  assert.throws(() => early.saveAdapter(), error("badInput", /no adapter/));
  const body = ["A", "B"].map((factor) => `base_model.model.body.lora_${factor}.weight`);
  const shift = g.parameter("shift", [0]);
  assert.deepEqual(g.trainer({ loss: g.add(loss, shift), optimizer }).parameters, [
    ...body,
    "shift",
  ]);
  const trainer = g.trainer({ loss, optimizer, parameters: [...parameters, "c"] });
  assert.deepEqual(trainer.parameters, [...body, "c"]);
  const feeds = { x0: drawn([2, 2]), targets: drawn([2, 2]) };
  const losses = Array.from({ length: 150 }, () => trainer.step(feeds));
  assert.ok(losses.at(-1) < losses[0] / 20, `${losses.at(-1)} after ${losses[0]}`);
  const { tensors } = readSafetensors(trainer.saveAdapter());
  assert.deepEqual(Object.keys(tensors), g.parameters.slice(0, 4));
  assert.deepEqual(tensors[body[1]].data, trainer.weights()[body[1]].data);
});

test("in a step, an adapter is added within its product, and has the gradients of its formula", () => {
  const [x, a, b] = [drawn([2, 3, inputs]), drawn([rank, inputs]), drawn([outputs, rank])];
  const stepped = (make) => {
    const g = engine.graph();
    const input = g.input("x", { shape: ["batch", "n", inputs] });
    const y = make(g, input, g.matmul(input, g.constant(matrix), { label: "fc" }));
    const loss = g.reduceMean(g.tanh(y));
    const trainer = g.trainer({ loss, optimizer: { kind: "sgd", learningRate: 1 } });
    trainer.step({ x });
    return trainer;
  };
  const trainer = stepped((g, _, y) => {
    const adapter = writeSafetensors({ "fc.lora_A.weight": a, "fc.lora_B.weight": b });
    g.lora({ adapter, alpha: rank / 2 });
    return y;
  });
  const byHand = stepped((g, input, y) =>
    g.add(y, g.mul(linear(g, input, g.parameter("a", a), g.parameter("b", b)), 0.5)),
  );
  for (const [i, { data }] of Object.values(byHand.weights()).entries())
    assertClose(Object.values(trainer.weights())[i].data, data, 1e-5, 1e-6);
  assert.ok(trainer.profile({ x }).steps.every(({ kernel }) => kernel !== "Add"));
});

test("a float16 graph gets float32 adapters, which train", () => {
  const g = engine.graph();
  const half = (value) => g.op("Cast", [value], { to: typeNumber("float16") });
  const y = g.matmul(half(g.input("x", { shape: ["n", inputs] })), half(g.constant(matrix)));
  const parameters = g.lora();
  assert.deepEqual([y.type, parameters[0].type], ["float16", "float32"]);
  const floats = g.cast(y, "float32");
  const trainer = g.trainer({ loss: g.reduceMean(g.mul(floats, floats)), optimizer, parameters });
  const feeds = { x: drawn([2, inputs]) };
  const losses = Array.from({ length: 50 }, () => trainer.step(feeds));
  assert.ok(losses.at(-1) < losses[0] / 20, `${losses.at(-1)} after ${losses[0]}`);
});
