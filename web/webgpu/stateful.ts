import { disposeKey } from "../base/disposable.ts";
import { FourlaneError } from "../base/errors.ts";
import type { Tensor } from "../base/tensor.ts";
import type { DeviceStatefulModel } from "../model/device_model.ts";
import type { RunOptions } from "../model/model.ts";
import type { StatefulModel } from "../model/stateful.ts";
import type { Runner } from "./runner.ts";
import type { GpuSession } from "./session.ts";

export function createStateful(
  runner: Runner,
  carry: Readonly<Record<string, string>>,
  options: RunOptions | undefined,
): DeviceStatefulModel {
  const [outputs, states] = runner.parts.statesOf(carry, options?.outputs);
  const names = { carry: { ...carry }, outputs: options?.outputs?.slice() };
  let session: GpuSession | undefined;
  let cpuModel: StatefulModel | undefined;
  /** Whether the session holds the results of runs, which a new one would lack. */
  let hasState = false;
  let isDisposed = false;

  function checkUsable(): void {
    if (isDisposed) throw new FourlaneError("disposed", "the stateful model is disposed");
    if (hasState && session?.isFreed) throw runner.lossOf("the state is lost, and needs a reset");
  }
  function onGpu(): GpuSession {
    checkUsable();
    if (session?.isFreed !== false)
      session = runner.newSession({ outputs, staysOnGpu: [], states });
    return session;
  }
  function onCpu(): StatefulModel {
    checkUsable();
    cpuModel ??= runner.model.stateful(names.carry, names);
    return cpuModel;
  }
  function reset(): void {
    hasState = false;
    cpuModel?.reset();
    if (session?.isFreed === false) session.forgetStates();
  }
  function dispose(): void {
    isDisposed = true;
    session?.free();
    cpuModel?.dispose();
  }

  // The engine checks the pairs.
  (runner.isOnGpu ? onGpu : onCpu)();
  return {
    run: (feeds) =>
      runner.serveRun(
        feeds,
        async (held) => {
          const results = await onGpu().run(held);
          hasState = true;
          return results as Record<string, Tensor>;
        },
        (held) => onCpu().run(held),
      ),
    state: (input) =>
      runner.serve({
        onGpu: () => onGpu().state(runner.parts.inputPosition(input)),
        onCpu: () => onCpu().state(input),
      }),
    reset() {
      runner.checkAlive();
      if (isDisposed) checkUsable();
      runner.inTurn(reset);
    },
    dispose,
    [disposeKey]: dispose,
  };
}
