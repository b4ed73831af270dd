// The installed command. NumPy itself writes its inputs, and reads its outputs.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { onnxPython } from "../../scripts/lib/models.mjs";
import { capture, which } from "../../scripts/lib/process.mjs";
import { serve } from "../../scripts/lib/server.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";
import { createProject } from "./project.mjs";

const cwd = await createProject();
const program = join(cwd, "node_modules", ".bin", "fourlane");

/** @param {string[]} args */
async function fourlane(...args) {
  const child = spawn(program, args, { cwd });
  const [out, err, [status]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, "close"),
  ]);
  return { status, out, err };
}

/** @param {string[]} args */
async function json(...args) {
  const { status, out, err } = await fourlane(...args, "--json");
  assert.equal(status, 0, err);
  return JSON.parse(out);
}

/** @param {string} name @param {string | Uint8Array} contents */
const write = (name, contents) => writeFileSync(join(cwd, name), contents);

/** @param {string} code */
const numpy = async (code) =>
  capture([await onnxPython(), "-c", `import numpy as np\n${code}`], { cwd });

/** Writes a model whose output is its input. @param {string} type */
function identity(type) {
  const nodes = [{ op: "Identity", inputs: ["x"], outputs: ["y"] }];
  write(`${type}.onnx`, writeOnnx({ inputs: { x: [type] }, outputs: { y: [type] }, nodes }));
  return `${type}.onnx`;
}

const oddName = "../\x1b[2J\x9b";
write(
  "sum.onnx",
  writeOnnx({
    inputs: { a: ["float32", ["batch", 2]], b: ["float32", [null]] },
    outputs: { sum: ["float32"], [oddName]: ["float32"] },
    nodes: [
      { op: "Sub", inputs: ["a", "b"], outputs: ["sum"] },
      { op: "Softmax", inputs: ["a"], outputs: [oddName] },
    ],
  }),
);

