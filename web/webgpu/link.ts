// Joins the kernels of one dispatch into a shader, and lists its parameters.

import type { Memory } from "./buffers.ts";
import { mostParameters, type Shader } from "./context.ts";
import { type Dispatch, type Launch, type Place, parameterCountOf } from "./schedule.ts";
import {
  type BindingType,
  bindingTypeOf,
  forwardingFunctions,
  sharedBindingType,
  storageFunctions,
} from "./shaders/accessors.ts";
import { lanes } from "./shaders/kernel.ts";
import { withLibrary } from "./shaders/library.ts";

/** One axis of a dispatch has room for 65,535 workgroups, so they are laid out in rows. */
export const workgroupsInRow = 32768;

/** An offset matters to the shader only where several elements are taken at once. */
function isAligned({ accessor: { forms }, offset }: Place): boolean {
  return offset % 4 === 0 && (forms.has("at4") || forms.has("set4") || forms.has("word"));
}

/** Equal keys give equal shaders. */
export function shaderKeyOf({ launches, memories }: Dispatch): string {
  const bound = [...memories.keys()];
  let key = "";
  for (const { sourceNumber, places } of launches) {
    key += `;${sourceNumber}`;
    for (const place of places) {
      for (const memory of place.parts) key += ` ${bound.indexOf(memory)}`;
      key += place.producer ? `p${launches.indexOf(place.producer)}` : isAligned(place) ? "a" : "u";
    }
  }
  return key;
}

/** Whether two dispatches have the same shader and buffers. It is much quicker than their keys. */
export function areAlike(a: Dispatch, b: Dispatch): boolean {
  const isLike = (place: Place, other: Place): boolean =>
    place.offset % 4 === other.offset % 4 &&
    a.launches.indexOf(place.producer as Launch) === b.launches.indexOf(other.producer as Launch) &&
    place.parts.length === other.parts.length &&
    place.parts.every((memory, i) => memory === other.parts[i]);
  return (
    a.launches.length === b.launches.length &&
    a.launches.every(({ sourceNumber, places }, i) => {
      const other = b.launches[i] as Launch;
      return (
        sourceNumber === other.sourceNumber &&
        places.every((place, j) => isLike(place, other.places[j] as Place))
      );
    })
  );
}

/**
 * Writes them from `to[at]` on: for each launch the kernel's own, an offset for each operand, and
 * the number of the workgroup after its last. Returns the count of all workgroups.
 */
export function writeParameters({ launches }: Dispatch, to: Uint32Array, at: number): number {
  let next = at;
  let workgroups = 0;
  for (const { kernel, places } of launches) {
    for (const word of kernel.parameters) to[next++] = word;
    for (const { offset, producer } of places)
      to[next++] = offset - (producer?.places.find(({ writes }) => writes)?.offset ?? 0);
    workgroups += Math.ceil(kernel.invocations / lanes);
    to[next++] = workgroups;
  }
  return workgroups;
}

function bindingTypes(launches: readonly Launch[]): Map<Memory, BindingType> {
  const types = new Map<Memory, BindingType>();
  for (const place of launches.flatMap(({ places }) => places)) {
    if (place.producer) continue;
    const type = bindingTypeOf(place.accessor, isAligned(place));
    for (const memory of place.parts)
      types.set(memory, sharedBindingType(types.get(memory) ?? type, type));
  }
  return types;
}

/** `partBytes` is the size at which constants are split. */
export function shaderOf({ launches, memories }: Dispatch, partBytes: number): Shader {
  const bound = [...memories.keys()];
  const types = bindingTypes(launches);
  const nameOf = (memory: Memory): string => `buffer${bound.indexOf(memory)}`;
  const parameter = (i: number): string => `parameters[${i >> 2}][${i & 3}]`;

  let functions = "";
  let calls = "";
  let first = 0;
  let firstWorkgroup = "0u";
  for (const [number, { kernel, places }] of launches.entries()) {
    const accessors = places.map((place, i) => {
      const { accessor, parts, producer } = place;
      const offset = `#${kernel.parameters.length + i}#`;
      if (producer) return forwardingFunctions(accessor, `k${launches.indexOf(producer)}_`, offset);
      const type = types.get(parts[0] as Memory) as BindingType;
      const storage = {
        bindings: parts.map(nameOf),
        type,
        partBytes,
        offset,
        isAligned: isAligned(place),
      };
      return storageFunctions(accessor, storage);
    });
    functions += [...accessors, kernel.source]
      .join("\n")
      .replaceAll("$", `k${number}_`)
      .replace(/#(\d+)#/g, (_, i) => parameter(first + Number(i)));
    first += parameterCountOf(kernel, places.length);
    calls += `if (group < ${parameter(first - 1)}) {
      k${number}_main((group - ${firstWorkgroup}) * ${lanes}u + lane, lane);
      return;
    }\n`;
    firstWorkgroup = parameter(first - 1);
  }

  const bindings = [...memories].map(
    ([memory, writes], i) =>
      `@group(0) @binding(${i + 1}) var<storage, ${writes ? "read_write" : "read"}> ${nameOf(memory)}: array<${types.get(memory)}>;`,
  );
  const code = `${functions.includes("<f16>") ? "enable f16;" : ""}
    ${functions.includes("subgroupShuffle") ? "enable subgroups;" : ""}
    @group(0) @binding(0) var<uniform> parameters: array<vec4u, ${mostParameters / 4}>;
    ${bindings.join("\n")}
    ${withLibrary(functions)}
    @compute @workgroup_size(${lanes})
    fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
      let group = id.y * ${workgroupsInRow}u + id.x;
      ${calls}
    }`;
  return { code, writes: [...memories.values()] };
}
