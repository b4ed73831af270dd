import { attempt } from "../../scripts/lib/process.mjs";

export const runGenerator = (...args) =>
  attempt([process.execPath, "examples/generate_text.mjs", ...args]);
