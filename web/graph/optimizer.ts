import { FourlaneError } from "../base/errors.ts";
import { described } from "../base/messages.ts";
import type { TrainerSettings } from "../wasm/exports.ts";
import { float, known, oneOf, required } from "./options.ts";

/**
 * An optimizer and its settings. The update rules and the defaults are those of PyTorch's
 * `torch.optim`.
 */
export interface OptimizerOptions {
  kind: "sgd" | "adam" | "adamw";
  /** The default is 0.001. */
  learningRate?: number | undefined;
  /**
   * The default is 0.01 for AdamW, and 0 for the others. AdamW shrinks the weights directly, while
   * the others add the decay to the gradient.
   */
  weightDecay?: number | undefined;
  /** For SGD. The default is 0. */
  momentum?: number | undefined;
  /** For Adam and AdamW. The default is 0.9. */
  beta1?: number | undefined;
  /** For Adam and AdamW. The default is 0.999. */
  beta2?: number | undefined;
  /** For Adam and AdamW. The default is 1e-8. */
  epsilon?: number | undefined;
}

/** In the order of Optimizer::Kind. */
const optimizers = ["sgd", "adam", "adamw"] as const;

/** @internal */
export function settingsOf(
  optimizer: OptimizerOptions | undefined,
  maxGradientNorm: number | undefined,
): TrainerSettings {
  const given = required(optimizer, "optimizer");
  if (typeof given !== "object") {
    const message = `optimizer must be an object such as { kind: "adam" }, but is ${described(given)}`;
    throw new FourlaneError("badAttribute", message);
  }
  const kind = required(
    oneOf(given.kind, "the optimizer's kind", optimizers),
    "the optimizer's kind",
  );
  const own = kind === "sgd" ? "momentum" : "beta1 beta2 epsilon";
  const { kind: _, ...numbers } = known(given, `kind learningRate weightDecay ${own}`);
  const settings = { ...numbers, maxGradientNorm };
  for (const [name, value] of Object.entries(settings)) float(value, name);
  return { ...settings, kind: optimizers.indexOf(kind) };
}
