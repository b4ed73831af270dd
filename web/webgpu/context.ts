// A GPUDevice, and what all models on it share: its abilities, its pipelines and its failures.

import { FourlaneError } from "../base/errors.ts";
import { described, escaped, reasonOf } from "../base/messages.ts";

/** The most words of parameters that one dispatch has. */
export const mostParameters = 512;

const computeStage = 4;

export interface Shader {
  readonly code: string;
  /** For each storage binding. They follow the parameters, which are binding 0. */
  readonly writes: readonly boolean[];
}

export interface Pipeline {
  readonly id: number;
  readonly layout: GPUBindGroupLayout;
  readonly ready: Promise<unknown>;
  compiled?: GPUComputePipeline;
}

const compileFailures = new WeakSet<FourlaneError>();

/** Whether the GPU has refused a call, as it does one with a buffer that is destroyed or another device's. */
export const isRefusal = (error: FourlaneError): boolean =>
  error.code === "deviceFailed" && !compileFailures.has(error);

export class Context {
  readonly device: GPUDevice;
  /** Where the device came from, unless it is the caller's. Dawn crashes if this is collected. */
  readonly gpu: GPU | undefined;
  /** The bytes of the largest binding, and how many bindings a shader may have. */
  readonly largestBinding: number;
  readonly mostBindings: number;
  /** Set once the device is lost. */
  loss: FourlaneError | undefined;
  readonly #lost: Promise<unknown>;
  readonly #pipelines = new Map<string, Pipeline>();
  readonly #numbers = new Map<string, number>();
  #pipelineCount = 0;

  constructor(device: GPUDevice, gpu?: GPU) {
    this.device = device;
    this.gpu = gpu;
    const { limits } = device;
    const largest = Math.min(limits.maxStorageBufferBindingSize, limits.maxBufferSize, 2 ** 31 - 1);
    this.largestBinding = largest - (largest % 16);
    this.mostBindings = Math.min(limits.maxStorageBuffersPerShaderStage, 16);
    this.#lost = device.lost.then(({ reason, message }) => {
      this.loss = new FourlaneError(
        "deviceLost",
        `the GPU device is lost (${reason}): ${escaped(message)}`,
      );
    });
  }

  /** A short name for a long text. */
  numberOf(text: string): number {
    if (!this.#numbers.has(text)) this.#numbers.set(text, this.#numbers.size);
    return this.#numbers.get(text) as number;
  }

  /** Starts to compile the shader, unless one of this key is known. Call it inside `watch`. */
  pipeline(key: string, write: () => Shader): Pipeline {
    const known = this.#pipelines.get(key);
    if (known) return known;
    const { device } = this;
    const { code, writes } = write();
    const buffers: GPUBufferBindingLayout[] = [
      { type: "uniform", hasDynamicOffset: true },
      ...writes.map(
        (is): GPUBufferBindingLayout => ({ type: is ? "storage" : "read-only-storage" }),
      ),
    ];
    const layout = device.createBindGroupLayout({
      entries: buffers.map((buffer, binding) => ({ binding, visibility: computeStage, buffer })),
    });
    const compiling = device.createComputePipelineAsync({
      layout: device.createPipelineLayout({ bindGroupLayouts: [layout] }),
      compute: { module: device.createShaderModule({ code }), entryPoint: "main" },
    });
    const ready = compiling.then(
      (compiled) => {
        pipeline.compiled = compiled;
      },
      (cause) => {
        this.#pipelines.delete(key);
        const message = `the GPU could not compile a shader: ${reasonOf(cause)}`;
        const failure = new FourlaneError("deviceFailed", message, { cause });
        compileFailures.add(failure);
        throw failure;
      },
    );
    // A batch that is dropped never waits for it.
    ready.catch(() => {});
    const pipeline: Pipeline = { id: this.#pipelineCount++, layout, ready };
    this.#pipelines.set(key, pipeline);
    return pipeline;
  }

  /** Calls `work`, and adds to `reports` what the GPU will say of the calls that it makes. */
  watch<Result>(reports: Promise<unknown>[], work: () => Result): Result {
    const filters = ["validation", "internal", "out-of-memory"] as const;
    for (const filter of filters) this.device.pushErrorScope(filter);
    try {
      return work();
    } finally {
      for (const filter of [...filters].reverse()) {
        const report = this.device.popErrorScope().then((cause) => {
          if (cause === null) return;
          const reason = escaped(cause.message.replace(/\s+/g, " ").trim());
          throw filter === "out-of-memory"
            ? new FourlaneError("outOfMemory", `the GPU is out of memory: ${reason}`, { cause })
            : new FourlaneError("deviceFailed", `the GPU has refused a call: ${reason}`, { cause });
        });
        report.catch(() => {});
        reports.push(report);
      }
    }
  }

  /** Waits for all of `reports`, and throws the failure that has caused the others. */
  async settle(reports: readonly Promise<unknown>[]): Promise<void> {
    const failures = (await Promise.allSettled(reports)).flatMap((report) =>
      report.status === "rejected" ? [report.reason] : [],
    );
    const named = failures.filter((failure) => failure instanceof FourlaneError);
    // A mapping may fail shortly before the loss of the device is told.
    if (failures.length > named.length)
      await Promise.race([this.#lost, new Promise((resolve) => setTimeout(resolve, 50))]);
    if (this.loss) throw this.loss;
    if (failures.length === 0) return;
    const [cause] = failures;
    throw (
      named.find(({ code }) => code === "outOfMemory") ??
      named.find((failure) => compileFailures.has(failure)) ??
      named[0] ??
      new FourlaneError("deviceFailed", `the GPU has failed: ${reasonOf(cause)}`, { cause })
    );
  }
}

async function requestContext(gpu: GPU): Promise<Context> {
  const adapter = await gpu.requestAdapter({ powerPreference: "high-performance" });
  if (!adapter) throw new Error("the host has no adapter for it");
  const { maxBufferSize, maxStorageBufferBindingSize, maxStorageBuffersPerShaderStage } =
    adapter.limits;
  const device = await adapter.requestDevice({
    requiredFeatures: (["subgroups", "shader-f16"] as const).filter((name) =>
      adapter.features.has(name),
    ),
    requiredLimits: { maxBufferSize, maxStorageBufferBindingSize, maxStorageBuffersPerShaderStage },
  });
  const context = new Context(device, gpu);
  contexts.set(device, Promise.resolve(context));
  return context;
}

/** By the GPU or the GPUDevice that the caller gave. */
const contexts = new WeakMap<object, Promise<Context>>();

/** A device that was requested here is replaced once it is lost. */
export async function contextOf(given: object): Promise<Context> {
  const isGpu = typeof (given as GPU).requestAdapter === "function";
  if (!isGpu && typeof (given as GPUDevice).createBuffer !== "function")
    throw new FourlaneError(
      "badInput",
      `gpu must be a GPU or a GPUDevice, but is ${described(given)}`,
    );
  const known = contexts.get(given);
  const context = await known?.catch(() => undefined);
  if (context && !context.loss) return context;
  if (context && !isGpu) throw new Error(context.loss?.message);
  // Another load may have asked for a device meanwhile.
  if (contexts.get(given) === known)
    contexts.set(
      given,
      isGpu ? requestContext(given as GPU) : Promise.resolve(new Context(given as GPUDevice)),
    );
  return contexts.get(given) as Promise<Context>;
}
