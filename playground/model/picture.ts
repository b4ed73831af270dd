// The controls for giving a picture to an image model, and the classes that it finds.
import type { DeclaredTensor, Outline } from "fourlane";
import { quoted } from "../../web/base/messages.ts";
import { isFloat } from "../../web/tools/samples.ts";
import { showBars } from "../bars.ts";
import { byId, say } from "../page.ts";
import { type ClassNames, classNamesIn, classNamesOf, scoresIn } from "./classes.ts";
import type { Picture } from "./preprocessing.ts";
import { imageAxes } from "./sizes.ts";
import type { Measured } from "./worker.ts";

const choice = (id: string): HTMLSelectElement => byId<HTMLSelectElement>(id);

let input: DeclaredTensor | undefined;
let file: File | undefined;
let names: ClassNames = new Map();

/** A file does not say how its model was trained, so these are the habits of each family. */
function usualChoices(
  image: DeclaredTensor,
  { metadata }: Outline,
): Pick<Picture, "fit" | "range"> {
  const axes = imageAxes(image);
  const { task, stride } = metadata;
  if (!isFloat(image)) return { fit: "cover", range: "bytes" };
  // Ultralytics writes both.
  if (task && stride) return { fit: task === "classify" ? "cover" : "letterbox", range: "unit" };
  const channels = axes && image.shape?.[axes.channels];
  if (channels === 1 || channels === 4) return { fit: "cover", range: "unit" };
  return { fit: "crop", range: axes?.layout === "nhwc" ? "signed" : "imagenet" };
}

/** Shows the controls if this model takes a picture. */
export function offerPicture(outline: Outline): void {
  input = outline.inputs.find((each) => imageAxes(each) && /float|uint8/.test(each.type));
  names = classNamesOf(outline.metadata);
  byId("picture").hidden = input === undefined;
  setPicture(undefined);
  if (!input) return;
  const { fit, range } = usualChoices(input, outline);
  [choice("fit").value, choice("range").value, choice("order").value] = [fit, range, "rgb"];
}

export function setPicture(given: File | undefined): void {
  if (given && !input)
    throw new Error(`${quoted(given.name)} is a picture, but this model has no input for one`);
  file = given;
  say("picture-name", file ? file.name : "Without one, the model gets noise.");
  byId("preprocessing").hidden = byId("forget-picture").hidden = file === undefined;
}

export function chosenPicture(): Picture | undefined {
  if (!file || !input) return undefined;
  const [fit, range, order] = ["fit", "range", "order"].map((id) => choice(id).value);
  return { file, input: input.name, fit, range, order } as Picture;
}

export async function readClassNames(list: File): Promise<void> {
  const found = classNamesIn(await list.text());
  if (found.size < 2) throw new Error(`${quoted(list.name)} has no list of class names`);
  names = found;
}

export function showRecognized({ seen, outputs }: Measured): void {
  byId("recognized").hidden = seen === undefined;
  if (!seen) return;
  const { width, height } = seen;
  const canvas = Object.assign(byId<HTMLCanvasElement>("seen"), { width, height });
  canvas.getContext("2d")?.putImageData(seen, 0, 0);

  const scores = scoresIn(outputs);
  byId("ranked").hidden = scores === undefined;
  if (!scores) return;
  const { output, probabilities, wereLogits } = scores;
  // A list that is one short, as for a model with a background class, would misname them all.
  const fits = names.size === probabilities.length;
  const best = [...probabilities.entries()].sort(([, a], [, b]) => b - a).slice(0, 5);
  showBars(
    "top-classes",
    best.map(([index, share]) => ({
      label: (fits && names.get(index)) || `Class ${index}`,
      figure: `${(100 * share).toFixed(1)}%`,
      share,
    })),
  );
  const misfit = ` There are ${names.size} names for ${probabilities.length} classes, so none is used.`;
  const source = `From ${quoted(output)}${wereLogits ? ", after a softmax" : ""}.`;
  say("classes-note", source + (fits || names.size === 0 ? "" : misfit));
}
