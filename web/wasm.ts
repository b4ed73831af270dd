// The other side of wasm/bindings.cpp.
import type { ErrorCode } from "./errors.ts";
import type { TensorInfo } from "./tensor.ts";

/** A place in the engine's memory. As a result, 0 means that the call failed. */
export type Address = number;

export interface Port extends TensorInfo {
  readonly hasDefault: boolean;
}

export interface WasmExports {
  readonly wasmMemory: WebAssembly.Memory;
  detachViews(): void;
  takeError(): { code: ErrorCode; message: string };
  instructionSet(): "relaxed" | "simd128";
  reserveMailbox(words: number): Address;
  loadModel(read: (offset: number, count: number, to: Address) => void, size: number): Address;
  modelPorts(model: Address, outputs: boolean): Port[];
  freeModel(model: Address): void;
  createSession(model: Address, outputCount: number): Address;
  stageInput(session: Address, input: number, rank: number): Address;
  clearInput(session: Address, input: number): void;
  run(session: Address): number;
  pinOutputs(session: Address): number;
  retireSession(session: Address): number;
  freeSession(session: Address): void;
}
