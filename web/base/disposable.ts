declare global {
  // Lets programs compile whose TypeScript library does not have it yet.
  interface SymbolConstructor {
    readonly dispose: unique symbol;
  }
}

/** Something that holds memory of the engine. It works with `using`. */
export interface Resource {
  /**
   * Frees the memory. Any later use throws a `disposed` error, but you may call `dispose` again.
   */
  dispose(): void;
  [Symbol.dispose](): void;
}

/** `Symbol.dispose`, or the stand-in that compilers use where it does not exist. */
export const disposeKey: typeof Symbol.dispose = Symbol.dispose ?? Symbol.for("Symbol.dispose");
