// fake_stage.mjs terminal|pipe plain|ninja FILE: a script of one stage, which runs FILE in Node.
const [output, kind, file] = process.argv.slice(2);

// The scripts read this as they load.
if (output === "terminal") Object.assign(process.stderr, { isTTY: true, columns: 40 });
const { main } = await import("../../scripts/lib/failure.mjs");
const { runLogged } = await import("../../scripts/lib/log.mjs");
const { runNinja } = await import("../../scripts/lib/ninja.mjs");
const { stage } = await import("../../scripts/lib/stage.mjs");

const run = kind === "ninja" ? runNinja : runLogged;
await main(() => stage("Working", () => run([process.execPath, file], {})));
