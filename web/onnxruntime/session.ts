import { FourlaneError } from "../base/errors.ts";
import { described, quoted, tagOf } from "../base/messages.ts";
import { nodeModule } from "../base/node.ts";
import type { Tensor as PlainTensor, TensorInfo } from "../base/tensor.ts";
import type { ModelSource } from "../io/source.ts";
import type { DeviceModel, GpuTensor } from "../model/device_model.ts";
import { type LoadOptions, load } from "../model/load.ts";
import type { LoadedModel } from "../model/loaded_model.ts";
import type { Model } from "../model/model.ts";
import { env } from "./env.ts";
import { announce, gpuOptions, moveInto } from "./gpu.ts";
import { Tensor } from "./tensor.ts";

/** Sessions on the caller's own build all share the engine of the first, whatever is set later. */
let ownBuild: LoadOptions | undefined;

const isNode = (): boolean => nodeModule("node:fs") !== undefined;

async function loadModel(
  source: ModelSource,
  options: InferenceSession.SessionOptions,
  onGpu: ReturnType<typeof gpuOptions>,
): Promise<Model | DeviceModel> {
  const threads = env.wasm.numThreads || (isNode() && options.intraOpNumThreads) || "auto";
  // A bare name is where to find the file, too. onnxruntime-node looks beside the model instead.
  const looksBeside = isNode() && typeof source === "string";
  const externalData = options.externalData?.flatMap((file) =>
    typeof file !== "string" ? file : looksBeside ? [] : { path: file, data: file },
  );
  if (env.fourlane.wasm === undefined && env.fourlane.simd === undefined)
    return load(source, { engine: env.fourlane.engine, threads, externalData, ...onGpu });
  ownBuild ??= { ...env.fourlane, threads };
  try {
    return await load(source, { ...ownBuild, externalData, ...onGpu });
  } catch (error) {
    if (error instanceof FourlaneError && error.code === "initFailed") ownBuild = undefined;
    throw error;
  }
}

function checkedOverrides(
  given: InferenceSession.SessionOptions["freeDimensionOverrides"],
): Map<unknown, number> {
  for (const [name, size] of Object.entries(given ?? {})) {
    if (Number.isInteger(size) && size >= 0) continue;
    const message = `the size for ${quoted(name)} must be a whole number, 0 or more, but is ${described(size)}`;
    throw new FourlaneError("badAttribute", message);
  }
  return new Map(Object.entries(given ?? {}));
}

function tensorOf(result: PlainTensor | GpuTensor): Tensor {
  if (!("buffer" in result)) return new Tensor(result.type, result.data, result.shape);
  return Tensor.fromGpuBuffer(result.buffer, {
    dataType: result.type,
    dims: result.shape,
    download: async () => (await result.read()).data,
    dispose: () => result.dispose(),
  });
}

function feedOf(given: InferenceSession.TensorLike): unknown {
  if (given?.location !== "gpu-buffer") return given;
  return { type: given.type, shape: given.dims, buffer: given.gpuBuffer };
}

/** Copies a result into the tensor that the caller gave for it. */
async function filled(
  name: string,
  target: Tensor,
  result: Tensor,
  model: DeviceModel,
): Promise<Tensor> {
  if (target.type !== result.type || `${target.dims}` !== `${result.dims}`) {
    const message = `output ${quoted(name)} is ${result.type}[${result.dims}], but the tensor for it is`;
    throw new FourlaneError("badShape", `${message} ${described(target.type)}[${target.dims}]`);
  }
  if (result.location === "gpu-buffer") {
    await moveInto(target.gpuBuffer, result, name, model.gpuDevice as GPUDevice);
  } else {
    const to = new Tensor(result.type, target.data, result.dims).data;
    (to as Uint8Array).set(result.data as Uint8Array);
  }
  return target;
}

