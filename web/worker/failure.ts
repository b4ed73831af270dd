import { FourlaneError } from "../base/errors.ts";
import { reasonOf } from "../base/messages.ts";

/** For a worker that did not start, or has crashed. */
export function workerFailure(script: string, cause: unknown): FourlaneError {
  const fix = `The page must serve ${script} from its own origin, and allow it in worker-src`;
  return new FourlaneError("initFailed", `the model's worker failed: ${reasonOf(cause)}. ${fix}`, {
    cause,
  });
}
