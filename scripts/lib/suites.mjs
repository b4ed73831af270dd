// What `npm test` runs. A part throws Unavailable when a tool that it needs cannot be had.
// Models are fetched here, ahead of the tests, whose runner would hide the progress.
import { join } from "node:path";
import { classicalFolder } from "./classical_models.mjs";
import { buildFolder, compile, configure } from "./cmake.mjs";
import { buildPackage } from "./dist.mjs";
import { hubFolders } from "./hub_models.mjs";
import {
  gradientsFolder,
  modelNames,
  modelPaths,
  onnxCasesFolder,
  onnxPython,
  pillowFolder,
  sequenceGradientsFolder,
} from "./models.mjs";
import { runCtest, runDoctest, runNodeTests, runWasmDoctest, testFiles } from "./runners.mjs";
import { softwareGpuEnvironment } from "./software_gpu.mjs";
import { chromium, systemProgram } from "./system.mjs";
import { node } from "./toolchain.mjs";

/**
 * @typedef {object} Part
 * @property {string} suite
 * @property {string} [variant]
 * @property {"in CI" | "by name"} [only] When a slow suite runs. Naming it always works.
 * @property {() => Promise<import("./runners.mjs").Counts>} run
 */

/** @type {Promise<void> | undefined} */
let built;

/** @param {string} program @param {string[]} files @param {NodeJS.ProcessEnv} [env] */
async function testPackage(program, files, env) {
  built ??= buildPackage();
  await built;
  return runNodeTests(program, files, env);
}

/** @param {string[]} files @param {string[]} models */
async function testInChromium(files, models) {
  await chromium();
  await modelPaths(models);
  return testPackage(process.execPath, files);
}

async function findCompiler() {
  if (!process.env.CXX) await systemProgram("g++", "c++", "g++", "clang++");
}

/** @param {"native" | "sanitize" | "races"} preset */
async function testNative(preset) {
  await findCompiler();
  return runCtest(preset);
}

/** Real models, split between the CPU and the device of the C++ tests. */
async function testDevice() {
  await findCompiler();
  const paths = await modelPaths(["mobilenet_v2", "minilm"]);
  await configure("native", { tests: true });
  await compile("native", "fourlane_tests");
  const program = join(buildFolder("native"), "tests", "fourlane_tests");
  return runDoctest([program, "--no-skip", "--test-suite=real models"], {
    FOURLANE_MOBILENET_V2: paths.mobilenet_v2,
    FOURLANE_MINILM: paths.minilm,
  });
}

async function testHarness() {
  await findCompiler();
  await onnxCasesFolder();
  await configure("native", { tests: true });
  await compile("native", "fourlane-harness", "operator_page", "print_graph");
  const FOURLANE_HARNESS = join(buildFolder("native"), "harness", "fourlane-harness");
  const FOURLANE_OPERATOR_PAGE = join(buildFolder("native"), "operator_page");
  return runNodeTests(process.execPath, testFiles("harness"), {
    FOURLANE_HARNESS,
    FOURLANE_OPERATOR_PAGE,
    FOURLANE_PRINT_GRAPH: join(buildFolder("native"), "print_graph"),
  });
}

/** Sets up what the tests of random graphs need, and returns their environment. */
async function randomGraphTools() {
  await findCompiler();
  await onnxPython();
  await configure("native", { tests: true });
  await compile("native", "write_graphs");
  return { FOURLANE_WRITE_GRAPHS: join(buildFolder("native"), "tests", "write_graphs") };
}

/** @param {NodeJS.ProcessEnv} [env] */
async function testReliability(env) {
  await modelPaths(modelNames);
  const tools = await randomGraphTools();
  return testPackage(await node(26), testFiles("reliability"), { ...tools, ...env });
}

/** The first runs every test of the GPU. The others run those whose outcome can differ on them. */
const gpuSetUps = /** @type {const} */ ([
  { variant: "lavapipe", driver: "lavapipe", features: "all", major: 26 },
  { variant: "no features, Node 20", driver: "lavapipe", features: "plain", major: 20 },
  { variant: "SwiftShader", driver: "swiftshader", features: "all", major: 26 },
]);

/** @param {string} suite @param {boolean} isLong @returns {Part[]} */
function onEachGpu(suite, isLong) {
  return gpuSetUps.map(({ variant, driver, features, major }, i) => ({
    suite,
    variant,
    only: isLong ? "by name" : undefined,
    async run() {
      await modelPaths(modelNames);
      const env = {
        ...(await softwareGpuEnvironment(driver)),
        ...(await randomGraphTools()),
        FOURLANE_GPU: features,
        FOURLANE_LONG: isLong ? "1" : "0",
        FOURLANE_SHARE: `${i}/${gpuSetUps.length}`,
      };
      const some = ["shaders"];
      if (features === "plain") some.push("placement", ...(isLong ? ["models"] : []));
      const files = i === 0 ? testFiles("gpu") : some.map((name) => `tests/gpu/${name}.test.mjs`);
      // Most of the time goes to compiling shaders, which takes one core.
      return testPackage(await node(major), ["--test-concurrency=2", ...files], env);
    },
  }));
}

