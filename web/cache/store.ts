// Where the cache's files lie. Their names are hashes, so they give no URL away.

export interface StoredFile {
  /** What the engine reads it from: a blob, or a URL of the disk. */
  readonly source: object;
  /** Each is valid only until the next. */
  readonly pieces: AsyncIterable<Uint8Array>;
}

export interface Store {
  names(): Promise<string[]>;
  /** This or its pieces throw if there is no such file. */
  open(name: string): Promise<StoredFile>;
  /** The file appears whole, or not at all. */
  write(name: string, pieces: Iterable<Uint8Array>): Promise<void>;
  remove(name: string): Promise<unknown>;
  clear(): Promise<unknown>;
}

export const pieceBytes = 2 ** 21;
