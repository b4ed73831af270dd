// The names of onnxruntime-web and onnxruntime-node, so that an alias switches a library over.
import { env } from "./onnxruntime/env.ts";
import { InferenceSession } from "./onnxruntime/session.ts";
import { Tensor } from "./onnxruntime/tensor.ts";

export { env, InferenceSession, Tensor };
export default { env, InferenceSession, Tensor };
