// The script of the worker that fine-tunes a language model once, and is then ended.

import { parentPort } from "./io/workers.ts";
import type { TuningJob, TuningNotice } from "./text/tuning/protocol.ts";
import { train } from "./text/tuning/train.ts";
import { toSentError } from "./worker/failure.ts";

const port = parentPort<TuningJob, TuningNotice>();

port.addEventListener("message", ({ data }) =>
  train(data, (notice, transfer) => port.postMessage(notice, transfer)).catch((error) =>
    port.postMessage({ error: toSentError(error) }),
  ),
);
