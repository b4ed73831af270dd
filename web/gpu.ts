// The GPU's script. `load` imports it on demand, and it imports no other script.

import type { GpuScript } from "./model/device.ts";
import { contextOf } from "./webgpu/context.ts";
import { Host } from "./webgpu/host.ts";
import { createModel } from "./webgpu/model.ts";

/** @internal */
export const open: GpuScript["open"] = async (gpu, { device, precision }) => {
  const context = await contextOf(gpu);
  let host: Host;
  return {
    gpuDevice: context.device,
    newHost(runtime) {
      host = new Host(runtime, context, precision === "fast");
      return host;
    },
    modelOf: (model) => createModel(model, host, device === "auto"),
  };
};
