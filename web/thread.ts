// The script of a worker thread, in a page and in Node. It joins the engine's pool, and stays there.
import type { WorkerStart } from "./threads.ts";

interface Port {
  postMessage(message: unknown): void;
  addEventListener(type: "message", listener: (event: { data: WorkerStart }) => void): void;
}

const { process } = globalThis as {
  process?: { getBuiltinModule?(name: string): { parentPort?: Port } };
};
const port =
  process?.getBuiltinModule?.("node:worker_threads").parentPort ?? (globalThis as unknown as Port);

function refuse(): never {
  throw new Error("a worker of Fourlane called JavaScript");
}

port.addEventListener("message", ({ data: { module, memory, entry, stack, thread } }) => {
  const imports: Record<string, WebAssembly.ModuleImports> = {};
  for (const { module: from, name, kind } of WebAssembly.Module.imports(module)) {
    imports[from] = { ...imports[from], [name]: kind === "memory" ? memory : refuse };
  }
  const { exports } = new WebAssembly.Instance(module, imports);
  const table = Object.values(exports).find((each) => each instanceof WebAssembly.Table);
  const serve = table?.get(entry);
  port.postMessage("ready");
  serve(stack, thread);
});
