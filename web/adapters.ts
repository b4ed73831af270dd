// The script behind a generator's adapters, which only a page that uses one fetches.
export { openWithAdapter, setAdapter } from "./text/tuning/adapters.ts";
export { fineTune } from "./text/tuning/fine_tune.ts";
