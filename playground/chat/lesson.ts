// Shows how far teaching has come.
import type { FineTuneProgress } from "fourlane/text";
import { type Loss, lossCurve } from "../loss_curve.ts";
import { byId, onSchemeChange, showPairs } from "../page.ts";

/** A small model takes steps faster than the page can draw them. */
const millisecondsBetweenDraws = 250;
const mostPoints = 500;

const bar = byId<HTMLProgressElement>("lesson-bar");
const showLosses = lossCurve("lesson-chart");
let losses: Loss[] = [];
let lastStep: number | undefined;

function clockText(milliseconds: number): string {
  const seconds = Math.ceil(milliseconds / 1000);
  return `${Math.floor(seconds / 60)}:${`${seconds % 60}`.padStart(2, "0")}`;
}

function show(step: string, loss: string, time: [name: string, value: string]): void {
  showPairs("lesson-figures", [["Step", step], ["Loss", loss], time]);
  showLosses(losses, lastStep);
}

/** Returns what to call after each step. */
export function startLesson(): (progress: FineTuneProgress) => void {
  const startedAt = performance.now();
  let [firstStepAt, drawnAt] = [0, -Infinity];
  [losses, lastStep] = [[], undefined];
  byId("lesson").hidden = false;
  bar.removeAttribute("value");
  show("–", "–", ["Time left", "–"]);
  if (document.activeElement === byId("teach")) byId("lesson").scrollIntoView({ block: "nearest" });
  return ({ step, steps, loss }) => {
    const now = performance.now();
    // The first step's time includes the preparation, so the pace counts from its end.
    if (step === 1) firstStepAt = now;
    if ((step - 1) % Math.ceil(steps / mostPoints) === 0) losses.push({ x: step, y: loss });
    if (step < steps && now - drawnAt < millisecondsBetweenDraws) return;
    [drawnAt, lastStep, bar.value] = [now, steps, step / steps];
    const left = step > 1 ? clockText(((now - firstStepAt) / (step - 1)) * (steps - step)) : "–";
    show(
      `${step}/${steps}`,
      loss.toFixed(3),
      step < steps ? ["Time left", left] : ["Took", clockText(now - startedAt)],
    );
  };
}

export function hideLesson(): void {
  byId("lesson").hidden = true;
}

onSchemeChange(() => showLosses(losses, lastStep));
