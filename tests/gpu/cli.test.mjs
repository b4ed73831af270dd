// The command on Dawn. Each run must end by itself.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { cp, mkdir, rm, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, test } from "node:test";
import { newFolder } from "../../scripts/lib/packed.mjs";
import { root } from "../../scripts/lib/paths.mjs";
import { bytesOf, endToken, reciter, writeFiles } from "../support/language_models.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";
import { splitModel } from "../support/split_model.mjs";

const cwd = await newFolder();
after(() => rm(cwd, { recursive: true, force: true }));
await writeFile(join(cwd, "split.onnx"), splitModel("\x1b[2J"));
const nodes = [{ op: "Neg", inputs: ["x"], outputs: ["y"] }];
const whole = writeOnnx({ inputs: { x: ["float32"] }, outputs: { y: ["float32"] }, nodes });
await writeFile(join(cwd, "whole.onnx"), whole);

function fourlane(line, { home = root, ...options } = {}) {
  const args = [join(home, "dist", "cli.js"), ...line.split(" ")];
  return spawnSync(process.execPath, args, { cwd, encoding: "utf8", timeout: 120_000, ...options });
}

function succeeding(line, options) {
  const result = fourlane(line, options);
  assert.equal(result.status, 0, result.stderr);
  return result;
}

test("run says where it ran, apart from its results", () => {
  for (const device of ["webgpu", "auto"]) {
    const { stdout, stderr } = succeeding(`run whole.onnx x=[1,-2] --device ${device} --json`);
    assert.deepEqual(JSON.parse(stdout), { y: { type: "float32", shape: [2], data: [-1, 2] } });
    assert.match(stderr, /Ran on webgpu \(.+\)\nNo node stayed on the CPU/);
  }
  assert.equal(succeeding("run whole.onnx x=[1] --device cpu").stderr, "");
});

test("run and bench show what stayed on the CPU, and why, as text", () => {
  const split = "split.onnx x=[[1,2],[3,4]] --device webgpu";
  const { device, placement, runs } = JSON.parse(
    succeeding(`bench ${split} --runs 2 --json`).stdout,
  );
  assert.deepEqual([device, runs, placement.map(({ opType }) => opType)], ["webgpu", 2, ["Det"]]);
  const ran = succeeding(`run ${split}`);
  assert.match(ran.stdout, /y +float32 \[\] +-2\n/);
  const timed = succeeding(`bench ${split} --runs 2`);
  assert.match(timed.stdout, /Device +webgpu \(/);
  for (const text of [ran.stderr, timed.stdout])
    assert.ok(text.includes(`On the CPU\n  1 x  Det  ${placement[0].reason}  \\u001b[2J`), text);
});

test("generate says where it runs, apart from its reply", () => {
  writeFiles(join(cwd, "reciter"), reciter([...bytesOf("Hello"), endToken]));
  const { stdout, stderr } = succeeding("generate reciter x --raw --device webgpu");
  assert.match(stderr, /^Runs on webgpu$/m);
  assert.equal(stdout, "Hello\n");
});

test("a failure on the GPU ends the process too, with its exit code", () => {
  assert.equal(fourlane("run split.onnx x=[1] --device webgpu").status, 6);
  const noDriver = { env: { ...process.env, VK_DRIVER_FILES: join(cwd, "absent.json") } };
  const { status, stderr } = fourlane("run whole.onnx --device webgpu", noDriver);
  assert.deepEqual([status, /fourlane: (\w+)/.exec(stderr)?.[1]], [8, "noDevice"]);
  assert.match(succeeding("run whole.onnx --device auto", noDriver).stderr, /Ran on cpu/);
});

test("a command from elsewhere takes Dawn from the project that it runs in", async () => {
  const [home, project] = [join(cwd, "global"), join(cwd, "project")];
  for (const name of ["dist", "package.json"])
    await cp(join(root, name), join(home, name), { recursive: true });
  await mkdir(join(project, "node_modules"), { recursive: true });
  await symlink(join(root, "node_modules", "webgpu"), join(project, "node_modules", "webgpu"));
  const { stderr } = succeeding("run ../whole.onnx --device webgpu", { home, cwd: project });
  assert.match(stderr, /Ran on webgpu/);
});
