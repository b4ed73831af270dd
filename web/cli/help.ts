import { readFileSync } from "node:fs";

export const help = `Runs ONNX models with Fourlane.

usage: fourlane inspect MODEL              its inputs, outputs and operators, and what is unsupported
       fourlane run MODEL [INPUT ...]      its outputs
       fourlane bench MODEL [INPUT ...]    its load time, time per run and memory
       fourlane profile MODEL [INPUT ...]  where the time of a run goes

MODEL is a path or a URL. An INPUT is one of:
  x=image.npy  x=data.json   a file for the input x
  x=16000  x=[[1,2]]         its value, as JSON
  image.npy                  for the input of that name, or else the next one
  inputs.json                an object with a value for each input, or one value

Without any INPUT, and in bench and profile for each that is left out, floats are random
and integers are 1.

options:
  --dim NAME=SIZE     a free size of such an input, by default 1. One without a name is x:0
  -i, --input INPUT   the same as an INPUT
  -o, --output PATH   run: writes one .json or .npy file, or a folder of .npy files
  --runs N            bench, profile: how many to time
  --trace FILE        profile: writes a trace for Chrome's Performance panel or Perfetto
  --threads N|auto    by default auto
  --device DEVICE     run, bench: cpu (the default), webgpu, or auto for the GPU if there is one.
                      The GPU needs the npm package webgpu
  --json              prints JSON, for an error too
  -h, --help  -v, --version

exit codes:
  0 done   1 another failure   2 wrong usage   3 a file or URL cannot be read or written
  4 a broken model   5 an unsupported one   6 bad input   7 over a limit, or out of memory
  8 no GPU, or it failed`;

export function version(): string {
  return JSON.parse(readFileSync(new URL("../package.json", import.meta.url), "utf8")).version;
}
