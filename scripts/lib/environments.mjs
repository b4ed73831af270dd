// Pinned sets of programs in the cache, from conda-forge or else from PyPI.
import { join } from "node:path";
import { cachedFolder } from "./cache.mjs";
import { Unavailable } from "./failure.mjs";
import { runLogged } from "./log.mjs";
import { attempt, which } from "./process.mjs";

export function findConda() {
  // Shell integration makes these functions, and names the programs in variables.
  const { MAMBA_EXE, CONDA_EXE } = process.env;
  return which("micromamba", "mamba", "conda", ...[MAMBA_EXE ?? [], CONDA_EXE ?? []].flat());
}

/**
 * Returns the prefix of a conda-forge environment.
 * @param {string} name
 * @param {string[]} packages
 */
export async function condaEnvironment(name, packages) {
  const conda = findConda();
  if (!conda) throw new Unavailable(`install micromamba, which provides ${packages.join(" ")}`);
  const create = [conda, "create", "--yes", "--override-channels", "--channel", "conda-forge"];
  return cachedFolder(name, packages.join(" "), (prefix) =>
    runLogged([...create, "--prefix", prefix, ...packages]),
  );
}

/** @param {string} name @param {string[]} packages */
function pipEnvironment(name, packages) {
  return cachedFolder(`${name}-venv`, packages.join(" "), async (prefix) => {
    const { ok } = await attempt(["python3", "-m", "venv", prefix]);
    if (!ok) throw new Unavailable(`install micromamba, or Python 3 with venv, to get ${name}`);
    await runLogged([join(prefix, "bin", "python"), "-m", "pip", "install", ...packages]);
  });
}

/**
 * Returns the folder of programs of an environment that either source can provide.
 * @param {string} name
 * @param {{ conda: string[], pip: string[] }} packages
 */
export async function programsOf(name, { conda, pip }) {
  const prefix = await (findConda() ? condaEnvironment(name, conda) : pipEnvironment(name, pip));
  return join(prefix, "bin");
}
