// The functions that the C++ in the top-level wasm/ folder exports, and the types that they take.

import type { ErrorCode } from "../base/errors.ts";
import type { Feed } from "../base/feeds.ts";
import type { DataType, TensorInfo } from "../base/tensor.ts";
import type { DeviceHost } from "./device_host.ts";

/** A place in the engine's memory. As a result, 0 means that the call failed. */
export type Address = number;

export interface Port extends TensorInfo {
  readonly hasDefault: boolean;
}

/** The kinds are the letters of Attribute::Kind. A tensor is passed by `newTensor`. */
export type WasmAttribute = { name: string } & (
  | { kind: "i" | "I"; values: bigint[] }
  | { kind: "f" | "F"; values: number[] }
  | { kind: "s" | "S" | "t"; values: string[] }
);

/** File 0 is the model, and any others hold its weights. */
export interface ModelFiles {
  /** Told how long a file of weights must at least be, before that file is asked for. */
  expect(name: string, leastSize: number): void;
  /** The number of a file of weights, or 0 if it is not there. */
  find(name: string): number;
  size(file: number): number;
  read(file: number, offset: number, count: number, to: Address): void;
}

/** Receives a profile. The shape of each step is in the mailbox. */
export interface ProfileSink {
  weightBytes: number;
  activationBytes: number;
  now(): number;
  add(name: string, opType: string, kernel: string, rank: number, milliseconds: number): void;
}

export interface OutlineSink {
  opset: number;
  inputs: Port[];
  outputs: Port[];
  externalData: string[];
  metadata: [key: string, value: string][];
  add(operator: string, count: number, isSupported: boolean): void;
}

/** Receives a file. Each piece lasts only as long as the call. */
export interface Pieces {
  take(address: Address, size: number): void;
}

/** What is left out has its default. `kind` is a position in Optimizer::Kind. */
export type TrainerSettings = Readonly<Record<string, number | undefined>> & { kind: number };

export interface LoraTargets {
  targets: string[];
  /** Returns 1 or 0. */
  matches(target: string, name: string): number;
}

export interface LoraSettings extends LoraTargets {
  rank: number | undefined;
  alpha: number | undefined;
  seed: number | undefined;
  adapter: ModelFiles | undefined;
}

export interface Weights {
  name: string;
  shape: number[];
  address: Address;
}

/** A tensor of a sequence, a map or an optional: see base/containers.ts. */
export interface PlacedPart {
  type: DataType;
  shape: number[];
  address: Address;
}

export interface WasmExports {
  readonly wasmMemory: WebAssembly.Memory;
  readonly maxBytes: number;
  onGrowth?: () => void;
  detachViews(): void;
  readText(start: Address, length: number): string;
  workerEntry(): number;
  newStack(): Address;
  useThreads(count: number): void;
  abandonJob(): void;
  stopWorkers(): void;
  takeError(): { code: ErrorCode; message: string };
  instructionSet(): "relaxed" | "simd128";
  useTwelveSums(): void;
  limitLoops(iterations: number): void;
  reserveMailbox(words: number): Address;
  loadModel(
    files: ModelFiles,
    precision: number,
    lastPosition: readonly string[],
    device: DeviceHost | undefined,
  ): Address;
  modelPorts(model: Address, outputs: boolean): Port[];
  modelMetadata(model: Address): [key: string, value: string][];
  describeModel(model: Address, holder: { text: string }): number;
  profile(session: Address, sink: ProfileSink): number;
  freeModel(model: Address): void;
  createSession(model: Address, outputCount: number, stateCount: number): Address;
  stageInput(session: Address, input: number, rank: number): Address;
  clearInput(session: Address, input: number): void;
  /** Returns 2 if the run waits for a readback from a device. It is then to be resumed. */
  run(session: Address, resumes: 0 | 1): number;
  postState(session: Address, input: number): number;
  /** Returns 1 if a new session could not take its place. */
  shrinkSession(session: Address): number;
  pinOutputs(session: Address): number;
  retireSession(session: Address): number;
  freeSession(session: Address): void;
  leaveDevice(model: Address): number;
  inputBuffer(session: Address, input: number, bytes: number): Address;
  leaveOnDevice(session: Address, output: number): number;
  postDeviceOutput(session: Address, output: number): void;
  postDeviceState(session: Address, input: number): void;
}

/** Those of wasm/full/, which the lite engine lacks. */
export interface FullExports {
  outlineModel(files: ModelFiles, sink: OutlineSink): number;
  listFullOperators(model: Address, names: string[]): void;
  /** Lists in `placed` where the elements of each part go. It takes those of strings itself. */
  stageContainer(
    session: Address,
    input: number,
    parts: Feed[] | null,
    placed: PlacedPart[],
  ): number;
  /** Of an output, or with `isState` of an input. Returns 2 for an empty optional. */
  listParts(session: Address, position: number, isState: boolean, placed: PlacedPart[]): number;
  feedStrings(session: Address, input: number, rank: number, strings: string[]): number;
  readStrings(strings: Address, count: number, holder: { data: string[] | undefined }): number;
  createGraph(): Address;
  freeGraph(graph: Address): void;
  addInput(graph: Address, name: string, type: number, shape: TensorInfo["shape"]): number;
  newTensor(graph: Address, type: number, rank: number): Address;
  newStrings(graph: Address, rank: number, strings: string[]): number;
  addConstant(graph: Address): number;
  addOp(
    graph: Address,
    opType: string,
    inputCount: number,
    attributes: WasmAttribute[],
    outputCount: number,
    name: string,
  ): number;
  describeValue(graph: Address, value: number, list: Port[]): number;
  buildModel(graph: Address, names: string[]): Address;
  loadGraph(files: ModelFiles): Address;
  addParameter(
    graph: Address,
    name: string,
    kind: number,
    rank: number,
    seed: number,
    deviation: number,
  ): number;
  findValue(graph: Address, name: string): number;
  listParameters(graph: Address, names: string[]): number;
  /** As `loadModel`. */
  loadAdapted(
    files: ModelFiles,
    precision: number,
    lastPosition: readonly string[],
    device: DeviceHost | undefined,
    adapter: ModelFiles | undefined,
    alpha: number | undefined,
  ): Address;
  addLora(graph: Address, settings: LoraSettings, factors: number[]): number;
  addGradients(graph: Address, y: number, count: number, dy: number): number;
  writeGraph(graph: Address, names: string[], pieces: Pieces): number;
  createTrainer(
    graph: Address,
    loss: number,
    parameterCount: number,
    settings: TrainerSettings,
  ): Address;
  freeTrainer(trainer: Address): void;
  trainerModel(trainer: Address, names: string[] | null, sharesWeights: boolean): Address;
  takeStep(trainer: Address, session: Address, index: number, count: number): Address;
  releaseOutputs(session: Address): void;
  trainerSteps(trainer: Address): number;
  learningRate(trainer: Address): number;
  setLearningRate(trainer: Address, rate: number): number;
  listWeights(trainer: Address, list: Weights[]): number;
  writeTrained(trainer: Address, names: string[] | null, pieces: Pieces): number;
  writeAdapter(trainer: Address, pieces: Pieces): number;
  restoreTrainer(trainer: Address, files: ModelFiles): number;
}
