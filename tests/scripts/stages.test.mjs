import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, mkdtemp, readdir, readFile, rm, utimes, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";

const scratch = await mkdtemp(join(tmpdir(), "fourlane test "));
after(() => rm(scratch, { recursive: true }));

const newCache = () => mkdtemp(join(scratch, "cache"));

/**
 * Runs a stage whose command prints `lines`, and returns what a user sees.
 * @param {string[]} lines
 * @param {object} [options]
 * @param {"terminal" | "pipe"} [options.output]
 * @param {"plain" | "ninja"} [options.kind]
 * @param {number} [options.status] The command's exit status.
 * @param {string} [options.until] The command goes on until this text has been shown.
 * @param {string} [options.cache]
 */
async function runStage(lines, { output = "pipe", kind = "plain", status = 0, until, cache } = {}) {
  const folder = cache ?? (await newCache());
  const [command, release] = [join(folder, "command.cjs"), join(folder, "release")];
  const source = `
    console.log(${JSON.stringify(lines.join("\n"))});
    process.exitCode = ${status};
    const giveUp = Date.now() + ${until ? 20_000 : 0};
    (function wait() {
      if (Date.now() < giveUp && !require("fs").existsSync(${JSON.stringify(release)})) setTimeout(wait, 20);
    })();`;
  await writeFile(command, source);
  const script = join(import.meta.dirname, "fake_stage.mjs");
  const child = spawn(process.execPath, [script, output, kind, command], {
    env: { ...process.env, XDG_CACHE_HOME: folder, TERM: "xterm" },
  });
  let shown = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding("utf8").on("data", async (text) => {
      shown += text;
      if (until && shown.includes(until)) await writeFile(release, "");
    });
  }
  const [exitCode] = await once(child, "close");
  return { exitCode, shown: shown.replace(/\(\d+ s\)/g, "(N s)") };
}

/** The lines that stay on a pipe, without the progress that a slow machine adds. @param {string} shown */
const lastingLines = (shown) =>
  shown
    .trimEnd()
    .split("\n")
    .filter((line) => !line.startsWith("Working") || /: (done|failed)$/.test(line));

const chatter = Array.from({ length: 500 }, (_, i) => `line ${i + 1}`);

test("a stage shows one line, however much its command prints", async () => {
  const { exitCode, shown } = await runStage(chatter);
  assert.equal(exitCode, 0);
  assert.deepEqual(lastingLines(shown), ["Working (N s): done"]);
});

test("a failure shows the end of the output, and names a log that has all of it", async () => {
  const { exitCode, shown } = await runStage(chatter, { status: 1 });
  assert.equal(exitCode, 1);
  const [outcome, error, ...rest] = lastingLines(shown);
  assert.equal(outcome, "Working (N s): failed");
  assert.match(error, /^error: this command failed: .*command\.cjs$/);
  const logFile = rest.pop()?.replace("The whole output is in ", "") ?? "";
  assert.deepEqual(rest, chatter.slice(-20));
  assert.deepEqual((await readFile(logFile, "utf8")).trimEnd().split("\n").slice(1), chatter);
});

test("a slow stage reports to a pipe in plain lines", async () => {
  const { shown } = await runStage(["\x1b[31mhalf\bway\x1b[0m"], { until: "half way" });
  assert.equal(shown, "Working (N s): half way\nWorking (N s): done\n");
});

test("on a terminal, progress is drawn over one line that fits its width", async () => {
  const { shown } = await runStage(["x".repeat(100)], { output: "terminal", until: "xxx" });
  const frames = shown.split("\x1b[1G\x1b[2K");
  assert.equal(frames.pop(), "Working (N s): done\n");
  assert.match(frames.at(-1) ?? "", /^Working \(N s\): x+$/);
  for (const frame of frames) assert.match(frame, /^.{0,39}$/);
});

const building = [
  "[1/3] Building CXX object a.cpp.o",
  "cache:INFO: generating system library: libc.a",
  "system_libs:INFO: compiled 1044 inputs in 30.22s",
  "[2/3] Building CXX object b.cpp.o",
];

test("a build counts its steps, and shows the compiler's warnings", async () => {
  const warning = ["b.cpp:1:5: warning: unused variable 'x'", "    1 | int x;", "      |     ^"];
  const options = /** @type {const} */ ({ kind: "ninja", until: "2 of 3 steps" });
  const { exitCode, shown } = await runStage([...building, ...warning], options);
  assert.equal(exitCode, 0);
  assert.match(shown, /^Working \(N s\): 2 of 3 steps$/m);
  assert.deepEqual(lastingLines(shown), [...warning, "Working (N s): done"]);
});

test("a build that fails shows each of its errors once, from the first", async () => {
  const errors = chatter.map((line) => `b.cpp: error: ${line}`);
  const { exitCode, shown } = await runStage([...building, ...errors], {
    kind: "ninja",
    status: 1,
  });
  assert.equal(exitCode, 1);
  assert.deepEqual(lastingLines(shown).slice(0, -3), errors);
  assert.match(shown, /The whole output is in .*\.log\n$/);
});

test("logs are kept for a week", async () => {
  const cache = await newCache();
  const logs = join(cache, "fourlane", "logs");
  await mkdir(logs, { recursive: true });
  for (const days of [6, 8]) {
    const [file, time] = [join(logs, `aged-${days}.log`), Date.now() / 1000 - days * 86_400];
    await writeFile(file, "");
    await utimes(file, time, time);
  }
  await runStage(["line"], { cache });
  const aged = (await readdir(logs)).filter((name) => name.startsWith("aged"));
  assert.deepEqual(aged, ["aged-6.log"]);
});
