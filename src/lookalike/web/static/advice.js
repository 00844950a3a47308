// The server's messages in the page's own terms. A remedy is a button here, where a terminal would get a command.

import { advised, info, isOwner, tell } from "./api.js";
import { h } from "./dom.js";
import { trying } from "./notices.js";
import { go, link, refresh } from "./state.js";

const act = (label, action) =>
  h("button.text", { type: "button", name: `remedy:${label}`, onclick: trying(action) }, label);
const inLibrary = (label) =>
  isOwner() && h("a.text", { name: `remedy:${label}`, href: link({ view: "library" }) }, label);

/** Asks the indexing for a folder, a table or a feature; or, with none, only to go on. */
export async function add(part = {}) {
  await tell("add", part);
  refresh();
}

function words(megabytes) {
  if (!isOwner()) return "Search by what pictures show is off on this server.";
  if (info.activity.waiting.some(({ method }) => method === "siglip")) return "Search by words is starting.";
  return act(`Turn on search by words (${megabytes} MB)`, () => add({ feature: "words" }));
}

function labels(value) {
  const [, level] = value.match(/^folder:(\d+)$/) ?? [];
  return level
    ? act(`Take the folders ${level} levels up`, () => go({ view: "audit", labels: value }))
    : "Choose other labels under Labels.";
}

const REMEDIES = {
  index: () =>
    isOwner() &&
    (info.activity.indexing ? "The indexing is at work on it." : act("Update the index", () => add())),
  method: () => "Choose another method.",
  words,
  labels,
  table: () => inLibrary("Add it as a table"),
  key: () => "Add the table again, and fill in “Column that names images”.",
  columns: () => "To keep them out, add the table again and fill in “Columns to load”.",
  archives: () => "To index the pictures in one, add it as you would a folder.",
  algorithm: () => "Ask for fewer.",
};

/** Other messages put names in backticks. */
export function prose(text) {
  const advice = advised.get(text);
  if (advice) return [`${advice.cause}. `, REMEDIES[advice.remedy]?.(advice.value)];
  return text.split("`").map((part, place) => (place % 2 ? h("code", {}, part) : part));
}
