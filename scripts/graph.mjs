// npm run graph -- model.onnx [pass]
import { join, resolve } from "node:path";
import { buildFolder, compile, configure } from "./lib/cmake.mjs";
import { Failure, main } from "./lib/failure.mjs";
import { run } from "./lib/process.mjs";

await main(async () => {
  const [model, ...pass] = process.argv.slice(2);
  if (!model) throw new Failure("usage: npm run graph -- model.onnx [pass]");
  await configure("native", { tests: true });
  await compile("native", "print_graph");
  // npm runs a script in the project's root, wherever it was called.
  const path = resolve(process.env.INIT_CWD ?? ".", model);
  await run([join(buildFolder("native"), "print_graph"), path, ...pass]);
});
