#!/usr/bin/env node
// The command `fourlane`.
import { readArguments } from "./cli/arguments.ts";
import { commands } from "./cli/commands.ts";
import { explained, Failure, printFailure } from "./cli/failure.ts";
import { generate } from "./cli/generate.ts";
import { help, version } from "./cli/help.ts";
import { switchProject } from "./cli/switch/command.ts";

// A reader such as `head` may stop early.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code === "EPIPE") return;
  const failure = new Failure("writeFailed", `could not write the output: ${error.message}`);
  printFailure(failure);
  process.exit(explained(failure).exitCode);
});

const words = process.argv.slice(2);
try {
  const request = readArguments(words);
  if (request === "help" || request === "version") {
    console.log(request === "help" ? help : version());
  } else if (request.command === "generate") {
    process.exitCode = await generate(request);
  } else {
    const { text, json, exitCode } =
      request.command === "switch"
        ? switchProject(request)
        : await commands[request.command](request);
    console.log(request.json ? json() : text());
    process.exitCode = exitCode ?? 0;
  }
} catch (thrown) {
  const { code, message, exitCode } = explained(thrown);
  printFailure(thrown);
  if (words.includes("--json")) console.log(JSON.stringify({ error: { code, message } }));
  process.exitCode = exitCode;
}
