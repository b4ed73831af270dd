// Real devices that fail on demand, or that have small limits.
import assert from "node:assert/strict";
import { globals } from "webgpu";
import { plainDevice } from "./dawn.mjs";

/** `replacement` gets the method, and then its arguments. WebGPU would refuse a proxy. */
function wrap(target, name, replacement) {
  const method = target[name].bind(target);
  const value = (...args) => replacement(method, ...args);
  Object.defineProperty(target, name, { value, configurable: true, writable: true });
}

/** As WebGPU has it: the buffer is invalid, and the innermost scope for such errors gets one. */
function failAllocations(device, faults) {
  const scopes = [];
  wrap(device, "pushErrorScope", (push, filter) => {
    scopes.push({ filter });
    push(filter);
  });
  wrap(device, "popErrorScope", (pop) => {
    const { error } = scopes.pop();
    return pop().then((real) => error ?? real);
  });
  wrap(device, "createBuffer", (create, descriptor) => {
    if (faults.buffersLeft-- > 0) return create(descriptor);
    const scope = scopes.findLast(({ filter }) => filter === "out-of-memory");
    assert.ok(scope, "a buffer was made outside any scope for running out of memory");
    scope.error = Object.create(globals.GPUOutOfMemoryError.prototype, {
      message: { value: "the test has no memory left" },
    });
    // A destroyed buffer makes the commands that use it invalid, as a failed one does.
    const buffer = create(descriptor);
    buffer.destroy();
    return buffer;
  });
}

/** Returns a device, and `faults`, in which the test sets what is to fail from then on. */
export async function faultyDevice(t) {
  const device = await plainDevice();
  t.after(() => device.destroy());
  const faults = { buffersLeft: Infinity, spoilsShaders: false, isLostAtSubmit: false };
  failAllocations(device, faults);
  wrap(device, "createShaderModule", (create, descriptor) =>
    create(faults.spoilsShaders ? { ...descriptor, code: `${descriptor.code} oops` } : descriptor),
  );
  wrap(device.queue, "submit", (submit, commands) => {
    submit(commands);
    if (faults.isLostAtSubmit) device.destroy();
  });
  return { device, faults };
}

/** WebGPU raises a limit that is asked to be below its default, so this one is only claimed. */
export async function deviceWithBindingsOf(t, bytes) {
  const device = await plainDevice();
  t.after(() => device.destroy());
  const limits = {};
  for (const name in device.limits) limits[name] = device.limits[name];
  limits.maxStorageBufferBindingSize = bytes;
  limits.maxBufferSize = 2 * bytes;
  Object.defineProperty(device, "limits", { value: limits });
  wrap(device, "createBuffer", (create, descriptor) => {
    assert.ok(descriptor.size <= limits.maxBufferSize, `a buffer has ${descriptor.size} bytes`);
    return create(descriptor);
  });
  wrap(device, "createBindGroup", (create, descriptor) => {
    for (const { resource } of descriptor.entries) {
      const { buffer = resource, offset = 0, size = buffer.size - offset } = resource;
      assert.ok(size <= bytes, `a binding has ${size} bytes`);
    }
    return create(descriptor);
  });
  return device;
}
