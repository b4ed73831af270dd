import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { mkdir, mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";

const scratch = await mkdtemp(join(tmpdir(), "fourlane test "));
after(() => rm(scratch, { recursive: true }));

// The scripts read this as they load.
process.env.XDG_CACHE_HOME = scratch;
const { cachedFolder } = await import("../../scripts/lib/cache.mjs");
const { checkOneGlueServesAll, wasmFiles } = await import("../../scripts/lib/dist.mjs");
const { download } = await import("../../scripts/lib/download.mjs");
const { serve } = await import("../../scripts/lib/server.mjs");

test("only an interruption or a new recipe makes a cached folder again", async () => {
  const interrupted = cachedFolder("tool", "1", async (folder) => {
    await mkdir(folder);
    await writeFile(join(folder, "half"), "");
    throw new Error("interrupted");
  });
  await assert.rejects(interrupted, /interrupted/);

  /** @type {string[]} */
  const made = [];
  for (const recipe of ["1", "1", "2"]) {
    const folder = await cachedFolder("tool", recipe, async (folder) => {
      await mkdir(folder);
      made.push(recipe);
    });
    assert.deepEqual(await readdir(folder), [".complete"]);
  }
  assert.deepEqual(made, ["1", "2"]);
});

test("a download leaves a file only if its checksum is right", async (t) => {
  await writeFile(join(scratch, "source"), "weights");
  const server = await serve({ folder: scratch });
  t.after(() => server.close());
  const folder = join(scratch, "downloads");
  const path = join(folder, "model");
  const sha256 = createHash("sha256").update("weights").digest("hex");

  await assert.rejects(download(`${server.url}/missing`, path, sha256), /status 404/);
  await assert.rejects(download(`${server.url}/source`, path, "0".repeat(64)), /SHA-256/);
  assert.deepEqual(await readdir(folder), []);
  await download(`${server.url}/source`, path, sha256);
  assert.equal(await readFile(path, "utf8"), "weights");
});

test("a module may need less than the glue offers, but not more", async () => {
  /** @param {string} target @param {string} imports @param {string} exported */
  const write = (target, imports, exported) =>
    writeFile(join(scratch, `${target}.js`), `wasmImports={${imports}};wasmExports["${exported}"]`);
  await write("glue", "a:_a,b:_b", "run");
  for (const target of Object.keys(wasmFiles)) await write(target, "a:_a", "run");
  await checkOneGlueServesAll(scratch);
  await write("relaxed", "a:_a,c:_c", "run");
  await assert.rejects(checkOneGlueServesAll(scratch), /relaxed\.js .* differ in c$/);
  await write("relaxed", "a:_a", "other");
  await assert.rejects(checkOneGlueServesAll(scratch), /differ in run$/);
});