test("inspect describes a real model, from a path or a URL", async (t) => {
  const server = await serve({ folder: join(cwd, "public") });
  t.after(server.close);
  const found = await json("inspect", `${server.url}/model.onnx`);
  assert.deepEqual(found.inputs[2], { name: "sr", type: "int64", shape: [] });
  assert.equal(found.bytes, readFileSync(join(cwd, "public", "model.onnx")).length);
  const { out } = await fourlane("inspect", "public/model.onnx");
  assert.match(
    out,
    /state +float32 \[2, \?, 128\].*"input:1".*\d+ +Conv.*can run it.*the lite engine\.$/ms,
  );

  // `script` gives the command a terminal.
  if (process.platform !== "linux" || !which("script")) return;
  const line = `node_modules/.bin/fourlane inspect ${server.url}/model.onnx`;
  assert.match(
    await capture(["script", "-qec", line, "/dev/null"], { cwd }),
    /\[#{30}\] 2.33 MB of 2.33 MB/,
  );
});

test("inspect says why a model needs the full engine", async () => {
  const nodes = [{ op: "Det", inputs: ["x"], outputs: ["y"] }];
  const bytes = writeOnnx({ inputs: { x: ["float32"] }, outputs: { y: ["float32"] }, nodes });
  writeFileSync(join(cwd, "rare.onnx"), bytes);
  const { out } = await fourlane("inspect", "rare.onnx");
  assert.match(out, /the full engine, which it needs for "Det"/);
  const { engine, needsFull } = await json("inspect", "rare.onnx");
  assert.deepEqual([engine, needsFull], ["full", ["Det"]]);
});

test("run reads arrays in each order, byte order, type and version", async () => {
  await numpy(`
a = np.arange(24).reshape(2, 3, 4)
np.save("0", a.astype("<f4"))
np.save("1", np.asfortranarray(a.astype(">f8")))
np.save("2", np.asfortranarray(a.astype("u1")))
np.save("3", a.astype(">f2"))
np.save("4", a.astype(">i8"))
np.save("5", a.astype("u2"))
np.lib.format.write_array(open("6.npy", "wb"), a.astype(">i4"), version=(3, 0))`);
  const data = Array.from({ length: 24 }, (_, i) => i);
  for (const type of ["float32", "float16"]) {
    for (let i = 0; i < 7; i++)
      assert.deepEqual(await json("run", identity(type), `${i}.npy`), {
        y: { type, shape: [2, 3, 4], data },
      });
  }
});

test("run writes what NumPy reads, and what it reads itself", async () => {
  const values = {
    float32: "[[0.1,NaN],[-Infinity,1e-40]]",
    float16: "[0.5,-2]",
    bool: "true",
    int64: "[9007199254740993]",
    uint8: "[]",
  };
  for (const [type, value] of Object.entries(values)) {
    await json("run", identity(type), `x=${value}`, "-o", `${type}.npy`);
    await json("run", identity(type), `${type}.npy`, "-o", "out.json");
    write("in.json", readFileSync(join(cwd, "out.json"), "utf8").replace('"y"', '"x"'));
    await json("run", identity(type), "in.json", "-o", "again.npy");
    assert.deepEqual(readFileSync(join(cwd, "again.npy")), readFileSync(join(cwd, `${type}.npy`)));
  }
  await numpy(`
for kind, value in dict(float32=[[0.1, np.nan], [-np.inf, 1e-40]], float16=[0.5, -2], bool=True, int64=[2**53 + 1], uint8=[]).items():
    np.testing.assert_array_equal(np.load(kind + ".npy"), np.array(value, kind), strict=True)`);
});

test("an integer with a point or an exponent arrives exactly, or is refused", async () => {
  const read = async (/** @type {string} */ type, /** @type {string} */ value) => {
    const { out, err } = await fourlane("run", identity(type), `x=${value}`, "--json");
    return /"data":\[(.*)\]/.exec(out)?.[1] ?? out + err;
  };
  assert.equal(
    await read(
      "int64",
      "[9007199254740993.0,-9.007199254740993e15,90071992547409930E-1,1.5e1,0.0]",
    ),
    "9007199254740993,-9007199254740993,9007199254740993,15,0",
  );
  assert.equal(await read("uint64", "1.8446744073709551615e+19"), "18446744073709551615");
  for (const [type, value] of [
    ["int64", "4503599627370497.5"],
    ["int64", '{"data":[[1],[1e-400]]}'],
    ["int64", "-9223372036854775809.0"],
    ["int32", "1.00000000000000000001"],
  ])
    assert.match(await read(type, value), /badType.*cannot hold/);
  assert.equal(
    await read("float64", "[4503599627370497.5,9007199254740993.0,1e-400,1e30]"),
    "4503599627370498,9007199254740992,0,1e+30",
  );

  const x = { type: /** @type {const} */ ("int64"), shape: [], data: BigInt64Array.of(0n) };
  const nodes = [{ op: "Neg", inputs: ["x"], outputs: ["y"] }];
  const graph = { nodes, constants: { x } };
  write(
    "default.onnx",
    writeOnnx({ inputs: { x: ["int64"] }, outputs: { y: ["int64"] }, ...graph }),
  );
  const { err } = await fourlane("run", "default.onnx", '{"x":4503599627370497.5}');
  assert.match(err, /int64, which cannot hold "4503599627370497.5"/);
});

test("run reads JSON as editors save it, and finds each value's input", async () => {
  const both = '{\r\n "b": [1, 2],\r\n "a": { "dims": [1, 2], "data": [5, 9] } }\r\n';
  write("utf8.json", `\ufeff${both}`);
  write("utf16.json", Buffer.from(`\ufeff${both}`, "utf16le"));
  write("b.json", "[1, 2]");
  write("first=1.json", "[[5, 9]]");
  for (const inputs of [
    ["utf8.json"],
    ["utf16.json"],
    ["b.json", "first=1.json"],
    ["-i", "b=b.json", "a=[[5,9]]"],
  ])
    assert.deepEqual((await json("run", "sum.onnx", ...inputs)).sum.data, [4, 7]);
});

test("a file finds its input by a name as run writes it, or one with a default", async () => {
  const three = { type: /** @type {const} */ ("float32"), shape: [1], data: Float32Array.of(3) };
  const model = writeOnnx({
    inputs: { "a:0": ["float32"], "b:0": ["float32"], c: ["float32"] },
    outputs: { y: ["float32"] },
    constants: { c: three },
    nodes: [{ op: "Concat", inputs: ["a:0", "b:0", "c"], outputs: ["y"], attributes: { axis: 0 } }],
  });
  write("three.onnx", model);
  for (const [name, value] of Object.entries({ a_0: "1E3", b_0: "-0.0", c: "5" }))
    write(`${name}.json`, `[${value}]`);
  const { y } = await json("run", "three.onnx", "c.json", "b_0.json", "a_0.json");
  assert.deepEqual(y.data, [1000, -0, 5]);
});

test("strings come from JSON and from NumPy, and go back to both", async () => {
  const model = identity("string");
  const texts = ["NaN", "12345678901234567890", "猫🐈", "", "\x1b[2J"];
  assert.deepEqual((await json("run", model, `x=${JSON.stringify(texts)}`)).y.data, texts);
  assert.deepEqual((await json("run", model, 'x="one"')).y.data, ["one"]);
  const { out } = await fourlane("run", model, `x=${JSON.stringify(texts)}`);
  assert.ok(out.includes('"猫🐈" "" "\\u001b[2J"'), out);
  assert.equal((await fourlane("run", model, "x=[NaN]")).status, 6);

  await numpy(`np.save("texts", np.asfortranarray(np.array([["a", "猫🐈"], ["", "abc"]], ">U3")))`);
  await json("run", model, "texts.npy", "-o", "back.npy");
  assert.equal(
    (await numpy('print((np.load("back.npy") == np.load("texts.npy")).all())')).trim(),
    "True",
  );
});

test("narrow types are read and written as their numbers", async () => {
  for (const [type, numbers] of Object.entries({
    float8e4m3fn: [448, -(2 ** -9), "NaN"],
    float8e5m2: ["-Infinity", 57344, "NaN"],
    float8e4m3fnuz: [-240, 0, "NaN"],
    float8e8m0: [0.25, 1, "NaN"],
    float4e2m1: [-6, 0.5],
    int4: [-8, 7],
  })) {
    await json("run", identity(type), `x=${JSON.stringify(numbers)}`, "-o", "narrow.npy");
    assert.deepEqual((await json("run", identity("float64"), "narrow.npy")).y.data, numbers, type);
  }
});

test("sequences, maps and optionals are lists, objects and null", async () => {
  /** @type {Record<string, import("../support/onnx_writer.mjs").Declaration>} */
  const kinds = {
    list: ["float32", [null], "sequence"],
    map: ["float32", undefined, { keys: "int64" }],
    maybe: ["int64", [], "optional"],
  };
  const names = Object.keys(kinds);
  write(
    "kinds.onnx",
    writeOnnx({
      inputs: kinds,
      outputs: Object.fromEntries(names.map((name) => [`${name}2`, kinds[name]])),
      nodes: names.map((name) => ({ op: "Identity", inputs: [name], outputs: [`${name}2`] })),
      metadata: { names: "{0: 'cat'}" },
    }),
  );
  const given = ["run", "kinds.onnx", "list=[[1,2],[NaN]]", 'map={"3":0.1}', "maybe=null"];
  const list2 = [
    { type: "float32", shape: [2], data: [1, 2] },
    { type: "float32", shape: [1], data: ["NaN"] },
  ];
  assert.deepEqual(await json(...given), { list2, map2: { 3: 0.1 }, maybe2: null });
  assert.match((await fourlane(...given)).out, /\[1 2, NaN\]\n.*\{3: 0.1\}\n.*none/);
  await json(...given, "-o", "kinds");
  const again = await json("run", "kinds.onnx", "list=kinds/list2.json", "map=kinds/map2.json");
  assert.deepEqual(again, { list2, map2: { 3: 0.1 }, maybe2: null });
  assert.ok((await json("bench", "kinds.onnx", "--runs", "1")).runs > 0);
  const { out } = await fourlane("inspect", "kinds.onnx");
  assert.match(out, /sequence of float32 \[\?\].*map from int64 to float32.*names +\{0: 'cat'\}/s);
});

test("a name from a model reaches neither the terminal nor another folder", async () => {
  for (const command of ["inspect", "run", "profile"]) {
    for (const form of [[], ["--json"]]) {
      const { out, err } = await fourlane(command, "sum.onnx", ...form);
      assert.match(out, /\[2J/);
      assert.doesNotMatch((out + err).replaceAll("\n", ""), /\p{Cc}/u);
    }
  }
  await json("run", "sum.onnx", "-o", "results");
  assert.deepEqual(readdirSync(join(cwd, "results")).sort(), ["_.___2J_.npy", "sum.npy"]);
});

test("bench and profile make up what is not given", async () => {
  const silero = ["public/model.onnx", "sr=16000", "--dim", "input:1=576", "--runs", "5"];
  const { runs, threads, milliseconds, heapBytes } = await json(
    "bench",
    ...silero,
    "--threads",
    "2",
  );
  assert.deepEqual([runs, threads], [5, 2]);
  assert.ok(
    milliseconds.fastest > 0 && milliseconds.fastest <= milliseconds.median && heapBytes > 2e6,
  );
  const { out, err } = await fourlane("profile", ...silero, "--trace", "trace.json");
  assert.match(out, /By kernel.*%.*Conv.*Slowest steps/s);
  assert.match(err, /Made up input "input": float32 \[1, 576\]/);
  const { traceEvents } = JSON.parse(readFileSync(join(cwd, "trace.json"), "utf8"));
  assert.equal(traceEvents[1].ts, traceEvents[0].dur);
  assert.deepEqual((await json("run", "sum.onnx", "--dim", "batch=3")).sum.shape, [3, 2]);
});

test("each failure has its cause and its exit code", async () => {
  await numpy(`
np.save("words", np.array(["a"])); np.save("objects", np.array([{}])); np.savez("zipped", x=[1])
np.save("whole", np.ones(9)); open("short.npy", "wb").write(open("whole.npy", "rb").read()[:-1])`);
  write("page.onnx", "<html>");
  write("broken.json", "[1,\n2,,]");
  const nodes = [{ op: "Odd", inputs: [], outputs: ["y"] }];
  write("odd.onnx", writeOnnx({ outputs: { y: ["float32"] }, nodes }));
  const plain = identity("uint8");
  /** @type {[string[], number, RegExp][]} */
  const failures = [
    [["--help"], 0, /usage: fourlane inspect/],
    [["--version"], 0, /^\d+\.\d+/],
    [[], 2, /command is missing/],
    [["run", plain, "--what"], 2, /--what/],
    [["run", plain, "--trace", "t"], 2, /run does not take --trace/],
    [["run", "sum.onnx", "--dim", "size=1"], 2, /"size".*"batch", "b:0"/],
    [["run", "sum.onnx", "-o", "one.npy"], 2, /folder/],
    [["run", plain, "--device", "cuda"], 2, /cpu, webgpu, auto, but is "cuda"/],
    [["profile", plain, "--device", "webgpu"], 2, /profile does not take --device/],
    [["run", plain, "--device", "webgpu"], 8, /noDevice.*npm install webgpu/],
    [["run", plain, "--device", "auto"], 0, /Took the CPU.*npm install webgpu.*Ran on cpu/s],
    [["run", "absent.onnx"], 3, /absent.onnx/],
    [["run", plain, "absent.npy"], 3, /absent.npy/],
    [["run", plain, "-o", "page.onnx/y.npy"], 3, /could not write/],
    [["inspect", "page.onnx", "--json"], 4, /"error":\{"code":"badModel".*HTML/],
    [["inspect", "odd.onnx"], 5, /1 +Odd +unsupported/],
    [["run", "sum.onnx", "b=[1]"], 6, /"a" is missing/],
    [["run", plain, "x=300"], 6, /cannot hold 300/],
    [["run", plain, "x=1", "x=2"], 6, /twice/],
    [["run", plain, "words.npy"], 6, /uint8, which cannot hold "a"/],
    [["run", plain, "objects.npy"], 6, /"\|O".*astype/],
    [["run", plain, "zipped.npz"], 6, /\.npz\. Unpack/],
    [["run", plain, "short.npy"], 6, /cut short/],
    [["run", plain, "broken.json"], 6, /broken.json.*JSON/],
    [["bench", "sum.onnx", "--dim", "batch=4000000000"], 7, /too large/],
  ];
  for (const [args, expected, cause] of failures) {
    const { status, out, err } = await fourlane(...args);
    assert.match(out + err, cause);
    assert.equal(status, expected, args.join(" "));
  }
});
