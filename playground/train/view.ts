// The view of a network that learns as you watch.

import { type Loss, lossCurve } from "../loss_curve.ts";
import { byId, download, onSchemeChange, say, sentenceOf, showPairs } from "../page.ts";
import { type Connection, connect } from "../remote.ts";
import { keep, recall } from "../storage.ts";
import { drawPlane } from "./plane.ts";
import { arePoints, type Point, spirals } from "./points.ts";
import type { Snapshot, TrainApi } from "./worker.ts";

/** Training rests this many frames after the last change, to spare the battery. */
const framesToSettle = 400;

const newWorker = (): Connection<TrainApi> =>
  connect(new Worker(new URL("./worker.ts", import.meta.url), { type: "module" }));
const plane = byId<HTMLCanvasElement>("plane");
const choices = [...byId("classes").querySelectorAll("input")];
const showLosses = lossCurve("loss-chart");
const cursor = { x: 0, y: 0 };

let worker = newWorker();
let points: Point[] = [];
let latest: Snapshot | undefined;
let losses: Loss[] = [];
let framesLeft = 0;
let isPaused = false;
let isTraining = false;
let hasFailed = false;
/** Whether there are points that `latest` does not count. */
let isOutdated = false;
/** How many of the points the last step learned from. */
let trainedOn = 0;

const canTrain = (): boolean => new Set(points.map(({ label }) => label)).size > 1;
const percent = (share: number): string => `${Math.floor(100 * share)}%`;

function draw(): void {
  const showsCursor = plane.matches(":focus-visible");
  drawPlane(plane, { points, regions: latest?.regions, cursor: showsCursor ? cursor : undefined });
  showLosses(losses);
  showPairs("progress", [
    ["Steps", `${latest?.steps ?? 0}`],
    ["Loss", latest?.loss.toFixed(4) ?? "–"],
    ["Accuracy", latest ? percent(latest.accuracy) : "–"],
  ]);
  const action = isPaused || framesLeft === 0 ? "Train" : "Pause";
  const unlearned =
    isPaused && trainedOn < points.length ? " Press Train to learn the new ones." : "";
  const status = canTrain()
    ? `${points.length} points.${unlearned}`
    : "Add points of at least two classes.";
  // A screen reader speaks each time that these are set.
  if (byId("pause").textContent !== action) say("pause", action);
  if (byId("train-status").textContent !== status) say("train-status", status);
}

function showFailure(error: unknown): void {
  framesLeft = 0;
  [hasFailed, isOutdated] = [true, false];
  say("train-error", `${sentenceOf(error)} Press Restart to try again.`);
}

async function train(): Promise<void> {
  framesLeft = canTrain() ? framesToSettle : 0;
  draw();
  if (isTraining) return;
  isTraining = true;
  const isLearning = (): boolean => framesLeft > 0 && !isPaused && !byId("train-view").hidden;
  while (isLearning() || isOutdated) {
    const [curve, trains, count] = [losses, isLearning(), points.length];
    isOutdated = false;
    const snapshot = await worker.ask((api) => api.advance(points, trains)).catch(showFailure);
    // A restart meanwhile has made it stale.
    if (!snapshot || curve !== losses) continue;
    latest = snapshot;
    if (trains) {
      trainedOn = count;
      losses.push({ x: snapshot.steps, y: snapshot.loss });
      if (losses.length > 1000) losses = losses.filter((_, i) => i % 2 === 0);
      framesLeft = Math.max(0, framesLeft - 1);
    }
    draw();
    await new Promise(requestAnimationFrame);
  }
  if (!isPaused) framesLeft = 0;
  isTraining = false;
  draw();
}

function restart(fresh: Point[]): void {
  [points, latest, losses, trainedOn] = [fresh, undefined, [], 0];
  isPaused = isOutdated = false;
  if (hasFailed) {
    worker.end();
    worker = newWorker();
  } else worker.ask((api) => api.restart()).catch(showFailure);
  hasFailed = false;
  say("train-error", "");
  onPointsChange();
}

function add(x: number, y: number): void {
  points.push({ x, y, label: choices.findIndex(({ checked }) => checked) });
  isOutdated = canTrain();
  onPointsChange();
}

function onPointsChange(): void {
  keep("points", points);
  say("exported", "");
  train();
}

async function downloadNetwork(): Promise<void> {
  if (!latest?.steps) {
    say("exported", "The network has not learned anything yet, so there is nothing to download.");
    return;
  }
  const { steps, accuracy } = latest;
  const file = await worker.ask((api) => api.toOnnx()).catch(showFailure);
  if (!file) return;
  download(file, "classifier.onnx");
  say(
    "exported",
    `Downloaded after ${steps} steps, with ${percent(accuracy)} of the points right.`,
  );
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
byId("export").onclick = downloadNetwork;

onSchemeChange(draw);
restart(recall("points", arePoints) ?? spirals());
