// A model in the worker, with as much of a `DeviceModel` as a session uses.

import { isTypedArray } from "../../base/arrays.ts";
import { tagOf } from "../../base/messages.ts";
import type { Tensor } from "../../base/tensor.ts";
import type { ModelSource } from "../../io/source.ts";
import type { DeviceModel, GpuFeed } from "../../model/device_model.ts";
import { buffersOf } from "../../worker/protocol.ts";
import { toSentFeeds } from "../../worker/sending.ts";
import type { LoadSettings } from "../loading.ts";
import { Channel } from "./channel.ts";
import { download, upload } from "./gpu_copies.ts";
import type { Answers } from "./protocol.ts";
import { toLoadCall, withoutProxies } from "./sending.ts";

export interface ProxyModel
  extends Pick<DeviceModel, "inputs" | "outputs" | "device" | "gpuDevice"> {
  hasInput(name: string): boolean;
  run(
    feeds: Record<string, unknown>,
    options: { outputs: readonly string[] | undefined; gpuOutputs: readonly string[] },
  ): Promise<Record<string, unknown>>;
  dispose(): Promise<void>;
}

/** What the session's script lends to this one. */
interface Caller {
  inPage(): Worker;
  /** The page's device, if the session asks for the GPU and there is one. */
  gpuDevice: GPUDevice | undefined;
  warnOfNoWorker(cause: unknown): undefined;
}

let droppedModels: FinalizationRegistry<Channel> | undefined;

const dispose = (channel: Channel): Promise<void> => channel.dispose();

const isOnGpu = (feed: unknown): feed is GpuFeed => tagOf(Object(feed).buffer) === "GPUBuffer";

function modelOn(
  channel: Channel,
  ports: Answers["load"],
  gpuDevice: GPUDevice | undefined,
): ProxyModel {
  const run: ProxyModel["run"] = async (given, options) => {
    channel.checkAlive();
    // The run may have to wait, so it takes its arguments as they are now.
    const outputs = options.outputs && Array.from(options.outputs, String);
    const entries = Object.entries(given);
    const onCpu = entries.flatMap(([name, feed]) =>
      isOnGpu(feed) ? [] : [[name, withoutProxies(feed)]],
    );
    const copied = toSentFeeds(Object.fromEntries(onCpu), false, ports.inputs) as object;
    const downloads = Promise.all(
      entries.map(async ([name, feed]) =>
        gpuDevice && isOnGpu(feed) ? [[name, await download(gpuDevice, name, feed)]] : [],
      ),
    );
    // A failure is reported in the run's turn.
    downloads.catch(() => {});
    const results: Record<string, unknown> = await channel.inTurn(async () => {
      const feeds = { ...copied, ...Object.fromEntries((await downloads).flat()) };
      return channel.call({ method: "run", feeds, outputs }, buffersOf(feeds));
    });
    for (const name of options.gpuOutputs) {
      if (gpuDevice && isTypedArray(Object(results[name]).data))
        results[name] = upload(gpuDevice, results[name] as Tensor);
    }
    return results;
  };
  const model: ProxyModel = {
    ...ports,
    ...(gpuDevice && { gpuDevice }),
    get device() {
      return channel.device;
    },
    // Only the worker knows the inputs that have defaults, so it chooses among the feeds.
    hasInput: () => true,
    run,
    dispose: () => dispose(channel),
  };
  droppedModels ??= new FinalizationRegistry(dispose);
  droppedModels.register(model, channel);
  return model;
}

/** Undefined if no worker can take the session. `source` is then untouched. */
export async function loadInWorker(
  source: ModelSource,
  settings: LoadSettings,
  { inPage, gpuDevice, warnOfNoWorker }: Caller,
): Promise<ProxyModel | undefined> {
  const channel = new Channel(inPage);
  const greeting = await channel.greeting.catch(warnOfNoWorker);
  // A worker in Node has no GPU, and a session that could have had one must not lose it.
  if (!greeting || (gpuDevice && !greeting.hasGpu)) {
    channel.close();
    return undefined;
  }
  try {
    const onGpu = gpuDevice && ({ device: "auto" } as const);
    const ports = await channel.call(...(await toLoadCall(source, { ...settings, onGpu })));
    return modelOn(channel, ports, channel.device === "webgpu" ? gpuDevice : undefined);
  } catch (error) {
    channel.close();
    throw error;
  }
}
