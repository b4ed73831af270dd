// Reads the files of a model's folder, on the disk or at a URL.

import { FourlaneError } from "../base/errors.ts";
import { quoted, quotedList, reasonOf, tagOf, withoutQuery } from "../base/messages.ts";
import { nodeModule } from "../base/node.ts";
import type { FetcherFor } from "../io/cache_hooks.ts";
import { isNodePath, localFile } from "../io/location.ts";
import { open, readBytes } from "../io/source.ts";

export type Json = Readonly<Record<string, unknown>>;

/** As the hub's repositories name them. Dynamic int8 comes last, since it harms a language model. */
const modelFiles = [
  "onnx/model_q4.onnx",
  "onnx/model_q4f16.onnx",
  "onnx/model.onnx",
  "onnx/model_fp16.onnx",
  "onnx/decoder_model_merged.onnx",
  "model.onnx",
  "decoder_model_merged.onnx",
  "onnx/model_quantized.onnx",
  "onnx/decoder_model_merged_quantized.onnx",
];

/** Object stores answer 403 for a file that they lack. */
function isAbsence(error: unknown): boolean {
  const { cause } = error as Error;
  return cause === 403 || cause === 404 || Object(cause).code === "ENOENT";
}

export class Folder {
  readonly #place: string;
  readonly #signal: AbortSignal | undefined;
  readonly #fetcherFor: FetcherFor | undefined;
  /** For messages. */
  readonly name: string;

  /** `place` is absolute. */
  constructor(place: string, signal: AbortSignal | undefined, fetcherFor?: FetcherFor) {
    this.#place = place;
    this.#signal = signal;
    this.#fetcherFor = fetcherFor;
    this.name = quoted(isNodePath(place) ? place : withoutQuery(place));
  }

  /** The folder's query, which may be a key to it, goes with each file. */
  placeOf(file: string): string {
    if (isNodePath(this.#place)) return `${this.#place}/${file}`;
    const path = file.split("/").map(encodeURIComponent).join("/");
    return this.#place.replace(/\/*(?=[?#]|$)/, `/${path}`);
  }

  /** `name` is the file's in the cache. */
  async #open(file: string, name = `/${file}`): Promise<Response | Uint8Array> {
    const place = this.placeOf(file);
    const opened = await open(place, this.#signal, this.#fetcherFor?.(name));
    if (!("headers" in opened) || !opened.headers.get("content-type")?.startsWith("text/html"))
      return opened;
    // The server of a single-page application answers every unknown path with its page.
    opened.body?.cancel().catch(() => {});
    const message = `could not read ${quoted(withoutQuery(place))}: an HTML page came in its place`;
    throw new FourlaneError("fetchFailed", message, { cause: 404 });
  }

  async text(file: string): Promise<string> {
    const bytes = await readBytes(await this.#open(file), { signal: this.#signal });
    return new TextDecoder().decode(bytes);
  }

  async json(file: string): Promise<Json> {
    const text = await this.text(file);
    try {
      const json: unknown = JSON.parse(text);
      if (tagOf(json) !== "Object") throw new Error("it holds no object");
      return json as Json;
    } catch (cause) {
      const reason = text.startsWith("version https://git-lfs")
        ? "it is a Git LFS pointer"
        : reasonOf(cause);
      const message = `${file} in ${this.name} is not the JSON that it should be: ${reason}`;
      throw new FourlaneError("badModel", message, { cause });
    }
  }

  async #has(file: string): Promise<boolean> {
    const path = localFile(this.placeOf(file));
    const disk = nodeModule<{ existsSync(path: string | URL): boolean }>("node:fs");
    if (path !== undefined && disk) return disk.existsSync(path);
    // Offline, the cached model answers to the first name that is tried.
    const response = (await optional(this.#open(file, ""))) as Response | undefined;
    response?.body?.cancel().catch(() => {});
    return response !== undefined;
  }

  /** The place of the model's ONNX file: the caller's, a usual one, or the one in a config. */
  async findModel(file: string | undefined, configured: string | undefined): Promise<string> {
    if (file?.includes("/")) return this.placeOf(file);
    const usual = [...new Set([...modelFiles, ...(configured ? [configured] : [])])];
    const candidates = file === undefined ? usual : [file, `onnx/${file}`];
    for (const candidate of candidates) {
      if (await this.#has(candidate)) return this.placeOf(candidate);
    }
    const message = `${this.name} has none of ${quotedList(candidates)}`;
    throw new FourlaneError("fetchFailed", `${message}. Name its ONNX file with the option file`);
  }
}

/** Undefined if the file is not there. Any other failure counts, or the model would run with wrong settings. */
export async function optional<Result>(reading: Promise<Result>): Promise<Result | undefined> {
  try {
    return await reading;
  } catch (error) {
    if (isAbsence(error)) return undefined;
    throw error;
  }
}
