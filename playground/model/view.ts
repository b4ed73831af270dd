// The first view: any model of the user's.
import type { Outline } from "fourlane";
import { quoted, quotedList } from "../../web/base/messages.ts";
import { byId, onPick, say, sentenceOf } from "../page.ts";
import { type Connection, connect, stopped } from "../remote.ts";
import { isNamedOnnx, isPicture, modelAmong, type Weights, weightsAmong } from "./files.ts";
import type { PeerApi } from "./peer_worker.ts";
import { offerPicture, readClassNames, setPicture, showRecognized } from "./picture.ts";
import { race } from "./race.ts";
import { showFacts, showMeasured, showOutline } from "./report.ts";
import { chosenSettings, offerSettings } from "./settings.ts";
import type { Device, Measured, ModelApi } from "./worker.ts";

interface OpenModel {
  file: File;
  outline: Outline;
  weights: Weights;
}

let ours: Connection<ModelApi> | undefined;
let theirs: Connection<PeerApi> | undefined;
/** What the model in `ours` is loaded for. */
let loadedFor: Device | undefined;
let current: OpenModel | undefined;
let measured: Measured | undefined;
/** The work whose outcome the page waits for. It may resolve to a remark. */
let busyWith: (() => Promise<unknown>) | undefined;

/** A worker's end is the only way to stop a run, and it gives all the memory back. */
function endWorkers(): void {
  ours?.end();
  theirs?.end();
  ours = theirs = loadedFor = undefined;
}

function worker(): Connection<ModelApi> {
  ours ??= connect(new Worker(new URL("./worker.ts", import.meta.url), { type: "module" }));
  return ours;
}

/** Takes the place of any work that is under way. */
async function attempt(status: string, work: () => Promise<unknown>): Promise<void> {
  if (busyWith) endWorkers();
  busyWith = work;
  say("model-status", status);
  say("model-error", "");
  byId("stop").hidden = false;
  let [remark, failure] = ["", ""];
  try {
    remark = `${(await work()) ?? ""}`;
  } catch (error) {
    if (error === stopped) remark = "Stopped.";
    else failure = sentenceOf(error);
  }
  if (busyWith !== work) return;
  busyWith = undefined;
  theirs?.end();
  theirs = undefined;
  // One without a model may have failed to start.
  if (loadedFor === undefined) endWorkers();
  say("model-status", remark);
  say("model-error", failure);
  if (document.activeElement === byId("stop")) byId("run").focus();
  byId("stop").hidden = true;
}

/** Loads the model for the chosen device, unless that is done. */
async function load({ file, outline, weights }: OpenModel): Promise<void> {
  const missing = outline.externalData.filter((path) => !weights.has(path));
  if (missing.length > 0)
    throw new Error(`the model keeps its weights in ${quotedList(missing)}. Add that too`);
  const device = byId<HTMLSelectElement>("device").value as Device;
  if (loadedFor === device) return;
  // A new worker, so that the memory which is shown is this load's alone.
  if (loadedFor !== undefined) endWorkers();
  const refusal = await worker()
    .ask((api) => api.load(file, weights, device))
    .catch((error) => {
      // Run tries again, perhaps on another device.
      byId("runner").hidden = false;
      throw error;
    });
  byId("runner").hidden = refusal !== undefined;
  if (refusal !== undefined) throw new Error(refusal);
  loadedFor = device;
}

/** Only a file that is named as a model, or proves to be one, takes the last model's place. */
async function open(file: File): Promise<OpenModel> {
  if (isNamedOnnx(file)) {
    endWorkers();
    current = undefined;
    byId("found").hidden = true;
  }
  const outline = await worker()
    .ask((api) => api.outline(file))
    .catch((error: Error) => {
      if (error === stopped || !current) throw error;
      const paths = current.outline.externalData;
      const stray = `is not this model's weights, which are in ${quotedList(paths)}, and `;
      const reason = `cannot be opened as a model: ${error.message}`;
      throw new Error(`${quoted(file.name)} ${paths.length > 0 ? stray : ""}${reason}`);
    });
  showOutline(file.name, outline);
  offerSettings(outline.inputs);
  offerPicture(outline);
  current = { file, outline, weights: new Map() };
  return current;
}

