// Types that let programs compile whichever release of onnxruntime they were written for.

/** Admits settings of any other name. They are ignored. */
export interface OtherSettings {
  // biome-ignore lint/suspicious/noExplicitAny: with `unknown`, no value of an interface type would fit.
  [ignored: string]: any;
}

/** Each member may be left out, or be undefined. */
export type Settings<Members> = { [Name in keyof Members]?: Members[Name] | undefined };
