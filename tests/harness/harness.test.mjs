import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { copyFileSync, cpSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import {
  backendFolder,
  fieldCases,
  fieldFolder,
  isCoreCase,
  notPassing,
} from "../backend/cases.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";

const named = (name) => join(backendFolder, name);
const scratch = mkdtempSync(join(tmpdir(), "fourlane harness "));
after(() => rmSync(scratch, { recursive: true }));

function harness(status, ...args) {
  const result = spawnSync(process.env.FOURLANE_HARNESS, args, { encoding: "utf8" });
  assert.equal(result.status, status, result.stdout + result.stderr);
  return result.stdout + result.stderr;
}

const sets = Number.parseInt(harness(0, "test", named("test_abs")), 10);

test("of ONNX's cases, exactly the listed ones fail, on every instruction set", () => {
  const lines = harness(1, "test", "--atol", "1e-5", backendFolder).trimEnd().split("\n");
  const [, passed, failed] = lines.pop().match(/^(\d+) passed, (\d+) failed$/);
  assert.equal(Number(passed) + Number(failed), 1765 * sets);
  const found = lines
    .map((line) =>
      line.slice(backendFolder.length + 1).match(/^(\w+) on \w+: (unsupported|\S+\[\d+\] is)?/),
    )
    .filter(([, name]) => notPassing.get(name) !== "random")
    .map(([, name, cause = ""]) => `${name} ${cause.endsWith(" is") ? "differs" : cause}`);
  const listed = [...notPassing]
    .filter(([, outcome]) => outcome !== "random")
    .flatMap(([name, outcome]) => Array(sets).fill(`${name} ${outcome}`));
  assert.deepEqual(found.sort(), listed.sort());
});

test("the core operators' cases pass with a tighter bound", () => {
  const cases = readdirSync(backendFolder).filter(isCoreCase).map(named);
  assert.equal(harness(0, "test", ...cases), `${69 * sets} passed, 0 failed\n`);
  assert.equal(harness(0, "test", "--isa", "scalar", ...cases), "69 passed, 0 failed\n");
});

test("the field cases pass on every instruction set", () => {
  assert.equal(harness(0, "test", fieldFolder), `${fieldCases.length * sets} passed, 0 failed\n`);
});

test("a wrong expected value fails, unless data.json allows it", () => {
  const folder = join(scratch, "cases", "wrong");
  cpSync(named("test_softmax_axis_0"), folder, { recursive: true });
  const output = join("test_data_set_0", "output_0.pb");
  copyFileSync(join(named("test_softmax_axis_1"), output), join(folder, output));
  const args = ["test", "--isa", "scalar", join(scratch, "cases")];
  assert.match(
    harness(1, ...args),
    /wrong on scalar: y\[0\] is 0\.\d+, not 0\.\d+\n0 passed, 1 failed/,
  );
  writeFileSync(join(folder, "data.json"), '{"atol": 1}');
  harness(0, ...args);
  harness(1, ...args, "--atol", "0");
});

test("run shows the outputs for given inputs", () => {
  const folder = named("test_softmax_example");
  const printed = harness(
    0,
    "run",
    join(folder, "model.onnx"),
    join(folder, "test_data_set_0", "input_0.pb"),
  );
  assert.match(
    printed,
    /scalar: [\d.e-]+ ms.*\n {2}y: float32\[1, 3\] 0\.0900\d* 0\.2447\d* 0\.6652/,
  );
});

test("run makes inputs of the sizes asked for, and shows names as text", () => {
  const model = join(scratch, "free.onnx");
  const y = "y\u001b[2J";
  const nodes = [{ op: "Shape", inputs: ["x"], outputs: [y] }];
  writeFileSync(
    model,
    writeOnnx({ inputs: { x: ["float32", ["n", 2]] }, outputs: { [y]: ["int64"] }, nodes }),
  );
  assert.match(harness(0, "run", model, "--dim", "n=5"), /y\\x1b\[2J: int64\[2\] 5 2\n/);
  assert.match(harness(1, "run", model, "--dim", "m=5"), /m=5 does not set a free size/);
  assert.match(harness(1, "run", model, "--dim", "n=five"), /no valid size/);
});

test("a file that is no model is named for what it is", () => {
  writeFileSync(join(scratch, "page.onnx"), "<!doctype html>");
  assert.match(harness(1, "run", join(scratch, "page.onnx")), /badModel: .*HTML page/);
});

test("time runs every kernel on each instruction set", () => {
  const printed = harness(0, "time", "--seconds", "0.001");
  for (const kernel of ["softmax", "quantized_softmax", "cross_entropy", "gemm", "conv3x3"]) {
    assert.match(printed, new RegExp(`^${kernel}/\\w+/scalar\\S* +[\\d.]+ us`, "m"));
  }
  harness(1, "time", "no such kernel");
});
