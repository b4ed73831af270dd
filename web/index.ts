// Each is a file of its own in the package, so a bundler drops the one that is not imported.
export * from "./core.ts";
export * from "./onnxruntime.ts";
export { default } from "./onnxruntime.ts";
