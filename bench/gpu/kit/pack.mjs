// Packs the GPU's benchmark for a Linux machine that has no network and no Node.
import { createHash } from "node:crypto";
import { copyFile, cp, mkdir, mkdtemp, readFile, rm, stat, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { cachedFolder } from "../../../scripts/lib/cache.mjs";
import { Failure } from "../../../scripts/lib/failure.mjs";
import { runLogged } from "../../../scripts/lib/log.mjs";
import { root } from "../../../scripts/lib/paths.mjs";
import { capture } from "../../../scripts/lib/process.mjs";
import { lavapipeFolder } from "../../../scripts/lib/software_gpu.mjs";
import { stage } from "../../../scripts/lib/stage.mjs";
import { systemProgram } from "../../../scripts/lib/system.mjs";
import { size } from "../../markdown.mjs";
import { caseNamed } from "../cases.mjs";
import { hollowOut } from "./hollow_model.mjs";

const mostBytes = 64 * 2 ** 20;

const dawn = `node_modules/webgpu/dist/linux-${process.arch}/dawn.node`;

const packageFiles = [
  "node_modules/webgpu/package.json",
  "node_modules/webgpu/index.js",
  "node_modules/webgpu/LICENSE.md",
  "node_modules/onnxruntime-web/package.json",
  "node_modules/onnxruntime-web/dist/ort.webgpu.bundle.min.mjs",
  "node_modules/onnxruntime-web/dist/ort-wasm-simd-threaded.asyncify.mjs",
  "node_modules/onnxruntime-web/dist/ort-wasm-simd-threaded.asyncify.wasm",
];

const testFolders = ["backend", "gpu", "models", "peer", "support"].map((name) => `tests/${name}`);

const ownFiles = ["package.json", "dist", "bench", "scripts/lib", "web/tools", ...testFolders];

/** @param {string[]} paths From the root. @param {string} folder */
async function copyFromCheckout(paths, folder) {
  for (const path of paths)
    await cp(join(root, path), join(folder, path), { recursive: true, dereference: true });
}

/** @param {string} archive @param {(folder: string) => Promise<void>} fill */
async function writeArchive(archive, fill) {
  const xz = await systemProgram("xz-utils", "xz");
  const folder = await mkdtemp(join(tmpdir(), "fourlane-kit-"));
  try {
    await fill(folder);
    const compress = `--use-compress-program=${xz} --x86 --lzma2=preset=6`;
    await runLogged(["tar", "--create", compress, "--file", archive, "--directory", folder, "."]);
  } finally {
    await rm(folder, { recursive: true });
  }
}

/**
 * The shared libraries that a program needs, but for those of the C library, which every machine has.
 * @param {string} program
 */
async function librariesOf(program) {
  const paths = (await capture(["ldd", program])).match(/(?<==> )\/.*(?= \()/g) ?? [];
  return paths
    .map((path) => resolve(path))
    .filter((path) => !/^(ld-linux.*|lib(c|m|dl|pthread|rt|util))\.so/.test(basename(path)));
}

/**
 * Node, Dawn, the Vulkan loader and the peer. It is cached, because compressing it takes minutes.
 * @param {string} node
 */
async function runtimeArchive(node) {
  const loader = join(await lavapipeFolder(), "lib", "libvulkan.so.1");
  const libraries = [...(await librariesOf(node)), loader];
  const binaries = [
    [node, "bin/node"],
    [join(root, dawn), dawn],
    ...libraries.map((path) => [path, join("lib", basename(path))]),
  ];
  const sources = [
    ...binaries.map(([path]) => path),
    ...packageFiles.map((path) => join(root, path)),
  ];
  const recipe = createHash("sha256");
  for (const path of sources) recipe.update(await readFile(path));
  /** @param {string} folder */
  async function fill(folder) {
    const strip = await systemProgram("binutils", "strip");
    await copyFromCheckout(packageFiles, folder);
    for (const [from, to] of binaries) {
      await mkdir(dirname(join(folder, to)), { recursive: true });
      await runLogged([strip, "--strip-unneeded", "-o", join(folder, to), from]);
    }
  }
  const cached = await cachedFolder("gpu-kit", recipe.digest("hex"), async (folder) => {
    await mkdir(folder);
    await writeArchive(join(folder, "runtime.tar.xz"), fill);
  });
  return join(cached, "runtime.tar.xz");
}

/** @param {import("../report.mjs").Entry[]} entries @param {string} folder */
async function addBenchmark(entries, folder) {
  await copyFromCheckout(ownFiles, folder);
  await mkdir(join(folder, "models"));
  /** @type {import("./main.mjs").Packed[]} */
  const packed = [];
  for (const entry of entries) {
    const { hollow, holes } = hollowOut(await readFile(entry.path));
    const path = `models/${caseNamed(entry.name).model}`;
    await writeFile(join(folder, path), hollow);
    packed.push({ ...entry, path, holes });
  }
  await writeFile(join(folder, "models", "index.json"), JSON.stringify(packed));
}

/**
 * Writes three files into `folder`, and leaves whatever else is there.
 * @param {import("../report.mjs").Entry[]} entries
 * @param {string} node
 * @param {string} folder
 */
export async function packKit(entries, node, folder) {
  const files = ["run.sh", "runtime.tar.xz", "benchmark.tar.xz"].map((name) => join(folder, name));
  const [script, runtime, benchmark] = files;
  await mkdir(folder, { recursive: true }).catch((error) => {
    throw new Failure(`the kit's folder cannot be made: ${error.message}`);
  });
  await copyFile(await runtimeArchive(node), runtime);
  await copyFile(join(import.meta.dirname, "run.sh"), script);
  await stage("Packing the benchmark", () =>
    writeArchive(benchmark, (staging) => addBenchmark(entries, staging)),
  );
  let bytes = 0;
  for (const file of files) bytes += (await stat(file)).size;
  if (bytes > mostBytes) throw new Failure(`the kit is ${size(bytes)}, over ${size(mostBytes)}`);
  console.log(`The kit is ${size(bytes)}. Copy ${folder} to the machine, and there: sh run.sh`);
}
