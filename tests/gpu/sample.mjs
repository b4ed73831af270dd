import { isLong } from "../support/extent.mjs";

/** One in `step` of the items, or in the long suite all. Each new shader takes time to compile. */
export const sample = (items, step) => items.filter((_, i) => isLong || i % step === 0);
