// Finds a file of weights beside its model.

import { FourlaneError } from "../base/errors.ts";
import { quoted } from "../base/messages.ts";
import type { Fetcher } from "./cache_hooks.ts";
import { isNodePath, localFile } from "./location.ts";
import type { ModelFile } from "./model_file.ts";
import { leadsElsewhere } from "./node_files.ts";
import { open } from "./source.ts";

const originOf = (url: string): string => url.split("/", 3).join("/");
const folderOf = (url: string): string => url.replace(/[?#].*/s, "").replace(/[^/]*$/, "");
const fileOf = (url: string): string => url.replace(/[?#].*/s, "").replace(/.*\//s, "");
const queryOf = (url: string): string => url.replace(/^[^?#]*|#.*/gs, "");

/** The URLs at which `path` may lie, the best first. A query stays with the origin that it is for. */
function urlsBeside({ asked, found }: ModelFile, path: string): string[] {
  const before = folderOf(asked) + path;
  const after = folderOf(found) + path;
  const query = queryOf(asked);
  // A hub redirects each file to an address of its own at another origin.
  if (originOf(asked) !== originOf(found)) return [before + query, before, after];
  const ownQuery = queryOf(found) || query;
  const moved = [after + ownQuery, after + query, after];
  // So may one origin. With another name or query, the address may be for that one file alone.
  const hasFolderMoved = fileOf(found) === fileOf(asked) && ownQuery === query;
  return hasFolderMoved ? [...moved, before + query, before] : [before + query, before, ...moved];
}

/** After a fault that may pass, the next URL is not tried: it could have the weights of another version. */
function isRefusal({ cause }: FourlaneError, url: string): boolean {
  if (typeof cause === "number") return cause < 500 && cause !== 408 && cause !== 429;
  // To a page, another origin's refusal looks like a network error unless it has CORS headers.
  return (globalThis.origin ?? originOf(url)) !== originOf(url);
}

/** If all of them are refused, throws the error of the first. */
async function openFirst(
  urls: string[],
  signal: AbortSignal | undefined,
  fetcher: Fetcher | undefined,
): Promise<unknown> {
  let refusal: unknown;
  for (const url of new Set(urls)) {
    try {
      return await open(url, signal, fetcher);
    } catch (error) {
      if (signal?.aborted || !isRefusal(error as FourlaneError, url)) throw error;
      refusal ??= error;
    }
  }
  throw refusal;
}

/**
 * A source for the file `name`, or undefined if the model lies in no folder. The engine has checked
 * that the name stays inside that folder.
 */
export async function findBeside(
  model: ModelFile,
  name: string,
  signal: AbortSignal | undefined,
): Promise<unknown> {
  const place = model.asked;
  if (/^(data:|blob:|$)/i.test(place)) return undefined;
  const path = name
    .replace(/\p{Cs}/gu, "\ufffd")
    .split("/")
    .map(encodeURIComponent)
    .join("/");
  const own = localFile(place);
  if (own === undefined)
    return openFirst(urlsBeside(model, path), signal, model.fetcherFor?.(name));

  const folder = isNodePath(place) ? place.replace(/[^/\\]*$/, "") || "./" : folderOf(place);
  const file = folder + (isNodePath(place) ? name : path);
  if (await leadsElsewhere(localFile(file) ?? file, own, localFile(folder) ?? folder)) {
    const problem = `${quoted(name)} is a link out of it, or no plain file`;
    throw new FourlaneError(
      "badModel",
      `external data must lie in the model's folder, but ${problem}. If you trust it, give it as externalData`,
    );
  }
  return file;
}
