// Shows what the worker has found and measured.

import { typeText } from "../../web/tools/format.ts";
import type { KernelTime } from "../../web/tools/profiles.ts";
import { freeSizes, isFloat } from "../../web/tools/samples.ts";
import { bytesText, durationText } from "../../web/tools/units.mjs";
import { valuesOf } from "../../web/tools/values.ts";
import { drawTimes } from "../charts.ts";
import { byId, element, say, showPairs } from "../page.ts";
import type { Measured, Opened } from "./worker.ts";

/** A guess that most models of that kind accept. */
function usualSize(name: string): number {
  if (/past|batch/i.test(name)) return 1;
  if (/seq|length|token/i.test(name)) return 16;
  return /height|width|:[23]$/i.test(name) ? 224 : 1;
}

function field(kind: "size" | "fill", name: string, value: number): HTMLElement {
  const input = Object.assign(element("input"), { type: "number", name, value, required: true });
  input.dataset.kind = kind;
  if (kind === "size") input.min = "0";
  return element("label", kind === "size" ? name : `Values of ${name}`, input);
}

export function settings(kind: "size" | "fill"): Map<string, number> {
  const inputs = byId("settings").querySelectorAll<HTMLInputElement>(`[data-kind=${kind}]`);
  return new Map([...inputs].map((input) => [input.name, input.valueAsNumber]));
}

export function showOpened(
  name: string,
  { bytes, opset, inputs, outputs, operators, refusal }: Opened,
): void {
  const nodes = operators.reduce((sum, { count }) => sum + count, 0);
  say("model-name", name);
  say(
    "model-facts",
    `${bytesText(bytes)} · opset ${opset} · ${nodes.toLocaleString("en")} node${nodes === 1 ? "" : "s"}`,
  );
  for (const [id, ports] of Object.entries({ inputs, outputs }))
    showPairs(
      id,
      ports.map((port) => [port.name, typeText(port)]),
    );
  const chips = operators.map(({ name, count, isSupported }) => {
    const chip = element(
      "li",
      `${name} `,
      element("b", `${count}`),
      isSupported ? "" : " unsupported",
    );
    chip.classList.toggle("lacking", !isSupported);
    return chip;
  });
  byId("operators").replaceChildren(...chips);
  byId("settings").replaceChildren(
    ...freeSizes(inputs).map((size) => field("size", size, usualSize(size))),
    ...inputs.filter((input) => !isFloat(input)).map(({ name }) => field("fill", name, 1)),
  );
  byId("found").hidden = false;
  byId("runner").hidden = refusal !== undefined;
  byId("measured").hidden = true;
}

function showDevice({ device, deviceName, onCpu }: Measured): void {
  const rest = onCpu.length > 0 ? " These nodes stayed on the CPU:" : " No node stayed on the CPU.";
  say("device-taken", device === "cpu" ? "It ran on the CPU." : `It ran on ${deviceName}.${rest}`);
  showPairs(
    "placement",
    onCpu.map(({ opType, names, reason }) => [`${opType} × ${names.length}`, reason]),
  );
}

function showKernels(kernels: KernelTime[]): void {
  const mostBars = 7;
  const bars = kernels.map(({ kernel, steps, milliseconds }) => ({
    label: `${kernel} × ${steps}`,
    milliseconds,
  }));
  const rest = bars.splice(mostBars).reduce((sum, bar) => sum + bar.milliseconds, 0);
  if (kernels.length > mostBars) bars.push({ label: "Others", milliseconds: rest });
  drawTimes("time-chart", bars);
}

export function showMeasured(measured: Measured): void {
  const { kernels, outputs, heapBytes } = measured;
  byId("measured").hidden = false;
  byId("raced").hidden = true;
  showPairs("figures", [
    ["Load", durationText(measured.loadMilliseconds)],
    ["Each run", durationText(measured.runMilliseconds)],
    heapBytes === undefined
      ? ["Device", measured.device === "cpu" ? "CPU" : "GPU"]
      : ["Memory", bytesText(heapBytes)],
  ]);
  showDevice(measured);
  byId("profiled").hidden = kernels === undefined;
  if (kernels) showKernels(kernels);
  showPairs(
    "results",
    Object.entries(outputs).map(([name, tensor]) => {
      const first = [...valuesOf(tensor).subarray(0, 3)];
      const shown = first.map((value) =>
        isFloat({ name, ...tensor }) ? Number(value).toPrecision(3) : value,
      );
      return [name, `${typeText(tensor)} ${shown.join(" ")}${tensor.data.length > 3 ? " …" : ""}`];
    }),
  );
}
