// What stands in for results: empty, loading and error states, and passing messages.

import { prose } from "./advice.js";
import { fill, find, h } from "./dom.js";
import { icon, iconButton } from "./icons.js";

/** An action that fails says why. */
export const trying = (action) => async (event) => {
  try {
    await action(event);
  } catch (error) {
    toast(error.message);
  }
};

export const button = (label, onclick, { picture, primary, ...more } = {}) =>
  h(
    primary ? "button.button.primary" : "button.button",
    { type: "button", name: label, onclick: trying(onclick), ...more },
    picture && icon(picture),
    label,
  );

/** `texts` is one message or several. */
export function notice(picture, title, texts, ...more) {
  const lines = [texts].flat().map((text) => h("p", {}, prose(text)));
  return h("div.notice", {}, h("span.emblem", {}, icon(picture)), h("h2", {}, title), lines, more);
}

export function failure(error) {
  const retry = button("Try again", () => dispatchEvent(new Event("refresh")));
  const start = h("a.button", { href: "#", name: "start" }, "Start over");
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

/** Outside an open dialog, its buttons could be seen but not used. */
function raiseToast() {
  const element = find("#toast");
  (find("#detail[open], #review[open]") ?? document.body).append(element);
  if (element.children.length) element.showPopover();
}
addEventListener("close", raiseToast, { capture: true });

/** With an `action` (a button) it stays until it is closed or replaced; without text it goes. */
export function toast(text, action) {
  clearTimeout(fading);
  const close = action && iconButton("close", "Dismiss", () => toast(), { name: "dismiss" });
  fill(find("#toast"), Boolean(text) && [h("span", {}, prose(text)), action, close]);
  raiseToast();
  if (text && !action) fading = setTimeout(toast, 7000);
}
