// The fields that say what the made-up inputs are like.
import type { DeclaredTensor } from "fourlane";
import { isFloat } from "../../web/tools/samples.ts";
import { byId, element } from "../page.ts";
import { chosenPicture } from "./picture.ts";
import { usualSizes } from "./sizes.ts";
import type { Settings } from "./worker.ts";

type Fields = Map<string, HTMLInputElement>;

let sizeFields: Fields = new Map();
let fillFields: Fields = new Map();

const field = (properties: Record<string, string | boolean>): HTMLInputElement =>
  Object.assign(element("input"), { type: "number", required: true }, properties);

function fillField({ type, keyType }: DeclaredTensor): HTMLInputElement {
  const isText = (keyType ?? type) === "string";
  return field(isText ? { type: "text", value: "some text", required: false } : { value: "1" });
}

export function offerSettings(inputs: readonly DeclaredTensor[]): void {
  const filled = inputs.filter((input) => input.keyType || !isFloat(input));
  const sizes = [...usualSizes(inputs)];
  sizeFields = new Map(sizes.map(([name, size]) => [name, field({ value: `${size}`, min: "0" })]));
  fillFields = new Map(filled.map((input) => [input.name, fillField(input)]));
  byId("settings").replaceChildren(
    ...[...sizeFields].map(([name, input]) => element("label", name, input)),
    ...filled.map(({ name, keyType }) =>
      element("label", `${keyType ? "Key in" : "Values of"} ${name}`, fillFields.get(name) ?? ""),
    ),
  );
}

export function chosenSettings(): Settings {
  const valueIn = (input: HTMLInputElement): number | string =>
    input.type === "text" ? input.value : input.valueAsNumber;
  return {
    sizes: new Map([...sizeFields].map(([name, input]) => [name, input.valueAsNumber])),
    fills: new Map([...fillFields].map(([name, input]) => [name, valueIn(input)])),
    picture: chosenPicture(),
  };
}
