// The script with the loop of `fourlane/text`. Only the thread that has the model imports it.
export { openPipeline } from "./text/pipeline.ts";
