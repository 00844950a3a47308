// What stands in for results: empty, loading and error states, and passing messages.

import { fill, find, h } from "./dom.js";
import { icon } from "./icons.js";

/** The server's messages put commands in backticks. */
const prose = (text) => text.split("`").map((part, place) => (place % 2 ? h("code", {}, part) : part));

export const button = (label, onclick) => h("button.button", { type: "button", onclick }, label);

export const notice = (picture, title, text, ...more) =>
  h("div.notice", {}, h("span.emblem", {}, icon(picture)), h("h2", {}, title), h("p", {}, prose(text)), more);

export function failure(error) {
  const retry = button("Try again", () => dispatchEvent(new Event("refresh")));
  const start = h("a.button", { href: "#" }, "Start over");
  const element = notice(
    "alert",
    "That didn’t work",
    error.message,
    h("div.row", {}, retry, location.hash.length > 1 && start),
  );
  element.setAttribute("role", "alert");
  return element;
}

export const note = (text) => h("p.note", { role: "note" }, icon("info"), h("span", {}, prose(text)));

export const skeleton = () =>
  h(
    "div.grid.skeleton",
    { role: "status", "aria-label": "Loading" },
    Array.from({ length: 20 }, (_, place) =>
      h("div.tile", { "--ratio": [1.5, 1, 1.33, 0.8, 1.5, 1.2, 1.7][place % 7] }),
    ),
  );

let fading;

/** With an `action` (a button) it stays until the next toast; without text it goes. */
export function toast(text, action) {
  clearTimeout(fading);
  fill(find("#toast"), text && [h("span", {}, prose(text)), action]);
  if (text && !action) fading = setTimeout(toast, 7000);
}
