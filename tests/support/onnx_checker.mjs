import assert from "node:assert/strict";
import { onnxPython } from "../../scripts/lib/models.mjs";
import { capture } from "../../scripts/lib/process.mjs";

/** Each file must pass ONNX's checker, and need only its standard operators. */
export async function checkOnnx(...paths) {
  assert.equal(await capture([await onnxPython(), "scripts/check_onnx.py", ...paths]), "");
}
