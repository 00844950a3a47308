// Filtering by metadata: the conditions in force, and a form that suggests values for one more.

import { ask, info } from "./api.js";
import { fill, h, keepingFocus, redraw } from "./dom.js";
import { fieldLabel, isHash, number, shortNames } from "./format.js";
import { iconButton } from "./icons.js";
import { addFilter, isDescribed, read, removeFilter } from "./state.js";

const RELATIONS = {
  "=": "is",
  "!=": "is not",
  ">=": "at least",
  "<=": "at most",
  "~": "contains",
  "!~": "does not contain",
};
const SUGGESTIONS = 10;
let chosenField;
let offered = []; // the folders among the suggestions

/** A field's name may hold operators too, so the longest that one follows is the field. */
function partsOf(condition) {
  const splitAfter = (field) => condition.slice(field.length).match(/^([<>!]?=|!?~|[<>])(.*)$/s);
  const fitting = info.fields.filter((name) => condition.startsWith(name) && splitAfter(name));
  const field = fitting.sort((a, b) => b.length - a.length)[0] ?? condition.match(/^[^<>=!~]*/)[0];
  return [field, ...(splitAfter(field)?.slice(1) ?? ["", ""])];
}

/** In an export from a PACS, folders are often named after patients, so nobody is shown them unasked. */
function firstField() {
  const holdsScans = ["modality", "series", "study", "plane"].some((name) => info.fields.includes(name));
  return holdsScans
    ? ["modality", "body_part", "format"].find((name) => info.fields.includes(name))
    : "folder";
}

/** Short names that tell apart all the folders on show. */
function folderNames() {
  const inForce = read()
    .where.map(partsOf)
    .filter(([name]) => name === "folder");
  return shortNames([...offered, ...inForce.map(([, , value]) => value)], 2);
}

const shownValue = (name, text) =>
  name === "folder" ? folderNames().get(text) : isHash(text) ? `${text.slice(0, 6)}…` : String(text);

function chip(condition) {
  const [name, relation, value] = partsOf(condition);
  const text = `${fieldLabel(name || "?").toLowerCase()} ${RELATIONS[relation] ?? relation} ${shownValue(name, value)}`;
  return h(
    "li.chip",
    {},
    h("span", {}, text),
    iconButton("close", `Remove the filter ${condition}`, () => removeFilter(condition), {
      name: "unfilter",
    }),
  );
}

const option = (value, label) => h("option", { value }, label);
const field = h("select", { name: "field", "aria-label": "Field" });
const relation = h(
  "select",
  { name: "relation", "aria-label": "Relation" },
  Object.entries(RELATIONS).map((each) => option(...each)),
);
const value = h("input", {
  name: "value",
  "aria-label": "Value",
  placeholder: "Type a value, then Enter",
  autocomplete: "off",
});
const form = h("form.filter", {}, field, relation, value);
const suggestions = h("ul.suggestions");
const conditionFor = (text) => `${field.value}${relation.value}${text}`;

function suggestion({ value: text, images }) {
  const isOn = () => read().where.includes(conditionFor(text));
  const onclick = () => (isOn() ? removeFilter : addFilter)(conditionFor(text));
  return h(
    "button",
    { type: "button", name: `suggestion:${text}`, "aria-pressed": String(isOn()), onclick },
    h("span", {}, shownValue(field.value, text)),
    relation.value === "=" && h("small", {}, number(images)),
  );
}

let latest;
/** Each count is of the results that the value would give under the filters and words in force. */
async function suggest() {
  const state = read();
  const { where, text, image, view } = state;
  const by_series = !view && (image.length ? !state.every_slice : isDescribed(state));
  const inForce = { where, text: view || image.length ? "" : text, as_filters: true, by_series };
  const request = (latest = ask("values", {
    ...inForce,
    field: field.value,
    containing: value.value,
    limit: SUGGESTIONS,
  }));
  const counts = await request.catch(() => []);
  if (request !== latest) return;
  offered = field.value === "folder" ? counts.map((count) => count.value) : [];
  const items = counts.map((count) => h("li", {}, suggestion(count)));
  // A click whose target is replaced half-way is lost.
  if (items.map((item) => item.outerHTML).join("") === suggestions.innerHTML) return;
  const hadFocus = suggestions.contains(document.activeElement);
  keepingFocus(suggestions, () => fill(suggestions, items));
  if (hadFocus && !suggestions.contains(document.activeElement)) field.focus({ preventScroll: true });
}

field.onchange = () => {
  chosenField = field.value;
  value.value = "";
  fill(suggestions);
  suggest();
};
relation.onchange = value.oninput = suggest;
form.onsubmit = (event) => {
  event.preventDefault();
  const text = value.value.trim();
  value.value = "";
  if (text) addFilter(conditionFor(text));
};

const chips = h("ul.chips");
export const filters = [chips, form, suggestions];

export function drawFilters({ where }) {
  const hadFocus = chips.contains(document.activeElement);
  redraw(chips, [where, info.fields], () => where.map(chip));
  if (hadFocus && !chips.contains(document.activeElement)) field.focus({ preventScroll: true });
  redraw(field, info.fields, () => info.fields.map((name) => option(name, fieldLabel(name))));
  const wanted = info.fields.includes(chosenField) ? chosenField : firstField();
  if (field.value !== wanted) field.value = wanted;
  suggest();
}
