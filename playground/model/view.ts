// The first view: any model of the user's.
import { quotedList } from "../../web/base/messages.ts";
import { byId, say, sentenceOf } from "../page.ts";
import { type Connection, connect, stopped } from "../remote.ts";
import { type ModelFiles, sorted } from "./files.ts";
import type { PeerApi } from "./peer_worker.ts";
import { race } from "./race.ts";
import { settings, showMeasured, showOpened } from "./report.ts";
import type { Device, ModelApi, Opened } from "./worker.ts";

let ours: Connection<ModelApi> | undefined;
let theirs: Connection<PeerApi> | undefined;
/** What the model in `ours` is loaded for. */
let loadedFor: Device | undefined;
let current: { files: ModelFiles; opened: Opened } | undefined;
/** The work whose outcome the page waits for. */
let busyWith: (() => Promise<void>) | undefined;

/** A worker's end is the only way to stop a run, and it gives all the memory back. */
function endWorkers(): void {
  ours?.end();
  theirs?.end();
  ours = theirs = loadedFor = undefined;
}

function newWorker(): Connection<ModelApi> {
  endWorkers();
  ours = connect(new Worker(new URL("./worker.ts", import.meta.url), { type: "module" }));
  return ours;
}

async function attempt(status: string, work: () => Promise<void>, advice = ""): Promise<void> {
  busyWith = work;
  say("model-status", status);
  say("model-error", "");
  byId("stop").hidden = false;
  let outcome = "";
  try {
    await work();
  } catch (error) {
    if (error === stopped) outcome = "Stopped.";
    else if (busyWith === work) say("model-error", sentenceOf(error) + (theirs ? "" : advice));
  }
  if (busyWith !== work) return;
  busyWith = undefined;
  theirs?.end();
  theirs = undefined;
  say("model-status", outcome);
  if (document.activeElement === byId("stop")) byId("run").focus();
  byId("stop").hidden = true;
}

async function open(given: File[]): Promise<void> {
  endWorkers();
  const files = sorted(given, current?.opened.missing.length ? current.files : undefined);
  current = undefined;
  byId("found").hidden = true;
  const opened = await newWorker().ask((api) => api.open(files));
  current = { files, opened };
  showOpened(files.model.name, opened);
  if (opened.missing.length > 0)
    throw new Error(`the model keeps its weights in ${quotedList(opened.missing)}. Add that too`);
  if (opened.refusal !== undefined) throw new Error(opened.refusal);
  byId("run").focus({ preventScroll: true });
}

async function run(races: boolean): Promise<void> {
  if (!current) return;
  const { files, opened } = current;
  const device = byId<HTMLSelectElement>("device").value as Device;
  // A new worker, so that the memory which is shown is this device's alone.
  if (loadedFor !== undefined && loadedFor !== device) endWorkers();
  const wasEnded = ours === undefined;
  const worker = ours ?? newWorker();
  loadedFor = device;
  if (wasEnded) await worker.ask((api) => api.open(files));
  byId("measured").hidden = true;
  const measured = await worker.ask((api) =>
    api.measure(device, settings("size"), settings("fill")),
  );
  showMeasured(measured);
  if (!races) return;
  say("model-status", "Loading onnxruntime-web, and racing…");
  theirs = connect(new Worker(new URL("./peer_worker.ts", import.meta.url), { type: "module" }));
  await race(worker, theirs, files, opened.externalData, measured);
}

function take(list: FileList | null | undefined): void {
  const files = [...(list ?? [])];
  if (files.length > 0) attempt("Reading the model…", () => open(files));
}

const picker = byId<HTMLInputElement>("files");
byId("pick").onclick = () => picker.click();
picker.onchange = () => {
  take(picker.files);
  picker.value = "";
};
byId("sample").onclick = () =>
  attempt("Building a sample…", async () => {
    await open([await newWorker().ask((api) => api.sample())]);
    await run(false);
  });
byId("stop").onclick = endWorkers;
byId("runner").onsubmit = (event) => {
  event.preventDefault();
  const hasSettings = byId("settings").childElementCount > 0;
  const advice = hasSettings ? " Other sizes or values may suit the model." : "";
  if (!busyWith) attempt("Running…", () => run(event.submitter === byId("race")), advice);
};

for (const type of ["dragover", "dragleave", "drop"] as const) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    byId("drop").classList.toggle("over", type === "dragover");
    if (type !== "drop") return;
    location.hash = "model";
    take(event.dataTransfer.files);
  });
}
