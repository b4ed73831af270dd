import assert from "node:assert/strict";
import { test } from "node:test";
import { folderSizeViolations } from "../../scripts/lib/folder_sizes.mjs";

/** @param {string} folder @param {number} length */
const filesIn = (folder, length) => Array.from({ length }, (_, i) => `${folder}/${i}.txt`);

for (const folder of ["src", "src/ops/conv", "kernels", "web", "web/model"]) {
  test(`${folder}/ may hold 30 files, but not 31`, () => {
    assert.deepEqual(folderSizeViolations(filesIn(folder, 30)), []);
    assert.deepEqual(folderSizeViolations(filesIn(folder, 31)), [
      `${folder}/ holds 31 files, over the limit of 30; split it by topic`,
    ]);
  });
}

test("the files of a subfolder do not count for its parent", () => {
  assert.deepEqual(folderSizeViolations([...filesIn("src", 30), ...filesIn("src/ops", 30)]), []);
});

test("other folders have no limit", () => {
  assert.deepEqual(folderSizeViolations(filesIn("tests/web", 31)), []);
});
