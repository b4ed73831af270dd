// Finds or installs the compilers and runtimes, at pinned versions.
import { join } from "node:path";
import { cachedFolder } from "./cache.mjs";
import { condaEnvironment, findConda, programsOf } from "./environments.mjs";
import { Unavailable } from "./failure.mjs";
import { runLogged } from "./log.mjs";
import { cache } from "./paths.mjs";
import { onPath, versionOf, which } from "./process.mjs";

const emscriptenVersion = "4.0.9";

/**
 * @typedef {object} Emscripten
 * @property {NodeJS.ProcessEnv} env Puts its programs on PATH.
 * @property {string} [prefix] Its conda environment, which holds the other tools too.
 */

/** @returns {Promise<Emscripten>} */
async function fromConda() {
  const prefix = await condaEnvironment(`emscripten-${emscriptenVersion}`, [
    `emscripten=${emscriptenVersion}`,
    "cmake=4",
    "ninja=1.13",
    "doctest=2.5",
    "clang-tools=21",
    "nodejs=26",
  ]);
  // That package depends on Binaryen 117, which lacks options that optimized links pass.
  const binaryen = await condaEnvironment("binaryen-121", ["binaryen=121"]);
  return { prefix, env: { ...onPath(join(prefix, "bin")), EM_BINARYEN_ROOT: binaryen } };
}

/** @returns {Promise<Emscripten>} */
async function fromEmsdk() {
  if (!which("git") || !which("python3")) {
    throw new Unavailable("install Emscripten 4, or micromamba, or both git and Python 3");
  }
  const sdk = await cachedFolder(`emsdk-${emscriptenVersion}`, emscriptenVersion, async (sdk) => {
    const source = "https://github.com/emscripten-core/emsdk.git";
    await runLogged(["git", "clone", "--depth=1", `--branch=${emscriptenVersion}`, source, sdk]);
    await runLogged([join(sdk, "emsdk"), "install", emscriptenVersion], { cwd: sdk });
    await runLogged([join(sdk, "emsdk"), "activate", emscriptenVersion], { cwd: sdk });
  });
  const programs = join(sdk, "upstream", "emscripten");
  return { env: { ...onPath(programs), EMSDK: sdk, EM_CONFIG: join(sdk, ".emscripten") } };
}

/** @returns {Promise<Emscripten>} */
async function chooseEmscripten() {
  const emcc = which("emcc");
  // Ours, put on PATH by hand, still needs its settings.
  if (!emcc?.startsWith(cache) && (await versionOf(emcc)).major === 4) return { env: {} };
  return findConda() ? fromConda() : fromEmsdk();
}

/** @type {Promise<Emscripten> | undefined} */
let chosen;

export function emscripten() {
  chosen ??= chooseEmscripten();
  return chosen;
}

/**
 * Full paths, so that a native build need not have conda's linker on PATH.
 * @returns {Promise<{ cmake: string, ctest: string, ninja: string }>}
 */
export async function buildTools() {
  const { prefix } = await emscripten();
  const [cmake, ctest, ninja] = [which("cmake"), which("ctest"), which("ninja")];
  if (!prefix && cmake && ctest && ninja) {
    const { major, minor } = await versionOf(cmake);
    if (major > 3 || (major === 3 && minor >= 25)) return { cmake, ctest, ninja };
  }
  const bin = await toolFolder("cmake", {
    conda: ["cmake=4", "ninja=1.13"],
    pip: ["cmake==4.*", "ninja==1.13.*"],
  });
  return { cmake: join(bin, "cmake"), ctest: join(bin, "ctest"), ninja: join(bin, "ninja") };
}

/** @param {string} name @param {{ conda: string[], pip: string[] }} packages */
async function toolFolder(name, packages) {
  const { prefix } = await emscripten();
  return prefix ? join(prefix, "bin") : programsOf(name, packages);
}

/**
 * Never the system's, because each version formats differently.
 * @param {string} name
 */
export async function clangTool(name) {
  const bin = await toolFolder("clang-tools-21", {
    conda: ["clang-tools=21"],
    pip: ["clang-format==21.*", "clang-tidy==21.*"],
  });
  return join(bin, name);
}

/** @param {"ruff" | "mypy"} name */
export async function pythonTool(name) {
  const bin = await programsOf("python-linters", {
    conda: ["python=3.12", "ruff=0.16.9", "mypy=1.20.0"],
    pip: ["ruff==0.16.9", "mypy==1.20.0"],
  });
  return join(bin, name);
}

/** A Python with PyTorch's ONNX exporter. */
export async function pytorch() {
  const bin = await programsOf("pytorch", {
    conda: [
      "python=3.12",
      "pytorch-cpu=2.10.0",
      "torchvision=0.25.0",
      "onnx=1.21",
      "onnxscript=0.5.6",
      "transformers=5.17.0",
    ],
    pip: ["torch==2.16.*", "torchvision", "onnx", "onnxscript", "transformers==5.17.0"],
  });
  return join(bin, "python");
}

/** A Python with TensorFlow's converter to LiteRT. Only the benchmark needs it. */
export async function tensorFlow() {
  const bin = await programsOf("tensorflow", {
    conda: ["python=3.12", "tensorflow-cpu=2.19.1", "keras=3.10"],
    pip: ["tensorflow==2.19.1", "keras==3.10.*"],
  });
  return join(bin, "python");
}

/**
 * The path of a Node of that major version.
 * @param {20 | 26} major
 */
export async function node(major) {
  if (Number.parseInt(process.versions.node, 10) === major) return process.execPath;
  const variable = `FOURLANE_NODE_${major}`;
  const given = process.env[variable];
  if (given) {
    if ((await versionOf(given)).major === major) return given;
    throw new Unavailable(`${variable} is "${given}", which is not Node ${major}`);
  }
  if (!findConda()) {
    throw new Unavailable(`install micromamba, or set ${variable} to the path of Node ${major}`);
  }
  const bundled = major === 26 ? (await emscripten()).prefix : undefined;
  const prefix = bundled ?? (await condaEnvironment(`node-${major}`, [`nodejs=${major}`]));
  return join(prefix, "bin", "node");
}
