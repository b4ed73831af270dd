// The second view: semantic search as you type.
import { proxy } from "comlink";
import type { Progress } from "fourlane";
import { bytesText, durationText } from "../../web/tools/units.mjs";
import { byId, element, say, sentenceOf } from "../page.ts";
import { type Connection, connect } from "../remote.ts";
import type { Ranking, SearchApi } from "./worker.ts";

const text = byId<HTMLTextAreaElement>("text");
const query = byId<HTMLInputElement>("query");
const bar = byId<HTMLProgressElement>("download");

text.value ||= `Knead the dough and let it rise for an hour before baking.
The train to the airport leaves every twenty minutes.
A cat is asleep on the warm windowsill.
Vector instructions let a processor add four numbers at once.
The central bank raised interest rates again.
Heavy rain is expected along the coast tonight.
Simmer the lentils with garlic until they are soft.
She scored twice in the last ten minutes of the final.
Our puppy chewed through another pair of shoes.`;

let ready: { worker: Connection<SearchApi>; origin: string } | undefined;
let isRanking = false;

function show({ matches, done, total, milliseconds }: Ranking, origin: string): void {
  const items = matches.map(({ text, score }) => {
    const item = element("li", element("b", score.toFixed(2)), element("span", text));
    item.style.setProperty("--score", `${Math.max(0, 100 * score)}%`);
    return item;
  });
  byId("matches").replaceChildren(...items);
  const searched = `Searched ${total} sentence${total === 1 ? "" : "s"} in ${durationText(milliseconds)}.`;
  say(
    "search-status",
    done < total ? `Read ${done} of ${total} sentences…` : `${searched} ${origin}`,
  );
}

function showFailure(error: unknown): void {
  ready?.worker.end();
  ready = undefined;
  say("search-status", "");
  say("search-error", sentenceOf(error));
  byId("retry").hidden = false;
}

/** Goes on until the ranking is of what the page now has. */
async function rank(): Promise<void> {
  if (!ready || isRanking) return;
  const { worker, origin } = ready;
  isRanking = true;
  try {
    for (let isCurrent = false; !isCurrent; ) {
      const [given, asked] = [text.value, query.value];
      const ranking = await worker.ask((api) => api.rank(given, asked));
      show(ranking, origin);
      isCurrent = ranking.done === ranking.total && given === text.value && asked === query.value;
    }
  } catch (error) {
    showFailure(error);
  }
  isRanking = false;
}

function showProgress({ loaded, total }: Progress): void {
  if (bar.hidden) return;
  if (total) bar.value = loaded / total;
  say(
    "search-status",
    `Loading the model: ${bytesText(loaded)}${total ? ` of ${bytesText(total)}` : ""}`,
  );
}

async function start(): Promise<void> {
  const worker = connect<SearchApi>(
    new Worker(new URL("./worker.ts", import.meta.url), { type: "module" }),
  );
  byId("retry").hidden = true;
  bar.hidden = false;
  say("search-error", "");
  say("search-status", "Loading the model…");
  try {
    const wasCached = await worker.ask((api) => api.start(proxy(showProgress)));
    ready = { worker, origin: wasCached ? "The model came from the cache." : "" };
  } catch (error) {
    worker.end();
    showFailure(error);
  }
  bar.hidden = true;
  await rank();
}

text.oninput = query.oninput = rank;
byId("retry").onclick = start;
start();
