// Gets the models of `npm run test:models`, with their real weights, each in a folder of its own.
import { createHash } from "node:crypto";
import { mkdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { cachedFolder } from "./cache.mjs";
import { download } from "./download.mjs";
import { programsOf } from "./environments.mjs";
import { modelPath } from "./models.mjs";
import { cache, root } from "./paths.mjs";
import { capture } from "./process.mjs";

// Apart from the environment "pytorch", so that CI need not install these.
const packages = [
  "torchvision==0.25.0",
  "onnx==1.21.0",
  "onnxscript==0.5.6",
  "onnxruntime==1.24.2",
  "transformers==5.17.0",
  "timm==1.0.27",
  "scikit-image==0.26.0",
];

async function python() {
  const bin = await programsOf("pytorch-hub", {
    conda: ["python=3.12", "pytorch-cpu=2.10.0", ...packages],
    pip: ["torch==2.10.0", ...packages],
  });
  return join(bin, "python");
}

/**
 * Runs `scripts/hub/export_<name>.py`, unless the cache has what this version of it wrote.
 * @param {string} name
 * @param {string[]} imports The modules beside it that it imports, other than `exporters`.
 * @param {string[]} args What it takes after the folder.
 */
async function exported(name, imports, ...args) {
  const modules = [`export_${name}`, "exporters", ...imports];
  const files = modules.map((module) => join(root, "scripts", "hub", `${module}.py`));
  const recipe = createHash("sha256").update(packages.join(" "));
  for (const file of files) recipe.update(await readFile(file));
  return cachedFolder(join("models", "hub", name), recipe.digest("hex"), async (folder) => {
    await mkdir(folder);
    await capture([await python(), files[0], folder, ...args], {
      env: { ORT_DISABLE_TELEMETRY: "1" },
    });
  });
}

async function piperFolder() {
  const hub = process.env.HF_ENDPOINT || "https://huggingface.co";
  const voice = `${hub}/rhasspy/piper-voices/resolve/main/en/en_US/ljspeech/medium`;
  const folder = join(cache, "models", "hub", "piper");
  const checksums = {
    onnx: "6f52a751e2349abe7a76735eb09dc1875298c77ea2342ffd2fef79ff81b87f22",
    "onnx.json": "141d612cc0a95ed7efc1ca936b845c2364967f2e9217c5dbfcf69fc4d6c65860",
  };
  for (const [extension, sha256] of Object.entries(checksums)) {
    const url = `${voice}/en_US-ljspeech-medium.${extension}`;
    await download(url, join(folder, `model.${extension}`), sha256);
  }
  return folder;
}

/** Each downloads or exports its model if the cache lacks it, and returns the folder. */
export const hubFolders = {
  resnet: () => exported("resnet", ["photographs", "image_classifier"]),
  vit: () => exported("vit", ["photographs", "image_classifier"]),
  detr: () => exported("detr", ["photographs"]),
  distilbert: () => exported("distilbert", ["fusion"]),
  minilm: async () => exported("minilm", ["fusion"], await modelPath("minilm")),
  distilgpt2: () => exported("distilgpt2", ["fusion", "key_value_cache"]),
  t5: () => exported("t5", ["encoder_decoder", "key_value_cache"]),
  whisper: () => exported("whisper", ["encoder_decoder", "key_value_cache"]),
  piper: piperFolder,
};
