import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { init } from "fourlane";
import { noise } from "../models/inputs.mjs";
import { error } from "../support/engine.mjs";

const simd = process.env.FOURLANE_SIMD;
const dist = new URL("../../dist/", import.meta.url);

function network(engine) {
  const g = engine.graph();
  const x = g.input("x", { type: "float32", shape: ["n", 16, 40, 40] });
  const image = g.relu(g.conv2d(x, g.constant(noise(32, 16, 3, 3))));
  const rows = g.op("Flatten", [image], { axis: 3 });
  return g.build({ y: g.softmax(g.matmul(rows, g.constant(noise(38, 50)))) });
}

test("threads give the same bits as one, while the memory grows", async () => {
  const engines = [await init({ simd, threads: 1 }), await init({ simd, threads: 3 })];
  assert.deepEqual(
    engines.map(({ info }) => info.threads),
    [1, 3],
  );
  const models = engines.map(network);
  const before = engines[1].info.heapBytes;
  for (const batch of [1, 9, 40]) {
    const x = noise(batch, 16, 40, 40);
    const [one, many] = models.map((model) => model.run({ x }).y.data);
    assert.ok(many.buffer instanceof ArrayBuffer);
    assert.deepEqual(many, one);
  }
  assert.ok(engines[1].info.heapBytes > before);
  for (const engine of engines) engine.dispose();
});

test("threads give the same gradient as one through weights in blocks", async () => {
  const [K, N] = [200, 999];
  const data = Uint8Array.from({ length: N * 7 * 16 }, (_, i) => i % 251);
  const [scales, x, dy] = [noise(N, 7), noise(9, K), noise(9, N)];
  const gradients = [];
  for (const threads of [1, 3]) {
    const engine = await init({ simd, threads });
    const g = engine.graph();
    const input = g.input("x", { shape: x.shape });
    const weights = [{ type: "uint8", shape: [N, 7, 16], data }, scales].map((w) => g.constant(w));
    const y = g.op("com.microsoft.MatMulNBits", [input, ...weights], { K, N, block_size: 32 });
    const [dx] = g.gradients(y, [input], { dy: g.input("dy", { shape: dy.shape }) });
    gradients.push(g.build({ dx, y }).run({ x, dy }).dx.data);
    engine.dispose();
  }
  assert.ok(gradients[0].every((element) => element !== 0));
  assert.deepEqual(gradients[1], gradients[0]);
});

test("the default follows the machine, and a bad count is refused", async () => {
  const engine = await init({ simd });
  assert.equal(engine.info.threads > 1, availableParallelism() > 1);
  engine.dispose();
  await assert.rejects(init({ threads: 1.5 }), error("initFailed", /threads/));
});

test("idle workers use no CPU", async () => {
  const engine = await init({ simd, threads: 2 });
  network(engine).run({ x: noise(1, 16, 40, 40) });
  // The compiler's own threads go on for a while.
  let share = 1;
  for (let tries = 0; tries < 30 && share > 0.05; tries++) {
    const before = process.cpuUsage();
    await sleep(200);
    share = process.cpuUsage(before).user / 200e3;
  }
  assert.ok(share <= 0.05, `${share} of a core is in use`);
  engine.dispose();
});

test("a caller's own wasm runs on the threads that it was built for", async (t) => {
  const warn = t.mock.method(console, "warn", () => {});
  for (const [file, threads, expected, warnings] of [
    ["fourlane-threads.wasm", 2, 2, 0],
    ["fourlane-threads.wasm", 1, 1, 0],
    ["fourlane.wasm", "auto", 1, 0],
    ["fourlane.wasm", 2, 1, 1],
  ]) {
    const engine = await init({ wasm: readFileSync(new URL(file, dist)), threads });
    assert.deepEqual([engine.info.threads, warn.mock.callCount()], [expected, warnings]);
    assert.deepEqual([...engine.ops.softmax([1, 1]).data], [0.5, 0.5]);
    engine.dispose();
  }
});

const scratch = mkdtempSync(join(tmpdir(), "fourlane threads "));
after(() => rmSync(scratch, { recursive: true }));

const softmax = `const { info, ops } = await init({ threads: 3 });
  const { data } = ops.softmax({ shape: [4000, 50], data: new Float32Array(200000) });
  console.log(info.threads, data[199999].toFixed(2));`;

/** Runs a script that never disposes an engine, on a copy of the package with these files replaced. */
function runScript(body, files = {}) {
  cpSync(dist, scratch, { recursive: true });
  for (const [name, text] of Object.entries({ "package.json": '{ "type": "module" }', ...files })) {
    writeFileSync(join(scratch, name), text);
  }
  const script = `const { init } = await import(${JSON.stringify(pathToFileURL(join(scratch, "index.js")))}); ${body}`;
  const flags = ["--expose-gc", "--input-type=module", "-e", script];
  const { status, stdout, stderr } = spawnSync(process.execPath, flags, {
    encoding: "utf8",
    timeout: 60_000,
  });
  assert.equal(status, 0, stderr);
  return { stdout, warnings: stderr.match(/runs on one thread.*/g) ?? [] };
}

test("a script exits by itself", () => {
  assert.deepEqual(runScript(softmax), { stdout: "3 0.02\n", warnings: [] });
});

test("workers that fail or never answer leave one thread and one warning", () => {
  for (const [files, cause] of [
    [{ "thread.js": 'throw new Error("broken")' }, /broken/],
    [{ "thread.js": "setInterval(() => {}, 1000)" }, /in time/],
    [{ "fourlane-threads.wasm": "lost", "fourlane-relaxed-threads.wasm": "lost" }, /WebAssembly/],
  ]) {
    const { stdout, warnings } = runScript(softmax, files);
    assert.deepEqual([stdout, warnings.length], ["1 0.02\n", 1]);
    assert.match(warnings[0], cause);
  }
});

test("the workers of a dropped engine end once it is collected", () => {
  const body = `let running = 0;
    process.on("worker", (worker) => { running++; worker.on("exit", () => running--); });
    console.log(await init({ threads: 3 }).then(() => running));
    for (let tries = 0; running > 0 && tries < 400; tries++) {
      gc();
      await new Promise((resolve) => setTimeout(resolve, 25));
    }
    console.log(running);`;
  assert.equal(runScript(body).stdout, "2\n0\n");
});