/** onnxruntime's session, on a model of Fourlane's. */
export class InferenceSession {
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  readonly inputMetadata: readonly InferenceSession.ValueMetadata[];
  readonly outputMetadata: readonly InferenceSession.ValueMetadata[];
  /** Libraries release a session through this. */
  readonly handler: { dispose(): Promise<void> };
  /** Not a `#` field, which the proxy of a reactive framework would hide. */
  private readonly compute: (
    feeds: InferenceSession.FeedsType,
    outputs: string[] | undefined,
    targets: Record<string, Tensor | undefined>,
  ) => Promise<InferenceSession.ReturnType>;
  /** Where the session runs. It turns to "cpu" if the GPU fails. */
  declare readonly device: "webgpu" | "cpu";

  private constructor(
    model: Model | DeviceModel,
    overrides: Map<unknown, number>,
    preferred: unknown,
  ) {
    Object.defineProperty(this, "device", { get: () => model.device });
    const describe = ({ name, type, shape }: TensorInfo): InferenceSession.ValueMetadata => ({
      name,
      isTensor: true,
      type,
      shape: (shape ?? []).map((size) => overrides.get(size) ?? size ?? ""),
    });
    this.inputNames = model.inputs.map(({ name }) => name);
    this.outputNames = model.outputs.map(({ name }) => name);
    this.inputMetadata = model.inputs.map(describe);
    this.outputMetadata = model.outputs.map(describe);
    this.handler = { dispose: async () => model.dispose() };
    const preferredFor = (name: string): unknown =>
      typeof preferred === "string" ? preferred : Object(preferred)[name];
    this.compute = async (feeds, outputs, targets) => {
      for (const { name, shape } of overrides.size > 0 ? model.inputs : []) {
        shape?.forEach((size, axis) => {
          const [fixed, given] = [overrides.get(size), feeds[name]?.dims?.[axis]];
          if (fixed === undefined || given === undefined || given === fixed) return;
          const message = `axis ${axis} of input ${quoted(name)} is overridden as ${fixed}, but has size ${given}`;
          throw new FourlaneError("badShape", message);
        });
      }
      // onnxruntime-node passes over feeds that the model lacks, and onnxruntime-web refuses them.
      const keepsAll = !isNode();
      const taken = Object.entries(feeds)
        .filter(([name]) => keepsAll || (model as LoadedModel).hasInput(name))
        .map(([name, given]) => [name, "gpuDevice" in model ? feedOf(given) : given]);
      const gpuOutputs = (outputs ?? this.outputNames).filter((name) => {
        const place = targets[name] ? targets[name].location : preferredFor(name);
        return place === "gpu-buffer";
      });
      const results = await (model as DeviceModel).run(Object.fromEntries(taken), {
        outputs,
        gpuOutputs,
      });
      const tensors = Object.entries(results).map(async ([name, each]) => {
        const [target, result] = [targets[name], tensorOf(each)];
        return [name, target ? await filled(name, target, result, model as DeviceModel) : result];
      });
      try {
        return Object.fromEntries(await Promise.all(tensors));
      } catch (error) {
        for (const result of Object.values(results)) (result as Partial<GpuTensor>).dispose?.();
        throw error;
      }
    };
  }

  /** Loads a model from a URL, a path, or bytes. */
  static create(
    source: ModelSource,
    options?: InferenceSession.SessionOptions,
  ): Promise<InferenceSession>;
  static create(
    buffer: ArrayBufferLike,
    byteOffset: number,
    byteLength?: number,
    options?: InferenceSession.SessionOptions,
  ): Promise<InferenceSession>;
  static async create(source: ModelSource, ...rest: unknown[]): Promise<InferenceSession> {
    const options: InferenceSession.SessionOptions = Object(
      rest.find((each) => typeof each === "object"),
    );
    const overrides = checkedOverrides(options.freeDimensionOverrides);
    let bytes = source;
    if (typeof rest[0] === "number") {
      try {
        bytes = new DataView(
          source as ArrayBuffer,
          rest[0],
          typeof rest[1] === "number" ? rest[1] : undefined,
        );
      } catch (cause) {
        throw new FourlaneError(
          "badModel",
          "the offset and the length must lie in an ArrayBuffer",
          { cause },
        );
      }
    }
    const onGpu = gpuOptions(options.executionProviders);
    const model = await loadModel(bytes, options, onGpu);
    if (onGpu) announce(model as DeviceModel, onGpu.gpu);
    return new InferenceSession(model, overrides, options.preferredOutputLocation);
  }

