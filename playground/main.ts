// Shows the view that the address names. Each starts, with its worker, when it is first shown.
// This one at once, so that a file is taken wherever and whenever it is dropped.
import "./model/view.ts";
import { byId } from "./page.ts";

const views = {
  model: () => Promise.resolve(),
  chat: () => import("./chat/view.ts"),
  search: () => import("./search/view.ts"),
  train: () => import("./train/view.ts"),
};

function show(): void {
  const asked = location.hash.slice(1);
  const current = Object.hasOwn(views, asked) ? (asked as keyof typeof views) : "model";
  for (const name of Object.keys(views)) {
    byId(`${name}-view`).hidden = name !== current;
    const link = document.querySelector(`nav a[href="#${name}"]`) as HTMLElement;
    link.ariaCurrent = name === current ? "page" : null;
  }
  views[current]().catch((error: Error) => {
    byId(`${current}-error`).textContent =
      `This view could not start. Reload the page to try again. ${error.message}`;
  });
}

addEventListener("hashchange", show);
show();
