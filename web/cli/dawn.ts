// Node has no WebGPU of its own. The command takes Dawn from the user's `webgpu` package.
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { reasonOf } from "../base/messages.ts";
import type { Request } from "./arguments.ts";
import { Failure } from "./failure.ts";

function openDawn(): GPU {
  const require = createRequire(import.meta.url);
  // A command that is installed globally, or fetched by npx, is not in the user's project.
  const paths = [fileURLToPath(new URL(".", import.meta.url)), process.cwd()];
  let file: string;
  try {
    file = require.resolve("webgpu", { paths });
  } catch {
    throw new Failure("noDevice", 'the GPU needs the package "webgpu". Run npm install webgpu');
  }
  try {
    return require(file).create([]);
  } catch (error) {
    throw new Failure("noDevice", `the package "webgpu" did not start: ${reasonOf(error)}`);
  }
}

/** Dawn ends when it is collected, even while its devices are in use. */
let dawn: GPU | undefined;

export function gpuFor(device: Request["device"]): GPU | undefined {
  if (device === "cpu") return undefined;
  try {
    dawn ??= globalThis.navigator?.gpu ?? openDawn();
  } catch (error) {
    if (device === "webgpu") throw error;
    console.error(`Took the CPU, since ${reasonOf(error)}`);
  }
  return dawn;
}
