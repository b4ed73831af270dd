// What `fourlane/text` and its worker share. Only this script holds Hugging Face's libraries.
export { openPipeline } from "./text/pipeline.ts";
