// Filtering by metadata: the conditions in force, and a form that suggests values for one more.

import { ask, info } from "./api.js";
import { fill, h } from "./dom.js";
import { baseName, counted, fieldLabel, number } from "./format.js";
import { iconButton } from "./icons.js";
import { addFilter, go } from "./state.js";

const RELATIONS = {
  "=": "is",
  "!=": "is not",
  ">=": "at least",
  "<=": "at most",
  "~": "contains",
  "!~": "does not contain",
};
const SUGGESTIONS = 10;
let chosenField = "folder";

/** A field's name may hold operators too, so the longest that one follows is the field. */
function partsOf(condition) {
  const splitAfter = (field) => condition.slice(field.length).match(/^([<>!]?=|!?~|[<>])(.*)$/s);
  const fitting = info.fields.filter((name) => condition.startsWith(name) && splitAfter(name));
  const field = fitting.sort((a, b) => b.length - a.length)[0] ?? condition.match(/^[^<>=!~]*/)[0];
  return [field, ...(splitAfter(field)?.slice(1) ?? ["", ""])];
}

function chip(condition, state) {
  const [field, relation, value] = partsOf(condition);
  const remove = () => go({ where: state.where.filter((each) => each !== condition), cluster: "" });
  const text = `${field} ${RELATIONS[relation] ?? relation} ${field === "folder" ? baseName(value) : value}`;
  return h(
    "li.chip",
    { title: condition },
    h("span", {}, text),
    iconButton("close", `Remove the filter ${condition}`, remove),
  );
}

export function filters(state) {
  const option = (value, label) => h("option", { value, selected: value === chosenField }, label);
  const field = h(
    "select",
    { name: "field", "aria-label": "Field" },
    info.fields.map((name) => option(name, fieldLabel(name))),
  );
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
  const suggestions = h("ul.suggestions");
  const add = (text) => addFilter(`${field.value}${relation.value}${text}`);

  let latest;
  async function suggest() {
    chosenField = field.value;
    const request = (latest = ask("values", {
      field: field.value,
      containing: value.value,
      limit: SUGGESTIONS,
    }));
    const counts = await request.catch(() => []);
    if (request !== latest) return;
    const item = ({ value: text, images }) =>
      h(
        "button",
        { type: "button", title: `${text} (${counted(images, "image")})`, onclick: () => add(text) },
        h("span", {}, field.value === "folder" ? baseName(text) : String(text)),
        h("small", {}, number(images)),
      );
    fill(
      suggestions,
      counts.map((count) => h("li", {}, item(count))),
    );
  }
  field.onchange = () => {
    value.value = "";
    suggest();
  };
  value.oninput = suggest;
  suggest();

  function onsubmit(event) {
    event.preventDefault();
    if (value.value.trim()) add(value.value.trim());
  }
  return [
    state.where.length > 0 &&
      h(
        "ul.chips",
        {},
        state.where.map((condition) => chip(condition, state)),
      ),
    h("form.filter", { onsubmit }, field, relation, value),
    suggestions,
  ];
}
