/** A problem whose message says everything, so that a stack would only be noise. */
export class Failure extends Error {}

/** A tool is absent and cannot be installed here. The message says how to get it. */
export class Unavailable extends Failure {}

/** @param {unknown} error */
export function report(error) {
  console.error(error instanceof Failure ? `error: ${error.message}` : error);
}

/**
 * Runs the body of a script.
 * @param {() => Promise<unknown>} body
 */
export async function main(body) {
  try {
    await body();
  } catch (error) {
    report(error);
    process.exitCode = 1;
  }
}
