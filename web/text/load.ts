import { absolute, isPlace } from "../io/location.ts";
import { checkedReadOptions } from "../io/read_options.ts";
import type { DeviceOptions } from "../model/device_model.ts";
import type { LoadOptions } from "../model/load.ts";
import { checkedModelOptions } from "../model/options.ts";
import { staysHere } from "../worker/sending.ts";
import { generatorOn, type TextGenerator } from "./generator.ts";
import { openPipeline } from "./pipeline.ts";
import { openInWorker } from "./remote.ts";
import { refuse } from "./request.ts";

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
  /** It is passed on to `load`, which does not keep files yet. */
  cache?: boolean | undefined;
}

/** Loads a language model from a folder that is laid out as on the Hugging Face hub. */
export async function loadGenerator(
  folder: string | URL,
  options?: GeneratorOptions,
): Promise<TextGenerator> {
  if (!isPlace(folder) || folder === "") refuse("the model's folder", "a URL or a path", folder);
  const { worker, file, cache, ...forLoad } = options ?? {};
  const { device, gpu, threads, simd, wasm, maxMemoryBytes } = forLoad;
  const inWorker = worker ?? ("document" in globalThis && !gpu);
  if (typeof inWorker !== "boolean") refuse("worker", "true or false", worker);
  if (typeof (file ?? "") !== "string" || file === "") refuse("file", "the name of a file", file);
  if (inWorker && gpu) staysHere("the option gpu");
  const { signal, onProgress } = checkedReadOptions(forLoad);
  const { precision } = checkedModelOptions({ ...forLoad, precision: forLoad.precision ?? "fast" });
  const open = inWorker ? openInWorker : openPipeline;
  const pipeline = await open(absolute(folder), {
    ...{ signal, onProgress, device, gpu, threads, simd, maxMemoryBytes, precision, cache },
    file: file ?? undefined,
    // A worker's own URL is not the page's.
    wasm: isPlace(wasm) ? absolute(wasm) : wasm,
    // Only the full engine has the fast products.
    engine: precision === "fast" ? "full" : undefined,
  });
  return generatorOn(pipeline);
}
