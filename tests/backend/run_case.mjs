// Runs a folder in the layout of ONNX's backend tests through the package.
import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { inspect, load } from "fourlane";
import { assertClose, error, testedBuild } from "../support/engine.mjs";
import { decode, narrowFloats } from "../support/narrow_types.mjs";
import { readContainer, readTensor } from "./tensor_file.mjs";

function fromFloat16(bits) {
  const [exponent, fraction] = [(bits >> 10) & 31, (bits & 1023) / 1024];
  const sign = bits >> 15 ? -1 : 1;
  if (exponent === 31) return fraction === 0 ? sign * Infinity : Number.NaN;
  return sign * (exponent === 0 ? fraction * 2 ** -14 : (1 + fraction) * 2 ** (exponent - 15));
}

function valuesOf({ type, data }) {
  if (type in narrowFloats) return Array.from(data, (bits) => decode(type, bits));
  if (type === "float16") return Array.from(data, fromFloat16);
  if (type === "bfloat16")
    return new Float32Array(Uint32Array.from(data, (bits) => bits << 16).buffer);
  return data;
}

/** `ports` are needed only where a file holds a sequence or an optional. */
export function stored(folder, kind, ports = []) {
  const tensors = [];
  const next = () => join(folder, `${kind}_${tensors.length}.pb`);
  while (existsSync(next())) {
    const { name, container } = ports[tensors.length] ?? {};
    tensors.push(
      container ? { name, tensor: readContainer(next(), container) } : readTensor(next()),
    );
  }
  return tensors;
}

/** Checks the types and shapes in two values, and returns each tensor beside the expected one. */
export function pairsOf(actual, expected) {
  if (expected === null) {
    assert.equal(actual, null);
    return [];
  }
  if (Array.isArray(expected)) {
    assert.equal(actual.length, expected.length);
    return expected.flatMap((each, i) => pairsOf(actual[i], each));
  }
  assert.deepEqual([actual.type, actual.shape], [expected.type, expected.shape]);
  return [[actual, expected]];
}

/** Checks each output's type and shape, and returns the outputs beside the expected ones. */
export async function runCase(engine, folder) {
  const model = await engine.load(join(folder, "model.onnx"));
  const pairs = [];
  for (const set of readdirSync(folder).filter((name) => name.startsWith("test_data_set_"))) {
    const feeds = stored(join(folder, set), "input", model.inputs).map(({ name, tensor }, i) => [
      name || model.inputs[i].name,
      tensor,
    ]);
    const results = await model.run(Object.fromEntries(feeds));
    const outputs = stored(join(folder, set), "output", model.outputs);
    // Maps at the end of the outputs have no files.
    assert.equal(outputs.length, model.outputs.findLastIndex((port) => !port.keyType) + 1);
    for (const [i, { tensor: expected }] of outputs.entries()) {
      pairs.push(...pairsOf(results[model.outputs[i].name], expected));
    }
  }
  model.dispose();
  assert.ok(pairs.length > 0);
  return pairs;
}

const onEngine = (engine) => ({ load: (path) => load(path, { ...testedBuild, engine }) });
const bitsOf = (pairs) => pairs.map(([{ data }]) => new Uint8Array(data.buffer));

/**
 * Like runCase, through `load`. The lite engine must give the full one's bits, or else refuse the
 * model with the error on which `load` moves to full. `inspect` must tell which.
 */
export async function runCaseThroughLoad(folder, { isRandom = false } = {}) {
  const { engine, needsFull } = await inspect(join(folder, "model.onnx"), {
    simd: testedBuild.simd,
  });
  // What a lite operator is lowered to must be in lite too.
  assert.doesNotMatch(needsFull.join(" "), /(^| )fourlane\./);
  const onLite = runCase(onEngine("lite"), folder);
  if (engine !== "lite") {
    await assert.rejects(onLite, error("unsupported"));
    return runCase(onEngine(undefined), folder);
  }
  const pairs = await onLite;
  if (isRandom) return pairs;
  assert.deepEqual(bitsOf(pairs), bitsOf(await runCase(onEngine("full"), folder)));
  return pairs;
}

/** Integers must be equal. */
export function assertValues(pairs, { rtol, atol }) {
  for (const [actual, expected] of pairs) {
    if (expected.type.includes("float"))
      assertClose(valuesOf(actual), valuesOf(expected), rtol, atol);
    else assert.deepEqual(actual.data, expected.data);
  }
}
