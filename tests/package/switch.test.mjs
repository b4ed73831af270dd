// `fourlane switch`, on small projects. tests/hosts switches real libraries with it.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { root } from "../../scripts/lib/paths.mjs";
import { capture, npm } from "../../scripts/lib/process.mjs";
import { temporaryFolder } from "../support/files.mjs";

const names = ["onnxruntime-common", "onnxruntime-node", "onnxruntime-web"];
const tarball = "file:fourlane.tgz";
/** @param {(name: string) => string} spec */
const each = (spec) => Object.fromEntries(names.map((name) => [name, spec(name)]));
const references = each((name) => `$${name}`);

/** @param {import("node:test").TestContext} t @param {Record<string, unknown>} files */
function project(t, files) {
  const folder = temporaryFolder(t, { "fourlane.tgz": "" });
  /** @param {string} name @param {unknown} contents */
  function write(name, contents) {
    const isFile = typeof contents === "string" || contents instanceof Uint8Array;
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), isFile ? contents : `${JSON.stringify(contents, null, 2)}\n`);
  }
  for (const [name, contents] of Object.entries(files)) write(name, contents);
  const read = (name = "package.json") => readFileSync(join(folder, name), "utf8");
  /** @param {string[]} args */
  const attempt = (args = [], inside = ".") =>
    spawnSync(process.execPath, [join(root, "dist", "cli.js"), "switch", ...args], {
      cwd: join(folder, inside),
      encoding: "utf8",
    });
  /** @param {string[]} args */
  function run(args = [], inside = ".") {
    const { status, stdout, stderr } = attempt(args, inside);
    assert.equal(status, 0, stderr);
    return stdout;
  }
  return { folder, write, read, attempt, run, parsed: () => JSON.parse(read().trimStart()) };
}

const usual = { name: "app", dependencies: { "onnxruntime-web": ">=1.20", fourlane: tarball } };

test("it shows its changes, writes none in a dry run, and is harmless a second time", (t) => {
  const { read, run, parsed } = project(t, { "package.json": usual });
  const original = read();
  assert.match(run(["--dry-run"]), /dependencies > onnxruntime-web +>=1.20 +-> +file:fourlane.tgz/);
  assert.match(run(["--undo"]), /no switch to undo/);
  assert.equal(read(), original);
  assert.equal(JSON.parse(run(["--json"])).changes.length, 6);
  assert.deepEqual(parsed().dependencies, { fourlane: tarball, ...each(() => tarball) });
  assert.deepEqual(parsed().overrides, references);
  const switched = read();
  assert.match(run(), /already switched/);
  assert.equal(read(), switched);
});

test("it keeps the layout of the file, and an undo restores every byte", (t) => {
  const { write, read, run, parsed } = project(t, {});
  /** @type {((value: object) => string)[]} */
  const layouts = [
    (value) => `\ufeff${JSON.stringify(value, null, "\t").replaceAll("\n", "\r\n")}\r\n`,
    (value) => JSON.stringify(value, null, 4),
    (value) => JSON.stringify(value),
  ];
  for (const layout of layouts) {
    write("package.json", layout({ overrides: {}, ...usual }));
    run();
    assert.equal(read(), layout(parsed()));
    run(["--undo"]);
    assert.equal(read(), layout({ overrides: {}, ...usual }));
  }
  const odd =
    '{"2": 1.0, "1" :"é",\n "devDependencies": {"onnxruntime-web": "\\u003e1"},"overrides": { \n}}';
  for (const text of [odd, "{ }"]) {
    write("package.json", text);
    run();
    assert.deepEqual(parsed().overrides, references);
    run(["--undo"]);
    assert.equal(read(), text);
  }
});

test("it takes over overrides for onnxruntime alone, and an undo keeps later edits", (t) => {
  const overrides = {
    "@a/b": { "onnxruntime-web@1": "1.1", c: "2" },
    "onnxruntime-node": { tar: "7" },
    "@a/onnxruntime-web": "3",
  };
  const devDependencies = { "onnxruntime-web": "1.1", "onnxruntime-node": "1.2" };
  const { write, run, parsed } = project(t, { "package.json": { devDependencies, overrides } });
  run();
  assert.deepEqual(
    parsed().devDependencies,
    each(() => tarball),
  );
  assert.deepEqual(parsed().overrides, {
    ...references,
    "@a/b": { "onnxruntime-web@1": "$onnxruntime-web", c: "2" },
    "onnxruntime-node": { tar: "7", ".": "$onnxruntime-node" },
    "@a/onnxruntime-web": "3",
  });
  run(["0.2.0"]);
  const edits = { "onnxruntime-node": "9", vite: "8" };
  write("package.json", {
    ...parsed(),
    devDependencies: { ...parsed().devDependencies, ...edits },
  });
  assert.match(run(["--undo"]), /onnxruntime-node stays/);
  assert.deepEqual(parsed(), { devDependencies: { ...devDependencies, ...edits }, overrides });
});

