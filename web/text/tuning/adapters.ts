// Gives a generator another adapter, by loading its model again.

import { asBytes } from "../../base/bytes.ts";
import { FourlaneError } from "../../base/errors.ts";
import { quoted } from "../../base/messages.ts";
import { isPlace } from "../../io/location.ts";
import { open, readBytes } from "../../io/source.ts";
import type { Pipeline, PipelineOptions } from "../protocol.ts";
import { isText, refuse } from "../request.ts";
import type { Slot } from "../slot.ts";
import { keep, readKept } from "./storage.ts";

export const disposed = (): FourlaneError =>
  new FourlaneError("disposed", "the generator is disposed");

/** Lets the caller have an adapter that would otherwise be lost. */
export function carrying(error: unknown, adapter: Uint8Array | undefined): unknown {
  // Not enumerable, or logging the error would print the bytes.
  const property = { value: adapter, configurable: true };
  return adapter && error instanceof FourlaneError
    ? Object.defineProperty(error, "adapter", property)
    : error;
}

/** Stands in for a model that has made room for another, which then did not load. */
function reloadingOnUse(slot: Slot): Pipeline {
  return {
    traits: slot.pipeline.traits,
    async generate(...job) {
      await reload(slot, slot.adapter);
      return slot.pipeline.generate(...job);
    },
    dispose() {},
  };
}

/**
 * A worker gives its memory back when it ends, so it serves until the next one is ready. This
 * thread's engine never does, so there the model is freed first, once its file is known to be there.
 */
async function reload(slot: Slot, adapter: Uint8Array | undefined): Promise<void> {
  const { signal } = slot.disposal;
  // A copy, so that a passing fault of the server is not remembered.
  const files = new Map(slot.options.files);
  function makeRoom(): void {
    slot.options.files = files;
    slot.pipeline.dispose();
    slot.pipeline = reloadingOnUse(slot);
  }
  const options: PipelineOptions = {
    ...slot.options,
    ...{ adapter, signal, files, engine: "full" },
    onProgress: slot.inWorker ? undefined : makeRoom,
  };
  const pipeline = await slot.open(slot.place, options).catch((error) => {
    throw signal.aborted ? disposed() : error;
  });
  (signal.aborted ? pipeline : slot.pipeline).dispose();
  if (signal.aborted) throw disposed();
  slot.options.files = pipeline.traits.files ?? files;
  Object.assign(slot, { pipeline, adapter });
}

/** Takes over `adapter`. */
export async function useAdapter(slot: Slot, adapter: Uint8Array | undefined): Promise<void> {
  if (adapter || slot.adapter) await reload(slot, adapter);
  if (typeof slot.keepAdapterAs === "string") await keep(slot.keepAdapterAs, adapter);
}

function copyOfBytes(given: unknown, expected: string): Uint8Array {
  return (asBytes(given) ?? refuse("the adapter", expected, given)).slice();
}

export function setAdapter(slot: Slot, given: unknown): Promise<void> {
  return useAdapter(slot, given === null ? undefined : copyOfBytes(given, "bytes or null"));
}

async function readAdapter({ options, withCache }: Slot, source: unknown): Promise<Uint8Array> {
  if (!isPlace(source)) return copyOfBytes(source, "bytes, a URL or a path");
  const { signal } = options;
  return withCache(source, options, async (fetcherFor) =>
    readBytes(await open(source, signal, fetcherFor?.("adapter")), { signal }),
  );
}

/** Writes `alpha` into the file's header, so that it is kept, and so that training goes on with it. */
function withAlpha(adapter: Uint8Array, alpha: unknown): Uint8Array {
  if (alpha === undefined || alpha === null) return adapter;
  if (!(Number.isFinite(alpha) && Number(alpha) > 0))
    refuse("adapterAlpha", "a number above 0", alpha);
  let header: { __metadata__?: object };
  let end: number;
  try {
    end = 8 + new DataView(adapter.buffer).getUint32(0, true);
    header = JSON.parse(new TextDecoder().decode(adapter.subarray(8, end)));
    // The engine reads plain decimals, to six places.
    header.__metadata__ = { ...header.__metadata__, lora_alpha: Number(alpha).toFixed(6) };
  } catch {
    // The engine says what is wrong with it.
    return adapter;
  }
  const text = new TextEncoder().encode(JSON.stringify(header));
  const file = new Uint8Array(8 + text.length + adapter.subarray(end).length);
  new DataView(file.buffer).setUint32(0, text.length, true);
  file.set(text, 8);
  file.set(adapter.subarray(end), 8 + text.length);
  return file;
}

/** The first load, with the options `adapter` and `adapterAlpha`. */
export async function openWithAdapter(slot: Slot, source: unknown, alpha: unknown): Promise<void> {
  const name = slot.keepAdapterAs ?? undefined;
  if (name !== undefined && !isText(name)) refuse("keepAdapterAs", "a name", name);
  const kept = name === undefined || source === null ? undefined : await readKept(name as string);
  const isGiven = source !== undefined && source !== null;
  const adapter = kept ?? (isGiven ? withAlpha(await readAdapter(slot, source), alpha) : undefined);
  try {
    slot.pipeline = await slot.open(slot.place, { ...slot.options, adapter, engine: "full" });
  } catch (cause) {
    if (!kept || !(cause instanceof FourlaneError) || cause.code !== "badCheckpoint") throw cause;
    const problem = `the adapter that is kept as ${quoted(`${name}`)} cannot be used: ${cause.message}`;
    const fix = "Load with adapter: null to start without it. setAdapter(null) then removes it";
    throw carrying(new FourlaneError(cause.code, `${problem}. ${fix}`, { cause }), kept);
  }
  slot.adapter = adapter;
  if (name === undefined || kept || !adapter) return;
  await keep(name as string, adapter).catch((error) => {
    slot.pipeline.dispose();
    throw error;
  });
}
