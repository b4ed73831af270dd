import type { Bytes } from "../base/bytes.ts";
import { FourlaneError } from "../base/errors.ts";
import { reasonOf } from "../base/messages.ts";
import { untilAborted } from "../io/abort.ts";
import { absolute, isPlace } from "../io/location.ts";
import { checkedReadOptions } from "../io/read_options.ts";
import { withCache } from "../model/cache.ts";
import type { DeviceOptions } from "../model/device_model.ts";
import type { LoadOptions } from "../model/load.ts";
import { checkedModelOptions } from "../model/options.ts";
import { staysHere } from "../worker/sending.ts";
import { generatorOn, type TextGenerator } from "./generator.ts";
import type { Pipeline, PipelineOptions } from "./protocol.ts";
import { openInWorker } from "./remote.ts";
import { refuse } from "./request.ts";
import { importAdapters, newTuningWorker, type Slot } from "./slot.ts";

/** Options for `loadGenerator`. */
export interface GeneratorOptions
  extends Pick<
      LoadOptions,
      "signal" | "onProgress" | "threads" | "simd" | "wasm" | "maxMemoryBytes"
    >,
    Pick<DeviceOptions, "gpu"> {
  /** Where the model runs. The default is "cpu". "auto" takes the GPU if there is one. */
  device?: "cpu" | "webgpu" | "auto" | undefined;
  /** As for `load`, but the default is "fast". */
  precision?: "exact" | "default" | "fast" | undefined;
  /** The ONNX file in the folder, such as "onnx/model_fp16.onnx". By default it is looked for. */
  file?: string | undefined;
  /**
   * Whether the model, the tokenizer and the loop run in a worker. That is the default in a page,
   * unless you pass `gpu`, which cannot be sent to one.
   */
  worker?: boolean | undefined;
  /** Keeps the model, the tokenizer and the configs for later visits, which then work offline. */
  cache?: boolean | undefined;
  /**
   * An adapter to answer with, such as one from `fineTune`: its bytes, its URL, or in Node its path.
   * With null, the generator starts without one, even if one is kept.
   */
  adapter?: Bytes | string | URL | null | undefined;
  /** The alpha of `adapter`, if that is a file of PEFT's, which does not hold it. */
  adapterAlpha?: number | undefined;
  /**
   * Stores each adapter that the generator gets under this name, and loads it on the next visit.
   * An adapter that is kept takes the place of the option `adapter`.
   */
  keepAdapterAs?: string | undefined;
}

/** A bundler splits the engine off here, so a page whose model is in a worker does not fetch it twice. */
async function openHere(place: string, options: PipelineOptions): Promise<Pipeline> {
  const importing = import("./pipeline.ts").catch((cause: unknown) => {
    const message = `could not import text_pipeline.js: ${reasonOf(cause)}`;
    throw new FourlaneError("initFailed", message, { cause });
  });
  return (await untilAborted(importing, options.signal)).openPipeline(place, options);
}

/** Loads a language model from a folder that is laid out as on the Hugging Face hub. */
export async function loadGenerator(
  folder: string | URL,
  options?: GeneratorOptions,
): Promise<TextGenerator> {
  if (!isPlace(folder) || folder === "") refuse("the model's folder", "a URL or a path", folder);
  const { worker, file, adapter, adapterAlpha, keepAdapterAs, ...forLoad } = options ?? {};
  const { device, gpu, threads, simd, wasm, maxMemoryBytes } = forLoad;
  const inWorker = worker ?? ("document" in globalThis && !gpu);
  if (typeof inWorker !== "boolean") refuse("worker", "true or false", worker);
  if (typeof (file ?? "") !== "string" || file === "") refuse("file", "the name of a file", file);
  if (inWorker && gpu) staysHere("the option gpu");
  const { signal, onProgress, cache } = checkedReadOptions(forLoad);
  const { precision } = checkedModelOptions({ ...forLoad, precision: forLoad.precision ?? "fast" });
  const open = inWorker ? openInWorker : openHere;
  const place = absolute(folder);
  const forPipeline: PipelineOptions = {
    ...{ signal, onProgress, device, gpu, threads, simd, maxMemoryBytes, precision, cache },
    file: file ?? undefined,
    // A worker's own URL is not the page's.
    wasm: isPlace(wasm) ? absolute(wasm) : wasm,
    // Only the full engine has the fast products.
    engine: precision === "fast" ? "full" : undefined,
  };
  const slot = {
    ...{ place, options: forPipeline, inWorker, keepAdapterAs, open, withCache, newTuningWorker },
    disposal: new AbortController(),
  } as Omit<Slot, "pipeline"> as Slot;
  if ((adapter ?? keepAdapterAs ?? null) === null) slot.pipeline = await open(place, forPipeline);
  else await (await importAdapters(slot)).openWithAdapter(slot, adapter, adapterAlpha);
  return generatorOn(slot);
}
