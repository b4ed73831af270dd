// What the tests of fine-tuning and of adapters share.
import { tinyLlama } from "../support/tiny_llama.mjs";
import { readAll } from "./helpers.mjs";

export const llama = tinyLlama({ layers: 1 });

export const user = (content) => ({ role: "user", content });
export const assistant = (content) => ({ role: "assistant", content });

export const lessons = [
  { prompt: "a", completion: "yes" },
  { prompt: "b", completion: "no" },
];

/** With these options, the tiny model learns the lessons by heart. */
export const byHeart = { epochs: 60, learningRate: 0.01 };

/** To the lessons' prompts. */
export async function answersOf(chat) {
  const answers = [];
  for (const { prompt } of lessons)
    answers.push((await readAll(chat.generate([user(prompt)], { maxTokens: 8 }))).text);
  return answers;
}

export const learned = lessons.map(({ completion }) => completion);
