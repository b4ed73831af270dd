import { readFileSync } from "node:fs";

export const help = `Runs ONNX models with Fourlane.

usage: fourlane inspect MODEL              its inputs, outputs and operators, and what is unsupported
       fourlane run MODEL [INPUT ...]      its outputs
       fourlane bench MODEL [INPUT ...]    its load time, time per run and memory
       fourlane profile MODEL [INPUT ...]  where the time of a run goes
       fourlane generate FOLDER [PROMPT]   a language model's reply, as it is written
       fourlane switch [SOURCE]            edits package.json to use Fourlane in place of onnxruntime

MODEL is a path or a URL. An INPUT is one of:
  x=image.npy  x=data.json   a file for the input x
  x=16000  x=[[1,2]]         its value, as JSON
  x='["a text"]'             the same for strings. A map is an object, and a sequence a list
  image.npy                  for the input of that name, or else the next one
  inputs.json                an object with a value for each input, or one value

Without any INPUT, and in bench and profile for each that is left out, floats are random
and integers are 1.

FOLDER is a path or a URL, laid out as on the Hugging Face hub. Without a PROMPT, generate reads
standard input, or starts a chat if that is a terminal.

SOURCE is a tarball, a git URL or a version. By default, it is the project's own fourlane.

options:
  --dim NAME=SIZE     a free size of such an input, by default 1. One without a name is x:0
  -i, --input INPUT   the same as an INPUT
  -o, --output PATH   run: writes one .json or .npy file, or a folder with a file for each output
  --runs N            bench, profile: how many to time
  --trace FILE        profile: writes a trace for Chrome's Performance panel or Perfetto
  --threads N|auto    by default auto
  --device DEVICE     run, bench, generate: cpu (the default), webgpu, or auto for the GPU if there
                      is one. The GPU needs the npm package webgpu
  --json              prints JSON, for an error too
  -h, --help  -v, --version

options of generate:
  --system TEXT            the system prompt
  --raw                    continues the prompt as it is, without the chat template
  --max-tokens N           the longest reply
  --stop TEXT              ends the reply before this text. May be given several times
  --temperature X          0 always takes the likeliest token
  --top-k N                draws from the N likeliest tokens, or with 0 from all
  --top-p X                draws from the likeliest tokens whose probabilities add up to X
  --repetition-penalty X   above 1, makes the tokens that have occurred less likely
  --seed N                 makes the draws repeatable
  --file PATH              the ONNX file inside FOLDER, such as onnx/model_q4.onnx
  --precision PRECISION    fast (the default), default or exact

options of switch:
  --dry-run   shows the changes, and writes nothing
  --undo      takes the switch back

exit codes:
  0 done   1 another failure   2 wrong usage   3 a file or URL cannot be read or written
  4 a broken model   5 an unsupported one   6 bad input   7 over a limit, or out of memory
  8 no GPU, or it failed   130 stopped by Ctrl-C`;

export function version(): string {
  return JSON.parse(readFileSync(new URL("../package.json", import.meta.url), "utf8")).version;
}
