// The page's side of `env.wasm.proxy`. A session imports it on demand, and it imports no other script.

/** @internal */
export { loadInWorker } from "./onnxruntime/proxy/model.ts";
