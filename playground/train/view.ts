// The third view: training that you can watch.
import { lossCurve } from "../charts.ts";
import { byId, element, onSchemeChange, say, sentenceOf, showPairs } from "../page.ts";
import { connect } from "../remote.ts";
import { drawPlane } from "./plane.ts";
import { type Point, spirals } from "./points.ts";
import type { Snapshot, TrainApi } from "./worker.ts";

/** Training rests this many frames after the last change, to spare the battery. */
const framesToSettle = 400;

const worker = connect<TrainApi>(
  new Worker(new URL("./worker.ts", import.meta.url), { type: "module" }),
);
const plane = byId<HTMLCanvasElement>("plane");
const choices = [...byId("classes").querySelectorAll("input")];
const showLosses = lossCurve("loss-chart");
const cursor = { x: 0, y: 0 };

let points: Point[] = [];
let latest: Snapshot | undefined;
let losses: { x: number; y: number }[] = [];
let framesLeft = 0;
let isPaused = false;
let isTraining = false;

const canTrain = (): boolean => new Set(points.map(({ label }) => label)).size > 1;

function draw(): void {
  const showsCursor = plane.matches(":focus-visible");
  drawPlane(plane, { points, regions: latest?.regions, cursor: showsCursor ? cursor : undefined });
  showLosses(losses);
  showPairs("progress", [
    ["Steps", `${latest?.steps ?? 0}`],
    ["Loss", latest?.loss.toFixed(4) ?? "–"],
    ["Accuracy", latest ? `${Math.floor(100 * latest.accuracy)}%` : "–"],
  ]);
  const action = isPaused || framesLeft === 0 ? "Train" : "Pause";
  const status = canTrain() ? `${points.length} points.` : "Add points of at least two classes.";
  // A screen reader speaks each time that these are set.
  if (byId("pause").textContent !== action) say("pause", action);
  if (byId("train-status").textContent !== status) say("train-status", status);
}

function showFailure(error: unknown): void {
  framesLeft = 0;
  say("train-error", sentenceOf(error));
}

async function train(): Promise<void> {
  framesLeft = canTrain() ? framesToSettle : 0;
  draw();
  if (isTraining) return;
  isTraining = true;
  while (framesLeft > 0 && !isPaused && !byId("train-view").hidden) {
    const curve = losses;
    const snapshot = await worker.ask((api) => api.advance(points)).catch(showFailure);
    // A restart meanwhile has made it stale.
    if (!snapshot || curve !== losses) continue;
    latest = snapshot;
    losses.push({ x: snapshot.steps, y: Math.max(snapshot.loss, 1e-6) });
    if (losses.length > 1000) losses = losses.filter((_, i) => i % 2 === 0);
    framesLeft = Math.max(0, framesLeft - 1);
    draw();
    await new Promise(requestAnimationFrame);
  }
  if (!isPaused) framesLeft = 0;
  isTraining = false;
  draw();
}

function restart(fresh: Point[]): void {
  [points, latest, losses, isPaused] = [fresh, undefined, [], false];
  say("train-error", "");
  worker.ask((api) => api.restart()).catch(showFailure);
  train();
}

function add(x: number, y: number): void {
  points.push({ x, y, label: choices.findIndex(({ checked }) => checked) });
  train();
}

plane.onclick = ({ offsetX, offsetY }) =>
  add((2 * offsetX) / plane.clientWidth - 1, 1 - (2 * offsetY) / plane.clientHeight);
plane.onfocus = plane.onblur = draw;
plane.onkeydown = (event) => {
  const moves: Record<string, ["x" | "y", number]> = {
    ArrowLeft: ["x", -0.1],
    ArrowRight: ["x", 0.1],
    ArrowDown: ["y", -0.1],
    ArrowUp: ["y", 0.1],
  };
  const [move, choice] = [moves[event.key], choices[Number(event.key) - 1]];
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (move) cursor[move[0]] = Math.min(0.9, Math.max(-0.9, cursor[move[0]] + move[1]));
  else if (choice) choice.checked = true;
  else if (event.key === "Enter" || event.key === " ") add(cursor.x, cursor.y);
  else return;
  event.preventDefault();
  draw();
};

byId("pause").onclick = () => {
  isPaused = !isPaused && framesLeft > 0;
  train();
};
byId("restart").onclick = () => restart(points);
byId("spirals").onclick = () => restart(spirals());
byId("clear").onclick = () => restart([]);
byId("export").onclick = async () => {
  const file = await worker.ask((api) => api.toOnnx()).catch(showFailure);
  if (!file) return;
  const href = URL.createObjectURL(file);
  Object.assign(element("a"), { href, download: "classifier.onnx" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
};

onSchemeChange(draw);
restart(spirals());
