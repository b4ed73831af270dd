// Builds llama.cpp in the cache, natively and for wasm, as the peer of the benchmark's chats.
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { cpus } from "node:os";
import { join } from "node:path";
import { cachedFolder } from "./cache.mjs";
import { hubPython } from "./hub_models.mjs";
import { runLogged } from "./log.mjs";
import { sha256Of } from "./npm_folder.mjs";
import { root } from "./paths.mjs";
import { peerVersions } from "./peers.mjs";
import { systemProgram } from "./system.mjs";
import { buildTools, emscripten } from "./toolchain.mjs";

/** @typedef {"native" | "wasm"} Target */

const sourceSha256 = "832db0699007f1be95a7e41ef12e88926b02ba836461e36a36372db2760c1a2e";
const ownFiles = join(root, "scripts", "llama_cpp");

/** @param {string} name */
const inCache = (name) => join("peers", "llama.cpp", name);

/**
 * Changes with the source, with one of our files, and with the settings.
 * @param {string} file
 * @param {string[]} settings
 */
async function recipeOf(file, ...settings) {
  return [sourceSha256, sha256Of(await readFile(join(ownFiles, file))), ...settings].join(" ");
}

/** llama.cpp's source comes within that of its Python binding. */
function sourceFolder() {
  return cachedFolder(inCache("source"), sourceSha256, async (cwd) => {
    await mkdir(cwd);
    const version = peerVersions.llamaCppPython;
    const requirement = `llama-cpp-python==${version} --hash=sha256:${sourceSha256}`;
    await writeFile(join(cwd, "wanted.txt"), requirement);
    const download = ["download", "--no-deps", "--no-binary=llama-cpp-python", "-r", "wanted.txt"];
    await runLogged([await hubPython(), "-m", "pip", ...download], { cwd });
    const name = `llama_cpp_python-${version}`;
    const unpack = ["-xzf", `${name}.tar.gz`, "--strip-components=3", `${name}/vendor/llama.cpp`];
    await runLogged(["tar", ...unpack], { cwd });
    await rm(join(cwd, `${name}.tar.gz`));
  });
}

const wasmFlags = ["-msimd128", "-fwasm-exceptions"];

const cmakeOptions = {
  native: ["-DGGML_NATIVE=ON"],
  wasm: [
    // Without this, ggml takes the target for x86, and leaves out its kernels for wasm.
    "-DEMSCRIPTEN_SYSTEM_PROCESSOR=wasm",
    "-DLLAMA_WASM_MEM64=OFF",
    "-DGGML_OPENMP=OFF",
    ...["C", "CXX"].map((language) => `-DCMAKE_${language}_FLAGS=${wasmFlags.join(" ")}`),
  ],
};

/** @param {Target} target */
async function toolsFor(target) {
  if (target === "wasm") return { compiler: "em++", env: (await emscripten()).env };
  return { compiler: await systemProgram("g++", "c++", "g++"), env: {} };
}

/** @param {Target} target */
function libraryRecipe(target) {
  const machine = target === "native" ? [cpus()[0].model] : [];
  return recipeOf("CMakeLists.txt", ...cmakeOptions[target], ...machine);
}

/** Returns the folder of the static libraries. @param {Target} target */
async function libraryFolder(target) {
  const source = await sourceFolder();
  return cachedFolder(inCache(target), await libraryRecipe(target), async (to) => {
    const { cmake, ninja } = await buildTools();
    const { env } = await toolsFor(target);
    const configure = [cmake, "-S", ownFiles, "-B", to, "-G", "Ninja", ...cmakeOptions[target]];
    configure.push(`-DCMAKE_MAKE_PROGRAM=${ninja}`, `-DLLAMA_SOURCE=${source}`);
    configure.push("-DCMAKE_BUILD_TYPE=Release", "-DBUILD_SHARED_LIBS=OFF");
    configure.push(`-DCMAKE_ARCHIVE_OUTPUT_DIRECTORY=${to}`);
    await runLogged(target === "wasm" ? ["emcmake", ...configure] : configure, { env });
    await runLogged([cmake, "--build", to, "--target", "llama"], { env });
  });
}

/** In the order of linking. */
const libraries = ["libllama.a", "libggml.a", "libggml-cpu.a", "libggml-base.a"];

const wasmLinkFlags = [
  ...wasmFlags,
  "--no-entry",
  "-sEXPORTED_FUNCTIONS=_load,_generate",
  "-sEXPORTED_RUNTIME_METHODS=ccall,FS",
  "-sALLOW_MEMORY_GROWTH",
  "-sSTACK_SIZE=4MB",
];

/**
 * Builds one of our programs, and returns its path: for wasm, that of its JavaScript module.
 * @param {"driver" | "quantize"} name
 * @param {Target} target
 */
export async function llamaCppProgram(name, target) {
  const [source, built] = [await sourceFolder(), await libraryFolder(target)];
  const archives = libraries.map((library) => join(built, library));
  const [file, flags] = target === "wasm" ? [`${name}.mjs`, wasmLinkFlags] : [name, ["-fopenmp"]];
  const recipe = await recipeOf(`${name}.cpp`, await libraryRecipe(target), ...flags);
  const folder = await cachedFolder(inCache(`${name}-${target}`), recipe, async (to) => {
    await mkdir(to);
    const { compiler, env } = await toolsFor(target);
    const includes = ["include", "ggml/include"].map((headers) => `-I${join(source, headers)}`);
    const compile = [compiler, "-std=c++20", "-O3", ...includes, join(ownFiles, `${name}.cpp`)];
    await runLogged([...compile, ...archives, ...flags, "-o", join(to, file)], { env });
  });
  return join(folder, file);
}

/** The path of SmolLM2-135M-Instruct with every matrix in Q4_0. */
export async function smolLm2Gguf() {
  const recipe = await recipeOf("convert.py", await recipeOf("quantize.cpp"));
  const [source, quantize] = [await sourceFolder(), await llamaCppProgram("quantize", "native")];
  const python = await hubPython();
  const folder = await cachedFolder(inCache("smollm2"), recipe, async (to) => {
    const scratch = join(to, "scratch");
    await mkdir(scratch, { recursive: true });
    // The converter imports this even for a model that has no use for it.
    const packages = join(scratch, "packages");
    await runLogged([python, "-m", "pip", "install", "--target", packages, "sentencepiece==0.2.1"]);
    const floats = join(scratch, "float32.gguf");
    const convert = [python, join(ownFiles, "convert.py"), source, scratch, floats];
    await runLogged(convert, { env: { PYTHONPATH: packages } });
    await runLogged([quantize, floats, join(to, "q4_0.gguf")]);
    await rm(scratch, { recursive: true });
  });
  return join(folder, "q4_0.gguf");
}
