// Tells by a response's headers whether a file has changed.

export interface Version {
  /** After any redirects. A hub signs the query anew each time, so that does not count. */
  path: string;
  /** Undefined if only a download can tell. */
  validator: string | undefined;
  size: string | null;
  /** Whether the validator is an ETag that may be sent back. Another origin would need a preflight. */
  isConditional: boolean;
}

export function versionOf({ url, headers, type }: Response): Version {
  const path = url.replace(/^.*?\/\/[^/]*|\?.*/g, "");
  const etag = headers.get("etag");
  return {
    path,
    // A hub's storage names a file by its SHA-256.
    validator: etag ?? headers.get("last-modified") ?? /\/[\da-f]{64}$/.exec(path)?.[0],
    size: headers.get("content-length"),
    isConditional: !!etag && type !== "cors",
  };
}

/** How to ask for the version without the file. */
export function questionAbout({ validator, isConditional }: Version): RequestInit {
  return isConditional ? { headers: { "if-none-match": `${validator}` } } : { method: "HEAD" };
}

export function isUnchanged(kept: Version, response: Response): boolean {
  const { path, validator, size } = versionOf(response);
  if (!kept.validator || path !== kept.path) return false;
  const isSameSize = !size || !kept.size || size === kept.size;
  return response.status === 304 || (response.ok && validator === kept.validator && isSameSize);
}
