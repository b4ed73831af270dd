/** Asked for at run time, so that a bundler sees no import of Node. */
export function nodeModule<Exports>(name: string): Exports | undefined {
  const { process } = globalThis as { process?: { getBuiltinModule?(name: string): Exports } };
  return process?.getBuiltinModule?.(name);
}

export const isNode = (): boolean => nodeModule("node:fs") !== undefined;
