// Fourlane's own API. A page without a bundler imports this file, to download nothing else.

export type { ErrorCode } from "./base/errors.ts";
export { FourlaneError } from "./base/errors.ts";
export type {
  DataType,
  ElementType,
  Tensor as PlainTensor,
  TensorInfo,
  TensorLike,
} from "./base/tensor.ts";
export type { ModelFeed, ModelValue } from "./base/values.ts";
export type { AttributeValue } from "./graph/attributes.ts";
export type {
  AxisOptions,
  LossOptions,
  QuantizedSoftmaxOptions,
  SeluOptions,
  SequenceMode,
} from "./graph/core_methods.ts";
export type { Engine, EngineInfo, LoadSyncOptions } from "./graph/engine.ts";
export { init, initSync } from "./graph/engine.ts";
export type { Graph } from "./graph/graph.ts";
export type { LoraOptions } from "./graph/lora.ts";
export type { Operators } from "./graph/operators.ts";
export type { OptimizerOptions } from "./graph/optimizer.ts";
export type { Trainer, TrainerOptions } from "./graph/trainer.ts";
export type { ElementLossOptions, ParameterOptions } from "./graph/training.ts";
export type { Operand, Value } from "./graph/value.ts";
export type { ExternalData } from "./io/external_data.ts";
export type { ModelSource, Progress, ReadOptions } from "./io/source.ts";
export type { Binding } from "./model/binding.ts";
export { clearCache } from "./model/cache.ts";
export type {
  CpuNode,
  DeviceModel,
  DeviceRunOptions,
  DeviceStatefulModel,
  GpuFeed,
  GpuTensor,
} from "./model/device_model.ts";
export type { Inspection } from "./model/inspect.ts";
export { inspect } from "./model/inspect.ts";
export type { DeviceLoadOptions, LoadOptions } from "./model/load.ts";
export { load } from "./model/load.ts";
export type { Model, RunOptions } from "./model/model.ts";
export type { ModelOptions } from "./model/options.ts";
export type { DeclaredTensor, OperatorCount, Outline } from "./model/outline.ts";
export { outline } from "./model/outline.ts";
export type { Profile, ProfileStep } from "./model/profile.ts";
export type { StatefulModel } from "./model/stateful.ts";
export type { Limits } from "./wasm/limits.ts";
export type { EngineName, InitOptions } from "./wasm/options.ts";
