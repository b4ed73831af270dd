export type { Binding } from "./binding.ts";
export type { Engine, EngineInfo, InitOptions, LoadOptions } from "./engine.ts";
export { init, initSync, load } from "./engine.ts";
export type { ErrorCode } from "./errors.ts";
export { FourlaneError } from "./errors.ts";
export type { Model, RunOptions } from "./model.ts";
export type { ModelSource, Progress, ReadOptions } from "./source.ts";
export type { DataType, Tensor, TensorInfo, TensorLike } from "./tensor.ts";
