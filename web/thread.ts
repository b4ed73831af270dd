// The script of a worker thread, in a page and in Node. It joins the engine's thread pool, and stays there.
import { parentPort } from "./io/workers.ts";
import type { WorkerStart } from "./wasm/threads.ts";

const port = parentPort<WorkerStart, string>();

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
  try {
    serve(stack, thread, false);
  } catch (trap) {
    // The caller of the run cannot take a message while it waits, so it is told through the memory.
    serve(stack, thread, true);
    console.error(trap);
  }
});
