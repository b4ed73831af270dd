// WebGPU in Node.
import { create, globals } from "webgpu";

/**
 * @typedef {object} Adapter
 * @property {string} title
 * @property {boolean} isSoftware
 * @property {string[]} features Those that shaders gain from.
 */

/** Dawn must not be collected while its devices are in use. */
const dawn = create(["enable-dawn-features=vulkan_enable_f16_on_nvidia"]);

// onnxruntime-web reads GPUBufferUsage and its like.
Object.assign(globalThis, globals);

/** Gives every engine the same adapter, whatever it prefers. */
export const gpu = /** @type {GPU} */ ({
  wgslLanguageFeatures: dawn.wgslLanguageFeatures,
  getPreferredCanvasFormat: () => dawn.getPreferredCanvasFormat(),
  requestAdapter: () => dawn.requestAdapter({ powerPreference: "high-performance" }),
});

/** @returns {Promise<Adapter | null>} */
export async function describeAdapter() {
  const adapter = await gpu.requestAdapter();
  if (!adapter) return null;
  const { device, description, isFallbackAdapter } = adapter.info;
  return {
    title: `${device} (${description})`,
    isSoftware: isFallbackAdapter,
    features: ["shader-f16", "subgroups"].filter((name) => adapter.features.has(name)),
  };
}
