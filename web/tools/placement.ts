// Says where a model runs.

import type { DeviceModel } from "../model/device_model.ts";

/** Such as "webgpu (nvidia ampere)". The adapter's name gives a software driver away. */
export function deviceText(model: Partial<Pick<DeviceModel, "device" | "gpuDevice">>): string {
  const { vendor, architecture, description } = model.gpuDevice?.adapterInfo ?? {};
  const adapter = description || [vendor, architecture].filter(Boolean).join(" ");
  return model.device === "webgpu" && adapter ? `webgpu (${adapter})` : `${model.device}`;
}

export interface CpuNodes {
  opType: string;
  reason: string;
  names: string[];
}

/** Joins the nodes of one operator that stay on the CPU for one reason. The most come first. */
export function byReason(placement: DeviceModel["placement"]): CpuNodes[] {
  const groups = new Map<string, CpuNodes>();
  for (const { name, opType, reason } of placement) {
    const key = JSON.stringify([opType, reason]);
    const group = groups.get(key) ?? { opType, reason, names: [] };
    groups.set(key, group);
    group.names.push(name);
  }
  return [...groups.values()].sort((a, b) => b.names.length - a.names.length);
}
