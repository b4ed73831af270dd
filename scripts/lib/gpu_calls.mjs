// Counts what an engine asks of WebGPU, in Node or in a page.

/**
 * @typedef {object} Counts
 * @property {number} submits
 * @property {number} readbacks Buffers mapped for reading.
 * @property {number} dispatches Direct and indirect, as they are encoded.
 * @property {number} buffers
 * @property {number} bindGroups
 * @property {number} pipelines
 * @property {number} liveBytes Of the buffers that are not destroyed. A reset keeps it.
 */

const noCalls = {
  submits: 0,
  readbacks: 0,
  dispatches: 0,
  buffers: 0,
  bindGroups: 0,
  pipelines: 0,
};
const mapForReading = 1;

/**
 * Tells `observe` of each call of a method. The object stays itself: WebGPU refuses a proxy.
 * @template {string} Name
 * @template {Record<Name, (...args: any[]) => any>} Target
 * @param {Target} target
 * @param {Name} name
 * @param {(result: ReturnType<Target[Name]>, args: Parameters<Target[Name]>) => unknown} observe
 */
function after(target, name, observe) {
  const method = target[name];
  /** @param {Parameters<Target[Name]>} args */
  function value(...args) {
    const result = method.apply(target, args);
    observe(result, args);
    return result;
  }
  Object.defineProperty(target, name, { value, configurable: true, writable: true });
}

/** @param {GPUDevice} device @param {Counts} counts */
function watchBuffers(device, counts) {
  /** @type {Set<{ size: number }>} Not the buffers, which may still be collected. */
  const live = new Set();
  /** @param {{ size: number }} entry */
  function release(entry) {
    if (live.delete(entry)) counts.liveBytes -= entry.size;
  }
  after(device, "createBuffer", (buffer, [{ size }]) => {
    const entry = { size };
    live.add(entry);
    counts.buffers++;
    counts.liveBytes += size;
    after(buffer, "destroy", () => release(entry));
    after(buffer, "mapAsync", (_, [mode]) => {
      if (mode === mapForReading) counts.readbacks++;
    });
  });
  after(device, "destroy", () => live.forEach(release));
}

/** @param {GPUDevice} device @param {Counts} counts */
function watchDevice(device, counts) {
  // Dawn makes a new object each time that the queue is read.
  Object.defineProperty(device, "queue", { value: device.queue, configurable: true });
  after(device.queue, "submit", () => counts.submits++);
  after(device, "createBindGroup", () => counts.bindGroups++);
  after(device, "createComputePipeline", () => counts.pipelines++);
  after(device, "createComputePipelineAsync", () => counts.pipelines++);
  after(device, "createCommandEncoder", (encoder) =>
    after(encoder, "beginComputePass", (pass) => {
      after(pass, "dispatchWorkgroups", () => counts.dispatches++);
      after(pass, "dispatchWorkgroupsIndirect", () => counts.dispatches++);
    }),
  );
  watchBuffers(device, counts);
}

/**
 * Returns a GPU whose devices add to `counts`. Those of `gpu` itself do not.
 * @param {GPU} gpu
 */
export function countCalls(gpu) {
  /** @type {Counts} */
  const counts = { ...noCalls, liveBytes: 0 };
  const counting = {
    get wgslLanguageFeatures() {
      return gpu.wgslLanguageFeatures;
    },
    getPreferredCanvasFormat: () => gpu.getPreferredCanvasFormat(),
    /** @param {GPURequestAdapterOptions} [options] */
    async requestAdapter(options) {
      const adapter = await gpu.requestAdapter(options);
      if (!adapter) return null;
      const requestDevice = adapter.requestDevice.bind(adapter);
      /** @param {GPUDeviceDescriptor} [descriptor] */
      async function value(descriptor) {
        const device = await requestDevice(descriptor);
        watchDevice(device, counts);
        return device;
      }
      return Object.defineProperty(adapter, "requestDevice", {
        value,
        configurable: true,
        writable: true,
      });
    },
  };
  return {
    gpu: /** @type {GPU} */ (counting),
    counts,
    reset() {
      Object.assign(counts, noCalls);
    },
  };
}
