/** The host's class of this name, or `Otherwise` in a program without the DOM's types. */
export type HostType<Name extends string, Otherwise = never> =
  typeof globalThis extends Record<Name, { prototype: infer Type }> ? Type : Otherwise;
