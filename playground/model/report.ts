// Shows what the worker has found and measured.

import type { DeclaredTensor, Outline } from "fourlane";
import { preview, typeText, valueTypeText } from "../../web/tools/format.ts";
import type { KernelTime } from "../../web/tools/profiles.ts";
import { bytesText, durationText } from "../../web/tools/units.mjs";
import { showTimes } from "../bars.ts";
import { byId, element, say, showPairs } from "../page.ts";
import type { Measured, Values } from "./worker.ts";

export function showFacts({ opset, operators }: Outline, files: readonly File[]): void {
  const bytes = files.reduce((sum, { size }) => sum + size, 0);
  const nodes = operators.reduce((sum, { count }) => sum + count, 0);
  say(
    "model-facts",
    `${bytesText(bytes)} · opset ${opset} · ${nodes.toLocaleString("en")} node${nodes === 1 ? "" : "s"}`,
  );
}

export function showOutline(name: string, { inputs, outputs, operators }: Outline): void {
  say("model-name", name);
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
  byId("found").hidden = false;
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
  const bars = kernels.map(
    ({ kernel, steps, milliseconds }) => [`${kernel} × ${steps}`, milliseconds] as const,
  );
  const rest = bars.splice(mostBars).reduce((sum, [, milliseconds]) => sum + milliseconds, 0);
  showTimes("time-chart", kernels.length > mostBars ? [...bars, ["Others", rest]] : bars);
}

function showValues(id: string, ports: readonly DeclaredTensor[], values: Values): void {
  showPairs(
    id,
    ports.map((port) => {
      const value = values[port.name] ?? null;
      const first = preview(value, 3, (float) => float.toPrecision(3), port.type);
      return [port.name, `${valueTypeText(value, port)} ${first.replaceAll("...", "…")}`];
    }),
  );
}

export function showMeasured(measured: Measured): void {
  const { kernels, heapBytes } = measured;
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
  byId("profiled").hidden = !kernels?.length;
  if (kernels) showKernels(kernels);
  showValues("feeds", measured.inputPorts, measured.feeds);
  showValues("results", measured.outputPorts, measured.outputs);
}