/** Takes a model, its weights and a picture, in any combination. Returns a remark on the rest. */
async function take(files: File[]): Promise<string> {
  const picture = files.find(isPicture);
  const others = files.filter((file) => !isPicture(file));
  const addsWeights = weightsAmong(others, current?.outline.externalData ?? []).size > 0;
  const hasModel = others.some(isNamedOnnx) || (others.length > 0 && !addsWeights);
  const model = hasModel ? await open(modelAmong(others)) : current;
  if (!model) throw new Error("choose a model first, and then a picture for it");
  const added = weightsAmong(others, model.outline.externalData);
  if (others.length > 0) {
    model.weights = new Map([...model.weights, ...added]);
    if (loadedFor !== undefined) endWorkers();
    showFacts(model.outline, [model.file, ...model.weights.values()]);
    byId("runner").hidden = byId("measured").hidden = true;
  }
  await load(model);
  if (picture) {
    setPicture(picture);
    await run(false);
  } else byId("run").focus({ preventScroll: true });
  const used = [model.file, picture, ...added.values()];
  const unused = files.filter((file) => !used.includes(file)).map(({ name }) => name);
  return unused.length > 0 ? `Not used: ${quotedList(unused)}.` : "";
}

async function run(races: boolean): Promise<void> {
  if (!current || !byId<HTMLFormElement>("runner").reportValidity()) return;
  const { file, weights } = current;
  byId("measured").hidden = true;
  byId("outdated").hidden = true;
  const settings = chosenSettings();
  await load(current);
  say("model-status", "Running…");
  measured = await worker()
    .ask((api) => api.measure(settings))
    .catch((error: Error) => {
      if (error === stopped || byId("settings").childElementCount === 0) throw error;
      throw new Error(`${sentenceOf(error)} Other settings may suit the model`);
    });
  showMeasured(measured);
  showRecognized(measured);
  byId(settings.picture ? "recognized" : "figures").scrollIntoView({ block: "nearest" });
  if (!races) return;
  say("model-status", "Loading onnxruntime-web, and racing…");
  theirs = connect(new Worker(new URL("./peer_worker.ts", import.meta.url), { type: "module" }));
  await race(worker(), theirs, file, weights, measured);
}

function takeFiles(files: File[]): void {
  if (files.length > 0) attempt("Reading…", () => take(files));
}

function runOnPicture(file: File | undefined): void {
  setPicture(file);
  attempt("Running…", () => run(false));
}

onPick("pick", "files", takeFiles);
onPick("pick-picture", "picture-file", ([file]) => runOnPicture(file));
onPick("pick-names", "names-file", ([file]) =>
  attempt("Reading…", async () => {
    await readClassNames(file);
    if (measured) showRecognized(measured);
  }),
);
byId("forget-picture").onclick = () => runOnPicture(undefined);
byId("preprocessing").onchange = () => attempt("Running…", () => run(false));
byId("settings").oninput = byId("device").oninput = () => {
  byId("outdated").hidden = false;
};
byId("sample").onclick = () =>
  attempt("Building a sample…", async () => {
    await take([await worker().ask((api) => api.sample())]);
    await run(false);
    return "The sample's weights are random, so its times mean something, but not its results.";
  });
byId("stop").onclick = endWorkers;
byId("runner").onsubmit = (event) => {
  event.preventDefault();
  if (!busyWith) attempt("Running…", () => run(event.submitter === byId("race")));
};

for (const type of ["dragover", "dragleave", "drop"] as const) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    const isForAnotherView = event.defaultPrevented;
    event.preventDefault();
    byId("drop").classList.toggle("over", type === "dragover");
    if (type !== "drop" || isForAnotherView) return;
    location.hash = "model";
    takeFiles([...event.dataTransfer.files]);
  });
}
