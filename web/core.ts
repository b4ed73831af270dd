// Fourlane's own API. A page without a bundler imports this file, to download nothing else.
export type { Binding } from "./binding.ts";
export type { Engine, EngineInfo, InitOptions, LoadOptions, LoadSyncOptions } from "./engine.ts";
export { init, initSync, load } from "./engine.ts";
export type { ErrorCode } from "./errors.ts";
export { FourlaneError } from "./errors.ts";
export type { ExternalData } from "./external_data.ts";
export type { AttributeValue } from "./graph/attributes.ts";
export type { Operand, Value } from "./graph/base.ts";
export type {
  AxisOptions,
  LossOptions,
  QuantizedSoftmaxOptions,
  SeluOptions,
  SequenceMode,
} from "./graph/core.ts";
export type { Graph } from "./graph/graph.ts";
export type { OptimizerOptions, Trainer, TrainerOptions } from "./graph/trainer.ts";
export type { ElementLossOptions, ParameterOptions } from "./graph/training.ts";
export type { DeclaredTensor, Inspection, OperatorCount } from "./inspect.ts";
export { inspect } from "./inspect.ts";
export type { Limits } from "./limits.ts";
export type { Model, RunOptions } from "./model.ts";
export type { Operators } from "./operators.ts";
export type { Profile, ProfileStep } from "./profile.ts";
export type { ModelSource, Progress, ReadOptions } from "./source.ts";
export type { StatefulModel } from "./stateful.ts";
export type { DataType, Tensor as PlainTensor, TensorInfo, TensorLike } from "./tensor.ts";
