// Teaches the model the list of examples, and looks after the adapter that holds what it learned.
import type { TextGenerator } from "fourlane/text";
import { quoted } from "../../web/base/messages.ts";
import { bytesText } from "../../web/tools/units.mjs";
import { byId, download, field, isValid, onPick, say, sentenceOf } from "../page.ts";
import { keepFields } from "../storage.ts";
import { type Adapter, adapterOf, keepAdapter } from "./adapters.ts";
import type { Example } from "./example_files.ts";
import { examplesText, finishedExamples, openExamples } from "./examples.ts";
import { hideLesson, startLesson } from "./lesson.ts";
import {
  areFieldsValid,
  chosenName,
  modelAsItIs,
  modelWith,
  noteLearned,
  withSystemPrompt,
} from "./model.ts";
import { busyWith, startInstead, stop } from "./work.ts";

async function showAdapter(): Promise<void> {
  const name = chosenName();
  byId("keep-partial").hidden = true;
  const adapter = await adapterOf(name);
  if (name !== chosenName()) return;
  for (const id of ["taught", "try-it", "forget", "save-adapter"]) byId(id).hidden = !adapter;
  say(
    "learned",
    adapter
      ? `It answers with what it learned from ${adapter.source}. That is an adapter of ${bytesText(adapter.file.size)}, which stays in this browser.`
      : "Nothing yet. What it learns goes into a small file, an adapter.",
  );
}

async function adopt(name: string, adapter: Adapter | undefined, remark: string): Promise<void> {
  await keepAdapter(name, adapter);
  await showAdapter();
  say("chat-status", remark);
}

/** As the chat would give it to this model. */
function asPrompted(example: Example, { hasChatTemplate }: TextGenerator) {
  if (hasChatTemplate) return withSystemPrompt(example);
  const [question, answer, ...rest] = example;
  if (question?.role !== "user" || !answer || rest.length > 0)
    throw new Error(
      "this model has no chat template, so it learns only single questions and answers",
    );
  return { prompt: question.content, completion: answer.content };
}

async function teach(signal: AbortSignal): Promise<void> {
  const [name, examples] = [chosenName(), finishedExamples()];
  const [epochs, learningRate] = ["epochs", "learning-rate"].map(
    (id) => field(id).valueAsNumber || undefined,
  );
  byId("keep-partial").hidden = true;
  const generator = await modelAsItIs(signal);
  const prompted = examples.map((example) => asPrompted(example, generator));
  const source = examplesText(examples.length);
  say("chat-status", `Teaching ${source}. The chat waits until that is done.`);
  // Afresh, so that it loses what a removed example taught.
  const options = { epochs, learningRate, resume: false, signal, onProgress: startLesson() };
  const result = await generator.fineTune(prompted, options).catch((error) => {
    hideLesson();
    if (signal.aborted && error.adapter)
      offerPartial(name, { file: new Blob([error.adapter]), source: `${source}, in part` });
    // The list on the screen counts from 1.
    throw new Error(error.message.replace(/(?<=^example )\d+/, (index: string) => +index + 1));
  });
  const adapter = { file: new Blob([result.adapter]), source };
  noteLearned(adapter);
  await adopt(name, adapter, `The model has learned from ${source}, and now answers with that.`);
}

function offerPartial(name: string, adapter: Adapter): void {
  byId("keep-partial").hidden = false;
  byId("keep-partial").onclick = async () => {
    await adopt(name, adapter, "The model now answers with what it learned until you stopped it.");
    byId("try-it").focus();
  };
}

function forget(): Promise<void> {
  hideLesson();
  byId("teach").focus();
  return adopt(chosenName(), undefined, "The model has forgotten. The examples are still there.");
}

function openAdapter(file: File): void {
  if (!areFieldsValid()) return;
  startInstead("send", async (signal) => {
    const [name, source] = [chosenName(), quoted(file.name)];
    const adapter = { file: new Blob([await file.arrayBuffer()]), source };
    await modelWith(adapter, signal).catch((error) => {
      throw new Error(`${source} was not opened. ${sentenceOf(error)}`);
    });
    hideLesson();
    await adopt(name, adapter, `The model now answers with ${source}.`);
  });
}

keepFields("epochs", "learning-rate");
showAdapter();
for (const id of ["chat-model", "chat-file"]) byId(id).addEventListener("input", showAdapter);

byId("to-teaching").onclick = () => {
  byId("teaching").scrollIntoView();
  byId("teach").focus();
};
byId("teach").onclick = () => {
  if (busyWith() === "teach") stop("teach");
  else if (areFieldsValid() && isValid("teach-options")) startInstead("teach", teach);
};
byId("forget").onclick = forget;
byId("save-adapter").onclick = async () => {
  const adapter = await adapterOf(chosenName());
  if (adapter) download(adapter.file, "adapter_model.safetensors");
};
onPick("open-adapter", "adapter-file", ([file]) => openAdapter(file));
addEventListener("beforeunload", (event) => {
  if (busyWith() === "teach") event.preventDefault();
});
// Any other file goes to the first view.
byId("chat-view").ondrop = (event) => {
  const file = event.dataTransfer?.files[0];
  if (!file || !/\.(jsonl?|ndjson|safetensors)$/i.test(file.name)) return;
  event.preventDefault();
  if (/\.safetensors$/i.test(file.name)) openAdapter(file);
  else openExamples(file);
};
