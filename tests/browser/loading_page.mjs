// A script of the page's own, because code that a test driver injects is exempt from its policy.
import { init } from "../../dist/index.js";

async function run() {
  const query = new URLSearchParams(location.search);
  const warnings = [];
  console.warn = (text) => warnings.push(text);
  const threads = Number(query.get("threads")) || undefined;
  const engine = await init({ simd: query.get("simd") ?? undefined, threads });
  const model = await engine.load("/models/silero_vad");
  const { stateN } = model.run(JSON.parse(decodeURIComponent(location.hash.slice(1))));
  return {
    simd: engine.info.simd,
    threads: engine.info.threads,
    warnings,
    state: [...stateN.data],
  };
}

const result = await run().catch(({ name, code, message }) => ({ error: { name, code, message } }));
document.querySelector("output").textContent = JSON.stringify(result);
