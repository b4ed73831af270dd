// Copies sequences, maps and optionals in and out of a session. The engine lays their parts out.

import { copyInto } from "../base/arrays.ts";
import { type ContainerFeed, fromParts } from "../base/containers.ts";
import type { TensorInfo } from "../base/tensor.ts";
import type { ModelValue } from "../base/values.ts";
import type { Address, PlacedPart } from "../wasm/exports.ts";
import type { Runtime } from "../wasm/runtime.ts";
import { HeapTensor } from "./heap_tensor.ts";

const emptyOptional = 2;

export function feedContainer(
  runtime: Runtime,
  session: Address,
  input: number,
  { parts }: ContainerFeed,
): void {
  const placed: PlacedPart[] = [];
  runtime.check(runtime.full.stageContainer(session, input, parts, placed));
  parts?.forEach(({ data }, i) => {
    const { type, address } = placed[i] as PlacedPart;
    if (!Array.isArray(data) && data.length > 0)
      copyInto(runtime.view(type, address, data.length), data);
  });
}

/** `position` is that of one of the session's outputs, or with `isState` of an input. */
export function readContainer(
  runtime: Runtime,
  session: Address,
  position: number,
  isState: boolean,
  port: TensorInfo,
): ModelValue {
  const placed: PlacedPart[] = [];
  if (runtime.check(runtime.full.listParts(session, position, isState, placed)) === emptyOptional)
    return null;
  const parts = placed.map(({ type, shape, address }) =>
    new HeapTensor(runtime, type, shape, address).read(),
  );
  return fromParts(parts, port);
}
