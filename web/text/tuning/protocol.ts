// What `fineTune` and its worker say to each other.

import type { ErrorCode } from "../../base/errors.ts";
import type { InitOptions } from "../../wasm/options.ts";
import type { KeptFiles } from "../kept_files.ts";
import type { Example, FineTuneProgress, TuningSettings } from "./options.ts";

/** All that the worker is ever sent. */
export interface TuningJob {
  readonly place: string;
  readonly file: string | undefined;
  readonly cache: boolean | undefined;
  readonly files: KeptFiles;
  readonly engine: InitOptions;
  /** The one to go on from. */
  readonly adapter: Uint8Array | undefined;
  readonly examples: readonly Example[];
  readonly settings: TuningSettings;
}

/** Each step brings its adapter, so that ending the worker loses nothing. */
export type TuningNotice =
  | { files: KeptFiles }
  | { progress: FineTuneProgress; adapter: Uint8Array<ArrayBuffer> }
  | { error: { code: ErrorCode; message: string } };
