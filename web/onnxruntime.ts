// The names of onnxruntime-web and onnxruntime-node, so that an alias switches a library over.
import { env } from "./onnxruntime/env.ts";
import { InferenceSession } from "./onnxruntime/session_types.ts";
import { Tensor } from "./onnxruntime/tensor_types.ts";

export * from "./onnxruntime/backends.ts";
export type { Env } from "./onnxruntime/env.ts";
export * from "./onnxruntime/image_options.ts";
export type {
  ExternalDataFileDescription,
  ExternalDataFileType,
  FileBlob,
  FileData,
  FileType,
  FileUrlOrPath,
  InferenceSessionFactory,
  OnnxModelOptions,
} from "./onnxruntime/session_types.ts";
export * from "./onnxruntime/tensor_types.ts";
export { env, InferenceSession };
export default { env, InferenceSession, Tensor };
