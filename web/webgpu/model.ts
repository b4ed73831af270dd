// The model that `load` gives for the GPU.

import { disposeKey } from "../base/disposable.ts";
import { FourlaneError } from "../base/errors.ts";
import type { TensorInfo } from "../base/tensor.ts";
import type { DeviceFeeds, DeviceModel, DeviceRunOptions } from "../model/device_model.ts";
import type { LoadedModel } from "../model/loaded_model.ts";
import { keepSession } from "../model/session.ts";
import type { Host } from "./host.ts";
import { Runner } from "./runner.ts";
import type { GpuSession, Results, Selection } from "./session.ts";
import { createStateful } from "./stateful.ts";
import { fitsBuffer } from "./tensors.ts";

/** With `mayLeave`, the model goes on on the CPU if the GPU fails. */
export function createModel(model: LoadedModel, host: Host, mayLeave: boolean): DeviceModel {
  const runner = new Runner(model, host, mayLeave);
  const sessions = new Map<string, GpuSession>();

  function selectionOf({ outputs: wanted, gpuOutputs }: DeviceRunOptions = {}): Selection {
    const { outputPositions } = runner.parts;
    const outputs = outputPositions(wanted);
    const isNone = !gpuOutputs || (gpuOutputs as readonly string[]).length === 0;
    const asked = isNone ? [] : gpuOutputs === true ? outputs : outputPositions(gpuOutputs);
    return { outputs, staysOnGpu: asked.filter((i) => fitsBuffer(model.outputs[i] as TensorInfo)) };
  }

  function sessionFor(selection: Selection): GpuSession {
    const key = JSON.stringify(selection);
    const known = sessions.get(key);
    const session = known?.isFreed === false ? known : runner.newSession(selection);
    return keepSession(sessions, key, session);
  }

  async function run(feeds: DeviceFeeds, options?: DeviceRunOptions): Promise<Results> {
    const selection = selectionOf(options ?? undefined);
    const outputs = selection.outputs.map((i) => (model.outputs[i] as TensorInfo).name);
    return runner.serveRun<Results>(
      feeds,
      (held) => sessionFor(selection).run(held),
      (held) => model.run(held, { outputs }),
    );
  }

  const dispose = (): void => runner.dispose();
  const onDevice: DeviceModel & Pick<LoadedModel, "hasInput" | "inputType"> = {
    inputs: model.inputs,
    outputs: model.outputs,
    metadata: model.metadata,
    get device() {
      return runner.isOnGpu ? "webgpu" : "cpu";
    },
    get gpuDevice() {
      return runner.isOnGpu ? host.queue.context.device : undefined;
    },
    get placement() {
      return runner.isOnGpu ? host.placement : model.placement;
    },
    run: run as DeviceModel["run"],
    profile: (feeds, options) =>
      runner.serveRun(
        feeds,
        () =>
          Promise.reject(new FourlaneError("unsupported", "a model on the GPU cannot be profiled")),
        (held) => model.profile(held, options),
      ),
    describe: () => model.describe(),
    stateful: (carry, options) => createStateful(runner, carry, options),
    dispose,
    [disposeKey]: dispose,
    // For InferenceSession and the command.
    hasInput: (name) => model.hasInput(name),
    inputType: (name) => model.inputType(name),
  };
  return onDevice;
}
