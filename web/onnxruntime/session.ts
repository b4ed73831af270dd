import { FourlaneError } from "../base/errors.ts";
import { described, quoted, tagOf } from "../base/messages.ts";
import { isNode } from "../base/node.ts";
import type { TensorInfo } from "../base/tensor.ts";
import type { ModelSource } from "../io/source.ts";
import type { DeviceModel, GpuTensor } from "../model/device_model.ts";
import type { LoadedModel } from "../model/loaded_model.ts";
import type { Model } from "../model/model.ts";
import { env } from "./env.ts";
import { announce, gpuOptions, moveInto } from "./gpu.ts";
import { type LoadSettings, loadModel } from "./loading.ts";
import type { ProxyModel } from "./proxy/model.ts";
import { loadByProxy } from "./proxy_script.ts";
import type {
  GivenRunOptions,
  GivenSessionOptions,
  InferenceSession as Public,
} from "./session_types.ts";
import { Tensor } from "./tensor.ts";
import { feedOf, resultOf } from "./values.ts";

type SessionModel = Model | DeviceModel | ProxyModel;

async function modelFor(
  source: ModelSource,
  options: Public.SessionOptions,
): Promise<SessionModel> {
  const threads = env.wasm.numThreads || (isNode() && options.intraOpNumThreads) || "auto";
  // A bare name is where to find the file, too. onnxruntime-node looks beside the model instead.
  const looksBeside = isNode() && typeof source === "string";
  const externalData = options.externalData?.flatMap((file) =>
    typeof file !== "string" ? file : looksBeside ? [] : { path: file, data: file },
  );
  const onGpu = gpuOptions(options.executionProviders);
  const settings: LoadSettings = { build: { ...env.fourlane }, threads, externalData, onGpu };
  const model =
    (env.wasm.proxy && (await loadByProxy(source, settings, options.preferredOutputLocation))) ||
    (await loadModel(source, settings));
  if (onGpu) announce(model as DeviceModel, onGpu.gpu);
  return model;
}

function checkedOverrides(
  given: Public.SessionOptions["freeDimensionOverrides"],
): Map<unknown, number> {
  for (const [name, size] of Object.entries(given ?? {})) {
    if (Number.isInteger(size) && size >= 0) continue;
    const message = `the size for ${quoted(name)} must be a whole number, 0 or more, but is ${described(size)}`;
    throw new FourlaneError("badAttribute", message);
  }
  return new Map(Object.entries(given ?? {}));
}

/** Copies a result into the tensor that the caller gave for it. */
async function filled(
  name: string,
  target: Tensor,
  result: Public.Value,
  model: DeviceModel,
): Promise<Tensor> {
  if (!(result instanceof Tensor))
    throw new FourlaneError(
      "badType",
      `output ${quoted(name)} is no tensor, so fetch it by its name`,
    );
  if (target.type !== result.type || `${target.dims}` !== `${result.dims}`) {
    const message = `output ${quoted(name)} is ${result.type}[${result.dims}], but the tensor for it is`;
    throw new FourlaneError("badShape", `${message} ${described(target.type)}[${target.dims}]`);
  }
  if (result.location === "gpu-buffer") {
    await moveInto(target.gpuBuffer, result, name, model.gpuDevice as GPUDevice);
  } else {
    const to = new Tensor(result.type, target.data, result.dims).data;
    if (Array.isArray(to)) Object.assign(to, result.data);
    else (to as Uint8Array).set(result.data as Uint8Array);
  }
  return target;
}

/** Programs know it by the types of session_types.ts. */
export class InferenceSession {
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  readonly inputMetadata: readonly Public.ValueMetadata[];
  readonly outputMetadata: readonly Public.ValueMetadata[];
  /** Libraries release a session through this. */
  readonly handler: { dispose(): Promise<void> };
  /** @internal Not a `#` field, which the proxy of a reactive framework would hide. */
  private readonly compute: (
    feeds: Public.ValueFeeds,
    outputs: string[] | undefined,
    targets: Record<string, Tensor | undefined>,
  ) => Promise<Public.ReturnType>;
  /** Where the session runs. It turns to "cpu" if the GPU fails. */
  declare readonly device: "webgpu" | "cpu";

  private constructor(model: SessionModel, overrides: Map<unknown, number>, preferred: unknown) {
    Object.defineProperty(this, "device", { get: () => model.device });
    const describe = ({ name, type, shape, container }: TensorInfo): Public.ValueMetadata => ({
      name,
      isTensor: container === undefined,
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
          const [fixed, given] = [overrides.get(size), Object(feeds[name]).dims?.[axis]];
          if (fixed === undefined || given === undefined || given === fixed) return;
          const message = `axis ${axis} of input ${quoted(name)} is overridden as ${fixed}, but has size ${given}`;
          throw new FourlaneError("badShape", message);
        });
      }
      // onnxruntime-node passes over feeds that the model lacks, and onnxruntime-web refuses them.
      const keepsAll = !isNode();
      const taken = Object.entries(feeds)
        .filter(([name]) => keepsAll || (model as LoadedModel).hasInput(name))
        .map(([name, given]) => [name, feedOf(given, "gpuDevice" in model)]);
      const gpuOutputs = (outputs ?? this.outputNames).filter((name) => {
        const place = targets[name] ? targets[name].location : preferredFor(name);
        return place === "gpu-buffer";
      });
      const run = (model as DeviceModel).run(Object.fromEntries(taken), { outputs, gpuOutputs });
      // A run that is already done fills its targets at once, since the next may take them as feeds.
      const results = "then" in run ? await run : (run as Awaited<typeof run>);
      const tensors = Object.entries(results).map(async ([name, each]) => {
        const [target, result] = [targets[name], resultOf(each)];
        return [name, target ? await filled(name, target, result, model as DeviceModel) : result];
      });
      try {
        return Object.fromEntries(await Promise.all(tensors));
      } catch (error) {
        for (const result of Object.values(results))
          (result as Partial<GpuTensor> | null)?.dispose?.();
        throw error;
      }
    };
  }

  /** Loads a model from a part of a buffer. */
  static create(
    buffer: ArrayBufferLike,
    byteOffset: number,
    byteLength?: number,
    options?: GivenSessionOptions,
  ): Promise<Public>;
  /** Loads a model from a URL, a path, or bytes. */
  static create(source: ModelSource, options?: GivenSessionOptions): Promise<Public>;
  static async create(source: ModelSource, ...rest: unknown[]): Promise<Public> {
    const options: Public.SessionOptions = Object(rest.find((each) => typeof each === "object"));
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
    const model = await modelFor(bytes, options);
    return new InferenceSession(model, overrides, options.preferredOutputLocation);
  }

  /** Computes all outputs, or those that `fetches` names. Without `env.wasm.proxy`, the CPU's part blocks your thread. */
  run(feeds: Public.ValueFeeds, options?: GivenRunOptions): Promise<Public.ReturnType>;
  run(
    feeds: Public.ValueFeeds,
    fetches: Public.FetchesType | undefined,
    options?: GivenRunOptions,
  ): Promise<Public.ReturnType>;
  async run(feeds: Public.ValueFeeds, second?: object, third?: object): Promise<Public.ReturnType> {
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

  /** Is ignored, as `enableProfiling` is. To time the steps of a run, use `model.profile`. */
  startProfiling(): void {}

  /** Is ignored too. */
  endProfiling(): void {}
}
