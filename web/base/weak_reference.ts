export interface Reference<Target> {
  deref(): Target | undefined;
}

/** workerd may have no WeakRef. */
export function weakly<Target extends object>(target: Target): Reference<Target> {
  return typeof WeakRef === "function" ? new WeakRef(target) : { deref: () => target };
}
