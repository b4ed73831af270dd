// Gets the models of `npm run test:models`, with their real weights, each in a folder of its own.
import { createHash } from "node:crypto";
import { mkdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { cachedFolder } from "./cache.mjs";
import { fashionMnistFolder, fortunesFolder } from "./datasets.mjs";
import { download, hubUrl } from "./download.mjs";
import { programsOf } from "./environments.mjs";
import { runLogged } from "./log.mjs";
import { miniLmFolder, modelPath } from "./models.mjs";
import { npmFolder } from "./npm_folder.mjs";
import { cache, root } from "./paths.mjs";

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

export async function hubPython() {
  const bin = await programsOf("pytorch-hub", {
    conda: ["python=3.12", "pytorch-cpu=2.10.0", ...packages],
    pip: ["torch==2.10.0", ...packages],
  });
  return join(bin, "python");
}

/** PEFT, with what it needs beyond the packages above. */
const peftPackages = ["peft==0.21.2", "accelerate==1.15.0", "psutil==7.2.2"];

/**
 * The variables with which `hubPython` finds PEFT. That has a folder of its own, so that a new
 * version does not export every model again.
 */
export async function withPeft() {
  const install = [await hubPython(), "-m", "pip", "install", "--no-deps", ...peftPackages];
  const folder = await cachedFolder("peft", peftPackages.join(" "), (target) =>
    runLogged([...install, "--target", target]),
  );
  return { PYTHONPATH: folder };
}

/**
 * Runs `scripts/hub/export_<name>.py`, unless the cache has what this version of it wrote.
 * @param {string} name
 * @param {string[]} imports The modules beside it that it imports, other than `exporters`.
 * @param {string[]} sources The models that it takes after the folder.
 */
async function exported(name, imports, ...sources) {
  const needsPeft = imports.includes("adapted_llama");
  const pins = needsPeft ? [...packages, ...peftPackages] : packages;
  const modules = [`export_${name}`, "exporters", ...imports];
  const files = modules.map((module) => join(root, "scripts", "hub", `${module}.py`));
  const recipe = createHash("sha256").update(pins.join(" "));
  for (const file of [...files, ...sources]) recipe.update(await readFile(file));
  return cachedFolder(join("models", "hub", name), recipe.digest("hex"), async (folder) => {
    await mkdir(folder);
    await runLogged([await hubPython(), files[0], folder, ...sources], {
      env: { ORT_DISABLE_TELEMETRY: "1", ...(needsPeft && (await withPeft())) },
    });
  });
}

async function piperFolder() {
  const voice = `${hubUrl()}/rhasspy/piper-voices/resolve/main/en/en_US/ljspeech/medium`;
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

/** The model's makers publish its voices in their package for JavaScript too. */
export async function kokoroVoicesFolder() {
  const sha256 = "1f0d0383ef0349af0bd9440d81dc12abbea3a5392eb645283eda876f537f5860";
  const folder = await npmFolder(join("models", "hub", "kokoro-js"), "kokoro-js@1.2.1", sha256);
  return join(folder, "voices");
}

/**
 * Fetches some files of a repository on the hub, and returns their folder.
 * @param {string} name
 * @param {string} repository
 * @param {Record<string, string>} checksums The SHA-256 of each file.
 */
async function downloaded(name, repository, checksums) {
  const folder = join(cache, "models", "hub", name);
  for (const [file, sha256] of Object.entries(checksums))
    await download(`${hubUrl()}/${repository}/resolve/main/${file}`, join(folder, file), sha256);
  return folder;
}

const kokoroRepository = "onnx-community/Kokoro-82M-v1.0-ONNX";

async function kokoroFolder() {
  await kokoroVoicesFolder();
  return downloaded("kokoro", kokoroRepository, {
    "onnx/model.onnx": "8fbea51ea711f2af382e88c833d9e288c6dc82ce5e98421ea61c058ce21a34cb",
    "tokenizer.json": "77a02c8e164413299b4b4c403b14f8e0e1c1b727db4d46a09d6327b861060a34",
  });
}

/** Only the benchmark runs this one. */
export function int8KokoroFolder() {
  return downloaded("kokoro", kokoroRepository, {
    "onnx/model_quantized.onnx": "fbae9257e1e05ffc727e951ef9b9c98418e6d79f1c9b6b13bd59f5c9028a1478",
  });
}

/** What a folder on the hub holds beside distilgpt2's model. */
export async function distilGpt2Configs() {
  return downloaded("distilgpt2-configs", "distilbert/distilgpt2", {
    "config.json": "4ec5947c1d59fee6212cdf3b0ec1a53eac02092554c5ff0a733488cbd2c64f3a",
    "generation_config.json": "b90eadacf585a743a30ea51e8b5c88b8d282a2a34dc0c7e556d0987cdbd68805",
    "tokenizer.json": "8414cab924d8b9b33013f0d221c5862f365ee9be39c5c2bfae8a5a9e970478a6",
    "tokenizer_config.json": "5e04eb606e3a1583530a42e36c2a6b6615c86f34fe77e44d9ddeb43ff940931f",
  });
}

const resNet = () => exported("resnet", ["photographs", "image_classifier"]);
const fusedMiniLm = async () => exported("minilm", ["fusion"], await modelPath("minilm"));
const distilGpt2 = () => exported("distilgpt2", ["fusion", "key_value_cache"]);
const smolLm2 = () =>
  exported("smollm2", ["graph_writer", "grouped_query_graph", "key_value_cache", "quantization"]);

async function peftRuns() {
  const folder = await smolLm2();
  const sources = ["plain", "gqa"].map((form) => join(folder, form, "onnx", "model_q4.onnx"));
  return exported("adapters", ["adapted_llama"], ...sources);
}

async function int8MiniLm() {
  const fused = join(await fusedMiniLm(), "fused", "model.onnx");
  return exported("minilm_int8", ["quantization"], await modelPath("minilm"), fused);
}

async function int8Networks() {
  const sources = [await modelPath("mobilenet_v2"), await modelPath("resnet18")];
  return exported("networks_int8", ["quantization"], ...sources);
}

async function int8DistilGpt2() {
  const source = join(await distilGpt2(), "torchscript", "model.onnx");
  return exported("distilgpt2_int8", ["export_distilgpt2", "quantization"], source);
}

async function float16Networks() {
  const sources = [await modelPath("mobilenet_v2"), await modelPath("minilm")];
  return exported("networks_float16", ["half_floats"], ...sources);
}

async function float16DistilGpt2() {
  const source = join(await distilGpt2(), "torchscript", "model.onnx");
  return exported("distilgpt2_float16", ["export_distilgpt2", "half_floats"], source);
}

/** Only the benchmark runs this one. */
export const int4ProductsFolder = () => exported("int4_products", ["graph_writer", "quantization"]);

/** Each downloads or exports its model if the cache lacks it, and returns the folder. */
export const hubFolders = {
  resnet: resNet,
  vit: () => exported("vit", ["photographs", "image_classifier"]),
  photos: () => exported("photos", ["photographs"]),
  detr: () => exported("detr", ["photographs"]),
  distilbert: () => exported("distilbert", ["fusion", "half_floats"]),
  minilm: fusedMiniLm,
  distilgpt2: distilGpt2,
  t5: () => exported("t5", ["encoder_decoder", "key_value_cache"]),
  whisper: () => exported("whisper", ["encoder_decoder", "key_value_cache"]),
  piper: piperFolder,
  kokoro: kokoroFolder,
  networks_float16: float16Networks,
  distilgpt2_float16: float16DistilGpt2,
  minilm_int8: int8MiniLm,
  networks_int8: int8Networks,
  resnet_int8: () => exported("resnet_int8", ["photographs", "image_classifier", "quantization"]),
  distilgpt2_int8: int8DistilGpt2,
  smollm2: smolLm2,
  chat: () => smolLm2().then(distilGpt2).then(distilGpt2Configs),
  // The example borrows its tokenizer.
  generate_text: smolLm2,
  quantizing_guide: hubPython,
  adapters: peftRuns,
  // These train, so their folders hold data.
  train_images: fashionMnistFolder,
  train_text: fortunesFolder,
  fine_tune: () => hubPython().then(miniLmFolder).then(fortunesFolder),
  fine_tune_chat: smolLm2,
  adapted_classifiers: () =>
    int8MiniLm().then(resNet).then(fashionMnistFolder).then(fortunesFolder),
  training_heap: smolLm2,
  trained_files: () => hubPython().then(miniLmFolder),
};
