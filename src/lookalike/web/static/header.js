// The bar at the top: views, words, the theme, and the keys that work everywhere.

import { info } from "./api.js";
import { fill, find, isPlainKey } from "./dom.js";
import { icon, iconButton } from "./icons.js";
import { choosePictures } from "./intake.js";
import { go, link, read } from "./state.js";

const PARENTS = new Map([
  ["lookup", "duplicates"],
  ["map", "clusters"],
  ["identify", ""],
]);
const words = find("#words input");
const root = document.documentElement;
const showKeys = () => find("#keys").showModal();
let page; // Words that are typed but not sent stay until the user goes elsewhere, and show that they wait.

const flagUnsent = () => words.toggleAttribute("data-unsent", words.value.trim() !== read().text);

export function drawHeader(state) {
  for (const tab of document.querySelectorAll("nav a")) {
    const view = tab.dataset.view === "search" ? "" : tab.dataset.view;
    tab.href = link({ view, cluster: "", kind: "" });
    tab.ariaCurrent = view === (PARENTS.get(state.view) ?? state.view) ? "page" : null;
  }
  if (page !== link({ where: [] })) words.value = state.text;
  page = link({ where: [] });
  flagUnsent();
  words.placeholder = !info.text
    ? "Search by name"
    : state.image.length
      ? "Add words to this search"
      : "Search by words";
}

function switchTheme() {
  const systems = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || systems) === "dark" ? "light" : "dark";
  root.dataset.theme = localStorage.theme = next === systems ? "" : next;
}

root.dataset.theme = localStorage.theme ?? "";
find("#words").prepend(icon("search"));
find("#words").append(iconButton("image", "Search with a picture (U)", choosePictures));
fill(
  find("#tools"),
  iconButton("keys", "Keyboard shortcuts (?)", showKeys),
  iconButton("theme", "Light or dark", switchTheme),
);

find("#words").onsubmit = (event) => {
  event.preventDefault();
  go({ view: "", text: words.value.trim() });
};
words.oninput = () => {
  if (!words.value) go({ text: "" });
  flagUnsent();
};

addEventListener("keydown", (event) => {
  const act = { "/": () => words.select(), u: choosePictures, U: choosePictures, "?": showKeys }[event.key];
  if (!act || !isPlainKey(event) || find("dialog[open]")) return;
  event.preventDefault();
  act();
});
