// The search view: semantic search as you type.
import { proxy } from "comlink";
import { durationText } from "../../web/tools/units.mjs";
import { showBars } from "../bars.ts";
import { withMeter } from "../download_meter.ts";
import { byId, say, sentenceOf } from "../page.ts";
import { type Connection, connect, stopped } from "../remote.ts";
import { keepFields } from "../storage.ts";
import type { Ranking, SearchApi } from "./worker.ts";

const text = byId<HTMLTextAreaElement>("text");
const query = byId<HTMLInputElement>("query");

text.value ||= `Knead the dough and let it rise for an hour before baking.
The train to the airport leaves every twenty minutes.
A cat is asleep on the warm windowsill.
Vector instructions let a processor add four numbers at once.
The central bank raised interest rates again.
Heavy rain is expected along the coast tonight.
Simmer the lentils with garlic until they are soft.
She scored twice in the last ten minutes of the final.
Our puppy chewed through another pair of shoes.`;
keepFields("text", "query");

let ready: Connection<SearchApi> | undefined;
let isRanking = false;

function show({ matches, done, total, milliseconds }: Ranking): void {
  showBars(
    "matches",
    matches.map(({ text, score }) => ({ label: text, figure: score.toFixed(2), share: score })),
  );
  const searched = `Searched ${total} sentence${total === 1 ? "" : "s"} in ${durationText(milliseconds)}.`;
  say("search-status", done < total ? `Read ${done} of ${total} sentences…` : searched);
}

function showFailure(error: unknown): void {
  ready?.end();
  ready = undefined;
  showBars("matches", []);
  say("search-status", error === stopped ? "Stopped." : "");
  say("search-error", error === stopped ? "" : sentenceOf(error));
  byId("retry").hidden = false;
}

/** Goes on until the ranking is of what the page now has. */
async function rank(): Promise<void> {
  if (!ready || isRanking) return;
  const worker = ready;
  isRanking = true;
  try {
    for (let isCurrent = false; !isCurrent; ) {
      const [given, asked] = [text.value, query.value];
      const ranking = await worker.ask((api) => api.rank(given, asked));
      show(ranking);
      isCurrent = ranking.done === ranking.total && given === text.value && asked === query.value;
    }
  } catch (error) {
    showFailure(error);
  }
  isRanking = false;
}

async function start(): Promise<void> {
  const worker = connect<SearchApi>(
    new Worker(new URL("./worker.ts", import.meta.url), { type: "module" }),
  );
  byId("retry").hidden = true;
  byId("search-stop").onclick = worker.end;
  say("search-error", "");
  say("search-status", "Loading the model…");
  try {
    await withMeter("search", (onProgress) => worker.ask((api) => api.start(proxy(onProgress))));
    ready = worker;
  } catch (error) {
    worker.end();
    showFailure(error);
  }
  await rank();
}

text.oninput = query.oninput = rank;
byId("retry").onclick = start;
start();
