// Vulkan drivers that run on the CPU, so that Dawn has an adapter on a machine with no GPU.
import { delimiter, join } from "node:path";
import { condaEnvironment } from "./environments.mjs";
import { Unavailable } from "./failure.mjs";
import { systemFolder } from "./system.mjs";

/** @param {string} driver */
function requireLinux(driver) {
  if (process.platform !== "linux") throw new Unavailable(`${driver} is set up only on Linux`);
}

/** The environment of lavapipe and a Vulkan loader. Dawn refuses Debian 12's own lavapipe. */
export function lavapipeFolder() {
  requireLinux("lavapipe");
  return condaEnvironment("lavapipe", ["mesa-lavapipe=26.2.3", "libvulkan-loader=1.4"]);
}

/** Each gives the folder of a Vulkan loader, and the manifest that names the driver to it. */
const drivers = {
  async lavapipe() {
    const prefix = await lavapipeFolder();
    const processor = process.arch === "arm64" ? "aarch64" : "x86_64";
    const manifest = join(prefix, "share", "vulkan", "icd.d", `lvp_icd.${processor}.json`);
    return { libraries: join(prefix, "lib"), manifest };
  },
  async swiftshader() {
    requireLinux("SwiftShader");
    const manifest = "/usr/lib/chromium/vk_swiftshader_icd.json";
    return { libraries: await systemFolder("chromium", manifest), manifest };
  },
};

/**
 * Installs the driver, and returns the variables that make it Dawn's only one. A process must
 * start with them, because the system reads LD_LIBRARY_PATH only then.
 * @param {keyof typeof drivers} [driver]
 * @returns {Promise<Record<string, string>>}
 */
export async function softwareGpuEnvironment(driver = "lavapipe") {
  const { libraries, manifest } = await drivers[driver]();
  return {
    VK_DRIVER_FILES: manifest,
    LD_LIBRARY_PATH: [libraries, process.env.LD_LIBRARY_PATH].filter(Boolean).join(delimiter),
  };
}
