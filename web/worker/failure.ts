import { type ErrorCode, FourlaneError } from "../base/errors.ts";
import { reasonOf } from "../base/messages.ts";

/** For a worker that did not start, or has crashed. */
export function workerFailure(script: string, cause: unknown): FourlaneError {
  const fix = `The page must serve ${script} from its own origin, and allow it in worker-src`;
  return new FourlaneError("initFailed", `the model's worker failed: ${reasonOf(cause)}. ${fix}`, {
    cause,
  });
}

/** What a worker has caught, in a form that keeps its code on the way to the page. */
export function toSentError(error: unknown): { code: ErrorCode; message: string } {
  return error instanceof FourlaneError
    ? { code: error.code, message: error.message }
    : { code: "internal", message: String(error) };
}
