// The line above a view.

import { h } from "./dom.js";
import { button } from "./notices.js";
import { download } from "./saving.js";
import { link } from "./state.js";

export const heading = (title, subtitle, ...actions) =>
  h("div.heading", {}, h("h1", {}, title), h("p", {}, subtitle), h("div.row", {}, actions));

/** The server keeps each list that it gave under the name `run`, so the file holds just what is shown. */
export const csvButton = (run, side = "") =>
  button("Save CSV", () => download(`runs/${run}`), { picture: "download", name: `csv:${side}` });

/** `choices` are {name, label, changes, current}. */
export const tabs = (choices) =>
  h(
    "div.tabs",
    {},
    choices.map(({ name, label, changes, current }) =>
      h("a", { href: link(changes), name: `tab:${name}`, "aria-current": current && "true" }, label),
    ),
  );
