// The line above a view.

import { address } from "./api.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";

export const heading = (title, subtitle, ...actions) =>
  h("div.heading", {}, h("h1", {}, title), h("p", {}, subtitle), h("div.row", {}, actions));

export const csvLink = (path, values) =>
  h(
    "a.button",
    { href: address(path, { ...values, format: "csv" }), download: true },
    icon("download"),
    "Save CSV",
  );
