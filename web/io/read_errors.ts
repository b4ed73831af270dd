// Says why a URL or a path could not be read.

import { FourlaneError } from "../base/errors.ts";
import { quoted, reasonOf, withoutQuery } from "../base/messages.ts";
import { checkNotAborted, untilAborted } from "./abort.ts";
import { isNodePath } from "./location.ts";

/** `cause` is an HTTP status, or else the error of `fetch` or of the file system. */
export function unreadable(place: string, cause: unknown): FourlaneError {
  // The error of `fetch` may repeat the URL.
  const shown = isNodePath(place) ? String : withoutQuery;
  const reason = typeof cause === "number" ? `status ${cause}` : reasonOf(cause);
  const message = `could not read ${quoted(shown(place))}: ${shown(reason)}`;
  return new FourlaneError("fetchFailed", message, { cause });
}

/**
 * Turns an error of `fetch` or of the file system into a FourlaneError. `place` is a URL or a path.
 */
export async function reading<Result>(
  place: string,
  signal: AbortSignal | undefined,
  start: () => Promise<Result>,
): Promise<Result> {
  try {
    return await untilAborted(start(), signal);
  } catch (cause) {
    checkNotAborted(signal);
    throw cause instanceof FourlaneError ? cause : unreadable(place, cause);
  }
}

/** Returns the response if it has a successful status. */
export function checkStatus(response: Response, place = "the response"): Response {
  if (response.ok) return response;
  response.body?.cancel().catch(() => {});
  throw unreadable(response.url || place, response.status);
}