/** @type {(keyof typeof hubFolders)[]} Those that run through tests/hub/engines.mjs. */
const hubModelsForGpu = [
  "resnet",
  "vit",
  "detr",
  "distilbert",
  "minilm",
  "distilgpt2",
  "t5",
  "whisper",
  "piper",
  "networks_float16",
  "distilgpt2_float16",
  "minilm_int8",
  "networks_int8",
  "resnet_int8",
  "distilgpt2_int8",
  "smollm2",
];

async function testHubOnGpu() {
  const env = { ...(await softwareGpuEnvironment()), FOURLANE_GPU: "all" };
  await systemProgram("espeak-ng", "espeak-ng");
  for (const name of hubModelsForGpu) await hubFolders[name]();
  const files = hubModelsForGpu.map((name) => `tests/hub/${name}.test.mjs`);
  // Each holds hundreds of megabytes in two engines.
  const oneAtATime = "--test-concurrency=1";
  return testPackage(process.execPath, [oneAtATime, ...files, ...testFiles("gpu/hub")], env);
}

async function testNeon() {
  await systemProgram("g++-aarch64-linux-gnu", "aarch64-linux-gnu-g++");
  await systemProgram("qemu-user", "qemu-aarch64");
  return runCtest("neon");
}

/** One for each wasm build. Node 20 has no relaxed SIMD. */
const hosts = /** @type {const} */ ([
  [20, "simd128", 1],
  [20, "simd128", 2],
  [26, "relaxed", 1],
  [26, "relaxed", 2],
]);

/** @param {string} suite @param {() => Promise<unknown>} [fetchData] @returns {Part[]} */
function onEachHost(suite, fetchData) {
  return hosts.map(([major, simd, threads]) => ({
    suite,
    variant: `Node ${major}, ${simd}${threads > 1 ? ", threads" : ""}`,
    async run() {
      const program = await node(major);
      await fetchData?.();
      return testPackage(program, testFiles(suite), {
        FOURLANE_SIMD: simd,
        FOURLANE_THREADS: `${threads}`,
      });
    },
  }));
}

/** @type {Part[]} */
export const parts = [
  { suite: "scripts", run: () => runNodeTests(process.execPath, testFiles("scripts")) },
  { suite: "native", run: () => testNative("native") },
  { suite: "device", run: testDevice },
  { suite: "harness", run: testHarness },
  { suite: "neon", run: testNeon },
  { suite: "wasm", variant: "simd128", run: () => runWasmDoctest(process.execPath, "simd128") },
  { suite: "wasm", variant: "relaxed", run: async () => runWasmDoctest(await node(26), "relaxed") },
  ...onEachHost("api"),
  { suite: "cache", run: () => testPackage(process.execPath, testFiles("cache")) },
  ...onEachHost("graph"),
  { suite: "text", variant: "Node", run: () => testPackage(process.execPath, testFiles("text")) },
  { suite: "text", variant: "Chromium", run: () => testInChromium(testFiles("text/browser"), []) },
  {
    suite: "image",
    run: () =>
      pillowFolder().then(() =>
        testInChromium([...testFiles("image"), ...testFiles("image/browser")], []),
      ),
  },
  ...onEachHost("backend", onnxCasesFolder),
  ...onEachHost("peer"),
  ...onEachHost("classical", classicalFolder),
  ...onEachHost("models", () =>
    modelPaths(modelNames).then(gradientsFolder).then(sequenceGradientsFolder),
  ),
  {
    suite: "export",
    async run() {
      await onnxCasesFolder();
      await modelPaths(modelNames);
      return testPackage(process.execPath, testFiles("export"));
    },
  },
  { suite: "reliability", run: () => testReliability() },
  { suite: "long", only: "by name", run: () => testReliability({ FOURLANE_LONG: "1" }) },
  ...onEachGpu("gpu", false),
  { suite: "gpu", variant: "Chromium", run: () => testInChromium(testFiles("gpu/browser"), []) },
  ...onEachGpu("gpu-long", true),
  { suite: "gpu-hub", only: "by name", run: testHubOnGpu },
  { suite: "browser", run: () => testInChromium(testFiles("browser"), modelNames) },
  {
    suite: "package",
    run: () => onnxPython().then(() => testInChromium(testFiles("package"), modelNames)),
  },
  { suite: "playground", run: () => testInChromium(testFiles("playground"), modelNames) },
  {
    suite: "docs",
    run: () => classicalFolder().then(() => testInChromium(testFiles("docs"), modelNames)),
  },
  {
    suite: "hosts",
    only: "by name",
    run: () => testInChromium(testFiles("hosts"), ["silero_vad"]),
  },
  {
    suite: "git",
    only: "in CI",
    run: () => runNodeTests(process.execPath, testFiles("package/git")),
  },
  { suite: "sanitize", only: "by name", run: () => testNative("sanitize") },
  { suite: "races", only: "by name", run: () => testNative("races") },
];