test("it installs Fourlane from where the project does, at the root of workspaces", (t) => {
  const workspaces = ["./apps/*", "!apps/alone"];
  const { write, run, parsed } = project(t, {
    "package.json": { workspaces },
    "apps/alone/package.json": {},
  });
  for (const [fourlane, expected = fourlane] of [
    ["file:../../fourlane.tgz", tarball],
    ["^0.1.0", "npm:fourlane@^0.1.0"],
    ["git+https://example.com/fourlane.git#v1"],
  ]) {
    write("apps/site/package.json", { devDependencies: { fourlane } });
    run([], "apps/site");
    assert.deepEqual(
      parsed().dependencies,
      each(() => expected),
    );
  }
  assert.match(run(["../../fourlane.tgz"], "apps/alone"), /^Changed package.json/);
});

test("Yarn gets resolutions, and pnpm the line to add by hand", (t) => {
  const resolutions = { "**/onnxruntime-web": "1" };
  const yarn = project(t, { "package.json": { ...usual, resolutions }, "yarn.lock": "" });
  assert.match(yarn.run(), /yarn install/);
  assert.deepEqual(yarn.parsed().resolutions, {
    "**/onnxruntime-web": tarball,
    ...each(() => tarball),
  });
  const { status, stderr } = project(t, { "package.json": usual, "pnpm-lock.yaml": "" }).attempt();
  assert.equal(status, 5);
  assert.match(stderr, /not support pnpm.*overrides: \{ onnxruntime-common: "file:fourlane.tgz"/);
});

test("what it cannot use is named, and stays as it is", (t) => {
  const { write, read, attempt } = project(t, {});
  /** @type {[unknown, RegExp, string[]?][]} */
  const cases = [
    ['{\n"a": 1,\n}', /not JSON at line 3/],
    [Buffer.from("\ufeff{}", "utf16le"), /not saved as UTF-8/],
    [[], /holds no object/],
    [{ overrides: [] }, /"overrides" is no object/],
    [{ fourlaneSwitch: 1 }, /not as this command wrote it/, ["--undo"]],
    [{ dependencies: { fourlane: "file:gone.tgz" } }, /Fourlane is not at .*gone.tgz/],
    [usual, /"undo" is no path, URL or version/, ["undo"]],
  ];
  for (const [contents, message, args] of cases) {
    write("package.json", contents);
    const before = read();
    assert.match(attempt(args).stderr, message);
    assert.equal(read(), before);
  }
});

test("if the lock file cannot be written, package.json stays as it is too", (t) => {
  const packages = { "node_modules/a/node_modules/onnxruntime-web": { license: "a".repeat(1e5) } };
  const { folder, read } = project(t, { "package.json": usual, "package-lock.json": { packages } });
  const files = () => readdirSync(folder).map((name) => [name, read(name)]);
  const before = files();
  const command = [process.execPath, join(root, "dist", "cli.js"), "switch"];
  const { stderr } = spawnSync("sh", ["-c", 'ulimit -f 16 && exec "$@"', "sh", ...command], {
    cwd: folder,
    encoding: "utf8",
  });
  assert.match(stderr, /could not write .*package-lock.json/);
  assert.deepEqual(files(), before);
});

test("npm then replaces a library's own copy of onnxruntime, though it was locked", async (t) => {
  const { folder, write, read, run } = project(t, {});
  /** @param {string} file @param {object} manifest */
  async function pack(file, manifest) {
    write("package/package.json", { version: "1.0.0", ...manifest });
    await capture(["tar", "czf", file, "package"], { cwd: folder });
  }
  const install = () => capture(npm("install", "--no-audit", "--no-fund"), { cwd: folder });
  await pack("fourlane.tgz", { name: "fourlane" });
  await pack("library.tgz", { name: "library", dependencies: { [names[0]]: "1.20.0" } });
  write("package.json", { dependencies: { library: "file:library.tgz", [names[0]]: "1.21.0" } });
  await install();
  const nested = join(folder, "node_modules", "library", "node_modules");
  assert.ok(existsSync(join(nested, names[0])));
  const lock = read("package-lock.json");
  assert.match(run(), /Changed package-lock.json/);
  run(["--undo"]);
  assert.equal(read("package-lock.json"), lock);
  run();
  await install();
  assert.equal(JSON.parse(read(`node_modules/${names[0]}/package.json`)).name, "fourlane");
  assert.ok(!existsSync(join(nested, names[0])));
  assert.doesNotMatch(read("package-lock.json"), /before-fourlane/);
});