  /** Computes all outputs, or those that `fetches` names. The CPU's part is done on the calling thread. */
  run(
    feeds: InferenceSession.FeedsType,
    options?: InferenceSession.RunOptions,
  ): Promise<InferenceSession.ReturnType>;
  run(
    feeds: InferenceSession.FeedsType,
    fetches: InferenceSession.FetchesType | undefined,
    options?: InferenceSession.RunOptions,
  ): Promise<InferenceSession.ReturnType>;
  async run(
    feeds: InferenceSession.FeedsType,
    second?: object,
    third?: object,
  ): Promise<InferenceSession.ReturnType> {
    if (tagOf(feeds) !== "Object" || feeds instanceof Tensor) {
      throw new FourlaneError(
        "badInput",
        "the feeds must be an object with a tensor for each input",
      );
    }
    const given: Record<string, unknown> = Object(second);
    const isTarget = (name: string): boolean =>
      given[name] === null || Object(given[name]).dims !== undefined;
    const named = Array.isArray(second) ? second : this.outputNames.filter(isTarget);
    const hasFetches = Array.isArray(second) || named.length > 0;
    if (Object(third ?? (hasFetches ? undefined : second)).terminate) {
      throw new FourlaneError("aborted", "the run was not started, since terminate is set");
    }
    // Without a prototype, since an output may be called "constructor".
    const targets = Object.create(null);
    if (!Array.isArray(second)) for (const name of named) targets[name] = given[name];
    return this.compute(feeds, hasFetches ? named : undefined, targets);
  }

  release(): Promise<void> {
    return this.handler.dispose();
  }
}

export declare namespace InferenceSession {
  /** Any other option is ignored. */
  interface SessionOptions {
    /**
     * A list of names, or of objects with a `name`. The session takes the GPU if "webgpu" comes
     * before any "wasm" and "cpu". `{ name: "webgpu", device }` gives it your own GPUDevice.
     */
    executionProviders?: unknown;
    /** With "gpu-buffer", a session on the GPU leaves all outputs there, or those of these names. */
    preferredOutputLocation?: unknown;
    externalData?: readonly (string | { path: string; data: ModelSource })[] | undefined;
    /** Fixes named sizes, in the metadata and for the feeds. */
    freeDimensionOverrides?: Readonly<Record<string, number>> | undefined;
    /** In Node, unless `env.wasm.numThreads` is set. */
    intraOpNumThreads?: number | undefined;
    [ignored: string]: unknown;
  }

  interface RunOptions {
    terminate?: boolean | undefined;
    [ignored: string]: unknown;
  }

  interface ValueMetadata {
    readonly name: string;
    readonly isTensor: true;
    readonly type: Tensor.Type;
    /** A free size is its name, or "". */
    readonly shape: readonly (number | string)[];
  }

  /** A tensor of this package, of a copy of it, or of onnxruntime. */
  interface TensorLike {
    readonly type: string;
    readonly data: unknown;
    readonly dims: readonly number[];
    readonly location?: string;
    readonly gpuBuffer?: unknown;
  }

  type FeedsType = Readonly<Record<string, TensorLike>>;
  /** Names, or for each name null or a tensor to write into. */
  type FetchesType = readonly string[] | Readonly<Record<string, TensorLike | null>>;
  type ReturnType = Record<string, Tensor>;
  type OnnxValueMapType = ReturnType;
}
