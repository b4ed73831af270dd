// Vulkan drivers that run on the CPU, so that Dawn has an adapter on a machine with no GPU.
import { delimiter, join } from "node:path";
import { condaEnvironment } from "./environments.mjs";
import { Unavailable } from "./failure.mjs";
import { systemFolder } from "./system.mjs";

/** Each gives the folder of a Vulkan loader, and the manifest that names the driver to it. */
const drivers = {
  async lavapipe() {
    // Dawn refuses Debian 12's own lavapipe.
    const prefix = await condaEnvironment("lavapipe", [
      "mesa-lavapipe=26.2.3",
      "libvulkan-loader=1.4",
    ]);
    const processor = process.arch === "arm64" ? "aarch64" : "x86_64";
    const manifest = join(prefix, "share", "vulkan", "icd.d", `lvp_icd.${processor}.json`);
    return { libraries: join(prefix, "lib"), manifest };
  },
  async swiftshader() {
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
  if (process.platform !== "linux") throw new Unavailable(`${driver} is set up only on Linux`);
  const { libraries, manifest } = await drivers[driver]();
  return {
    VK_DRIVER_FILES: manifest,
    LD_LIBRARY_PATH: [libraries, process.env.LD_LIBRARY_PATH].filter(Boolean).join(delimiter),
  };
}
