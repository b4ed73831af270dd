import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { apiPage } from "../../scripts/lib/api_page.mjs";
import { root } from "../../scripts/lib/paths.mjs";
import { pages, textOf } from "./blocks.mjs";

test("docs/api.md is what the types give", () => {
  assert.ok(textOf("docs/api.md") === apiPage(), "To write it anew: npm run docs");
});

const anchorsOf = (page) =>
  Array.from(textOf(page).matchAll(/^#+ (.*)/gm), ([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

test("every link within the project leads somewhere", () => {
  for (const page of pages) {
    const prose = textOf(page).replace(/```.*?```|`.*?`/gs, "");
    for (const [, path, anchor] of prose.matchAll(/\]\((?!https:)([^)#]*)#?([^)]*)\)/g)) {
      const target = path ? join(dirname(page), path) : page;
      assert.ok(existsSync(join(root, target)), `${page}: ${path}`);
      assert.ok(!anchor || anchorsOf(target).includes(anchor), `${page}: ${path}#${anchor}`);
    }
  }
});
