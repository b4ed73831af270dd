// `fourlane/worker`: a model in a worker of its own, so that the caller's thread stays free.
export type { ErrorCode } from "./base/errors.ts";
export { FourlaneError } from "./base/errors.ts";
export { clearCache } from "./model/cache.ts";
export type { WorkerLoadOptions } from "./worker/load.ts";
export { load } from "./worker/load.ts";
export type { WorkerModel, WorkerRunOptions, WorkerStatefulModel } from "./worker/model.ts";
