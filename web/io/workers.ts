// The two ends of a worker, alike in a page and in Node.
import { nodeModule } from "../base/node.ts";

export interface Port<Received, Sent> {
  postMessage(message: Sent, transfer?: Transferable[]): void;
  addEventListener(type: "message", listener: (event: { data: Received }) => void): void;
}

/** Inside a worker. */
export function parentPort<Received, Sent>(): Port<Received, Sent> {
  const node = nodeModule<{ parentPort?: Port<Received, Sent> }>("node:worker_threads");
  return node?.parentPort ?? (globalThis as unknown as Port<Received, Sent>);
}

export interface Thread<Sent> {
  postMessage(message: Sent, transfer?: ArrayBuffer[]): void;
  terminate(): unknown;
  /** In Node: whether the process waits for it. */
  ref?(): void;
  unref?(): void;
}

interface NodeThread<Sent> extends Thread<Sent> {
  on(event: string, listener: (value: never) => void): void;
}

/**
 * Starts `file`, which lies beside the package's other scripts. Bundlers find it only by the very
 * expression in `inPage`. A Node process does not wait for it. There, `onError` is also called
 * when it ends, even after an error or `terminate`.
 */
export function spawn<Sent, Received>(
  file: string,
  inPage: () => Worker,
  onMessage: (message: Received) => void,
  onError: (cause: unknown) => void,
): Thread<Sent> {
  const node = nodeModule<{ Worker: new (url: URL, options: object) => NodeThread<Sent> }>(
    "node:worker_threads",
  );
  if (node !== undefined) {
    // Apart, so that a bundler does not take this for a second copy of the file.
    const { url } = import.meta;
    // The flags of the main script, such as --input-type, are not for this one.
    const thread = new node.Worker(new URL(file, url), { execArgv: [] });
    thread.on("message", onMessage);
    thread.on("error", onError);
    // Other code can end a worker, or make it exit, without any error.
    thread.on("exit", () => onError(`${file} has ended`));
    thread.unref?.();
    return thread;
  }
  const worker = inPage();
  worker.onmessage = ({ data }) => onMessage(data);
  worker.onerror = (event) => {
    event.preventDefault();
    onError(event.message || `${file} did not load, or the page's policy forbids it`);
  };
  return worker as Thread<Sent>;
}
