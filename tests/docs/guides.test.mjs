// Runs the code of the README and the guides on the packed package.
import assert from "node:assert/strict";
import { copyFile, cp, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { launchChromium } from "../../scripts/lib/browser.mjs";
import { classicalFolder } from "../../scripts/lib/classical_models.mjs";
import { modelPath, onnxPython } from "../../scripts/lib/models.mjs";
import { root } from "../../scripts/lib/paths.mjs";
import { capture } from "../../scripts/lib/process.mjs";
import { serve } from "../../scripts/lib/server.mjs";
import { softwareGpuEnvironment } from "../../scripts/lib/software_gpu.mjs";
import { createProject } from "../package/project.mjs";
import { appending, node } from "../support/container_models.mjs";
import { transformer, writeFiles } from "../support/language_models.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";
import { blocksOf, pages } from "./blocks.mjs";

const cwd = await createProject();
const models = { model: "mobilenet_v2", silero_vad: "silero_vad", minilm: "minilm" };
for (const [name, source] of Object.entries(models))
  await copyFile(await modelPath(source), join(cwd, `${name}.onnx`));
for (const [name, source] of [
  ["forest", "forest_mixed_leaves"],
  ["passengers", "columns_one_hot"],
])
  await copyFile(join(await classicalFolder(), `${source}.onnx`), join(cwd, `${name}.onnx`));
await copyFile(join(import.meta.dirname, "given.mjs"), join(cwd, "given.mjs"));
writeFiles(join(cwd, "language_model"), transformer());
await writeFile(join(cwd, "appender.onnx"), appending("float32"));
await writeFile(
  join(cwd, "classifier.onnx"),
  writeOnnx({
    inputs: { features: ["float32", [], { keys: "string" }] },
    outputs: { probabilities: ["float32", [], "sequence", { keys: "string" }] },
    nodes: [
      node("ai.onnx.ml.DictVectorizer", "features", "row", {
        string_vocabulary: ["age", "weight"],
      }),
      node("Softmax", "row", "shares"),
      node("ai.onnx.ml.ZipMap", "shares", "probabilities", { classlabels_strings: ["cat", "dog"] }),
    ],
  }),
);

/**
 * A block sees the names of those before it. A comment that shows a value becomes a check. A tiny
 * language model stands for the hub's.
 */
function programOf(blocks) {
  const scopes = blocks.map((code) =>
    code
      .replace(/^import (\{.*\}) from (".*");/gm, "const $1 = await import($2);")
      .replace(/"https:\/\/huggingface\.co\/[^"]*"/g, '"language_model"')
      .replace(/^([\w.]+); \/\/ ([[{].*)$/gm, "claim($1, $2);"),
  );
  return `import "./given.mjs";\n{\n${scopes.join("{\n")}${"}".repeat(scopes.length)}`;
}

async function withDawn() {
  await symlink(join(root, "node_modules", "webgpu"), join(cwd, "node_modules", "webgpu"));
  return softwareGpuEnvironment("lavapipe");
}

// Its code needs other hosts: see below, and tests/hosts/runtimes.test.mjs.
const environments = "docs/environments.md";

for (const page of pages.filter((each) => each !== environments)) {
  // The first block about images is a page: see tests/image/browser/guide.test.mjs.
  const blocks = blocksOf(page, "js").slice(page === "docs/images.md" ? 1 : 0);
  if (blocks.length === 0) continue;
  test(`the code of ${page} runs, and gives what it shows`, async () => {
    // Dawn keeps a process alive.
    const [env, ending] = page === "docs/gpu.md" ? [await withDawn(), "process.exit();"] : [{}, ""];
    await writeFile(
      join(cwd, "page.mjs"),
      `${programOf(blocks)}\nconsole.log("the end");${ending}`,
    );
    const options = { cwd, env: { ...env, XDG_DATA_HOME: join(cwd, "data") } };
    assert.match(await capture([process.execPath, "page.mjs"], options), /the end\n$/);
  });
}

test("the commands of docs/command-line.md run", async () => {
  const save = "import numpy; numpy.save('image', numpy.ones((1, 3, 224, 224)))";
  await capture([await onnxPython(), "-c", save], { cwd });
  const script = blocksOf("docs/command-line.md", "sh")
    .join("")
    .replace(/https:\/\/huggingface\.co\/\S*/g, "language_model");
  const env = { npm_config_offline: "true" };
  assert.match(
    await capture(["sh", "-ec", script], { cwd, env }),
    /logits.*Memory.*By kernel.*^[a-z]{20}$/ms,
  );
});

test(`the page and the AudioWorklet of ${environments} run`, async (t) => {
  const [, opening, processor] = blocksOf(environments, "js");
  const folder = join(cwd, "site");
  await cp(join(cwd, "node_modules", "fourlane"), join(folder, "fourlane"), { recursive: true });
  const nodes = [{ op: "Neg", inputs: ["x"], outputs: ["y"] }];
  const files = {
    "index.html": blocksOf(environments, "html")[0],
    "processor.js": processor,
    "model.onnx": writeOnnx({ inputs: { x: ["float32"] }, outputs: { y: ["float32"] }, nodes }),
  };
  for (const [name, contents] of Object.entries(files))
    await writeFile(join(folder, name), contents);
  const [server, browser] = [await serve({ folder }), await launchChromium()];
  t.after(() => browser.close().then(server.close));
  const page = await browser.newPage();
  const logged = page.waitForEvent("console", (message) => message.type() === "log");
  await page.goto(server.url);
  assert.match((await logged).text(), /Object|name/);
  const heard = await page.evaluate(`(async () => {
    const context = new OfflineAudioContext(1, 256, 16000);
    const read = async (url) => (await fetch(url)).arrayBuffer();
    const [wasm, model] = [await read("/fourlane/dist/fourlane.wasm"), await read("/model.onnx")];
    ${opening}
    const source = new ConstantSourceNode(context, { offset: 0.25 });
    source.connect(node).connect(context.destination);
    source.start();
    return (await context.startRendering()).getChannelData(0)[255];
  })()`);
  assert.equal(heard, -0.25);
});
