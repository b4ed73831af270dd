#!/usr/bin/env node
// The command `fourlane`.
import { readArguments } from "./cli/arguments.ts";
import { commands } from "./cli/commands.ts";
import { explained } from "./cli/failure.ts";
import { help, version } from "./cli/help.ts";

// A reader such as `head` may stop early.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
});

const words = process.argv.slice(2);
try {
  const request = readArguments(words);
  if (request === "help" || request === "version") {
    console.log(request === "help" ? help : version());
  } else {
    const { text, json, exitCode } = await commands[request.command](request);
    console.log(request.json ? json() : text());
    process.exitCode = exitCode ?? 0;
  }
} catch (thrown) {
  const { code, message, exitCode } = explained(thrown);
  console.error(`fourlane: ${code}: ${message}`);
  if (words.includes("--json")) console.log(JSON.stringify({ error: { code, message } }));
  process.exitCode = exitCode;
}
