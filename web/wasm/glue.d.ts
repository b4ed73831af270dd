// Emscripten's output, which the build puts in the place of this name.
declare module "fourlane:glue" {
  /** Starts the module at once, and adds its exports to `module`. See wasm/glue_hooks.js. */
  export default function startModule(module: {
    wasmMemory: WebAssembly.Memory;
    instantiate(imports: WebAssembly.Imports): WebAssembly.Instance;
  }): unknown;
}
