// No model is known to trap, so these tests replace the functions in a thread's table.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { testedBuild } from "../support/engine.mjs";
import { temporaryFolder } from "../support/files.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";

const dist = new URL("../../dist/", import.meta.url);

/** Large enough to be split between threads. Every element of its result is 1 / 64. */
const softmax = writeOnnx({
  inputs: { x: ["float32", [4000, 64]] },
  outputs: { y: ["float32"] },
  nodes: [{ op: "Softmax", inputs: ["x"], outputs: ["y"] }],
});

/** An expression for the one export of `(module (func (export "f") unreachable))`. */
const trap = `new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(
  "0061736d01000000" + "010401600000" + "03020100" + "07050101660000" + "0a05010300000b", "hex"
))).exports.f`;

const preamble = `
  const options = ${JSON.stringify({ ...testedBuild, threads: 3 })};
  const feeds = { x: new Float32Array(4000 * 64) };
  async function outcomeOf(call) {
    try {
      const { y } = await call();
      return y === undefined || y.data.every((each) => each === 1 / 64) ? "right" : "wrong";
    } catch (error) {
      return error.code ?? error.name;
    }
  }`;

/** Runs `body` on a copy of the package, in a process of its own, since a fault here is a hang. */
function runScript(t, body, threadPrefix = "") {
  const folder = temporaryFolder(t, {
    "package.json": '{ "type": "module" }',
    "model.onnx": softmax,
    "main.js": preamble + body,
  });
  cpSync(dist, folder, { recursive: true });
  const thread = join(folder, "thread.js");
  writeFileSync(thread, threadPrefix + readFileSync(thread, "utf8"));
  const options = { cwd: folder, encoding: "utf8", timeout: 60_000 };
  const { status, stdout, stderr } = spawnSync(process.execPath, ["main.js"], options);
  assert.equal(status, 0, stderr || "it hangs");
  return JSON.parse(stdout);
}

/** Once a worker has its entry, any part that it claims traps. */
const spoilTheTable = `{
  const trap = ${trap};
  const { get } = WebAssembly.Table.prototype;
  WebAssembly.Table.prototype.get = function (index) {
    const entry = get.call(this, index);
    for (let i = 0; i < this.length; i++) this.set(i, trap);
    return entry;
  };
}`;

for (const script of ["index.js", "worker.js"]) {
  test(`with ${script}, a trap in a pool thread is an error, and the model goes on`, (t) => {
    const body = `
      const model = await (await import("./${script}")).load("model.onnx", options);
      const failures = [];
      // A worker may sleep through a run. Each of the two fails one run at most, and then is gone.
      for (let later = 0; later < 200; later += Math.sign(failures.length)) {
        const outcome = await outcomeOf(() => model.run(feeds));
        if (outcome !== "right") failures.push(outcome);
      }
      console.log(JSON.stringify(failures));`;
    assert.match(runScript(t, body, spoilTheTable).join(), /^internal(,internal)?$/);
  });
}

test("a trap on the caller's thread is an error too, and the model goes on", (t) => {
  const body = `
    const trap = ${trap};
    let table;
    WebAssembly.Instance = class extends WebAssembly.Instance {
      constructor(...args) {
        super(...args);
        table = Object.values(this.exports).find((each) => each instanceof WebAssembly.Table);
      }
    };
    const model = await (await import("./index.js")).load("model.onnx", options);
    const { run, outputs } = model.bind();
    const call = () => (outputs.y.data.fill(0), run(), outputs);
    const outcomes = new Set();
    for (let i = 0; i < table.length; i++) {
      const entry = table.get(i);
      table.set(i, trap);
      const outcome = await outcomeOf(call);
      table.set(i, entry);
      if (outcome !== "right") outcomes.add(outcome + ", then " + (await outcomeOf(call)));
    }
    console.log(JSON.stringify([...outcomes]));`;
  assert.deepEqual(runScript(t, body), ["internal, then right"]);
});
