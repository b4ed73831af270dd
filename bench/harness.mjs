// Checks and times Fourlane's native AVX2 build, through fourlane-harness.
import { mkdir, mkdtemp, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { capture } from "../scripts/lib/process.mjs";
import { rangeOf } from "../tests/models/compare.mjs";
import { writeTensor } from "../tests/support/onnx_writer.mjs";

/** @typedef {import("../tests/models/engines.mjs").Tensors} Tensors */

/** @param {string} folder @param {string} prefix @param {Tensors} tensors */
function writeTensors(folder, prefix, tensors) {
  return Promise.all(
    Object.entries(tensors).map(async ([name, tensor], i) => {
      const path = join(folder, `${prefix}_${i}.pb`);
      await writeFile(path, writeTensor(name, tensor));
      return path;
    }),
  );
}

/**
 * The harness takes one tolerance, so this is the strictest of those that `compareOutputs` applies.
 * @param {Tensors} outputs
 */
function toleranceFor(outputs) {
  const ranges = Object.values(outputs).map((tensor) =>
    tensor.data.length === 1 ? Math.abs(Number(tensor.data[0])) : rangeOf(tensor),
  );
  return 1e-3 * Math.min(...ranges);
}

/**
 * Lays the case out as the harness wants it, and throws unless the outputs are as expected.
 * @param {string} program
 * @param {string} model
 * @param {Tensors} feeds
 * @param {Tensors} expected In the model's order.
 */
export async function prepareHarness(program, model, feeds, expected) {
  /** @param {(string | number)[]} args */
  const harness = (...args) => capture([program, ...args.map(String), "--isa", "avx2"]);
  const folder = await mkdtemp(join(tmpdir(), "fourlane-bench-"));
  const dispose = () => rm(folder, { recursive: true });
  try {
    const data = join(folder, "test_data_set_0");
    await mkdir(data);
    await symlink(model, join(folder, "model.onnx"));
    const inputs = await writeTensors(data, "input", feeds);
    await writeTensors(data, "output", expected);
    await harness("test", folder, "--rtol", 0, "--atol", toleranceFor(expected));
    return {
      /**
       * The median milliseconds of `runs` runs after a first, in a new process.
       * @param {number} runs
       * @param {number} threads
       */
      async time(runs, threads) {
        const options = ["--threads", threads, "--runs", runs];
        const printed = await harness("run", model, ...inputs, ...options);
        const milliseconds = Number(/(\S+) ms/.exec(printed)?.[1]);
        if (!(milliseconds > 0)) throw new Error(`the harness printed no time:\n${printed}`);
        return milliseconds;
      },
      dispose,
    };
  } catch (error) {
    await dispose();
    throw error;
  }
}
