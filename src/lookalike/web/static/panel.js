// The side panel: the question being asked, and the options of the view.

import { info } from "./api.js";
import { fill, find, h, keepingFocus } from "./dom.js";
import { filters } from "./filters.js";
import { picture } from "./grid.js";
import { icon, iconButton } from "./icons.js";
import { choosePictures } from "./intake.js";
import { regionPicker } from "./region.js";
import { go, searchWith, toggleMark } from "./state.js";

const narrow = matchMedia("(max-width: 760px)");
let picker;
let unfolded = false;

const block = (title, action, ...children) =>
  h("section", {}, h("div.title", {}, h("h2", {}, title), action), children);
const textButton = (label, changes) =>
  h("button.text", { type: "button", onclick: () => go(changes) }, label);
const labelled = (label, control) => h("label.control", {}, h("span", {}, label), control);

/** A menu for one value of the state; `choices` are [value, label]. */
function menu(name, state, choices) {
  const known = choices.some(([value]) => value === state[name]);
  const all = known ? choices : [...choices, [state[name], state[name]]];
  return h(
    "select",
    { name, onchange: (event) => go({ [name]: event.target.value, cluster: "" }) },
    all.map(([value, label]) => h("option", { value, selected: value === state[name] }, label)),
  );
}

const methods = () => info.methods.map((name) => [name, name]);
const methodMenu = (state) =>
  menu(
    "method",
    state,
    methods().map(([name]) => [name === info.default_method ? "" : name, name]),
  );

function dropZone() {
  const limit = `Drop, paste or choose · up to ${info.max_upload_bytes / 1e6} MB`;
  return h(
    "button.dropzone",
    { type: "button", name: "upload", onclick: choosePictures },
    h("span.emblem", {}, icon("upload")),
    h("strong", {}, "Search with a picture"),
    h("small", {}, limit),
  );
}

function query(state) {
  if (picker?.id !== state.image[0] || find(".absent", picker.element)) picker = regionPicker(state.image[0]);
  picker.show(state.region);
  const hint = state.region
    ? ["Searching this region. ", textButton("Use it all", { region: "" })]
    : "Drag on it to search a region.";
  return block("Query", textButton("Clear", searchWith([])), picker.element, h("p.hint", {}, hint));
}

function examples(state) {
  const example = (mark) => (id) =>
    h(
      "li",
      { "data-mark": mark },
      picture(id, `A ${mark} example`),
      iconButton("close", `Remove this ${mark} example`, () => toggleMark(id, mark)),
    );
  const items = [...state.image.slice(1).map(example("good")), ...state.unlike.map(example("bad"))];
  return items.length
    ? block(
        "Good and bad",
        textButton("Reset", { image: state.image[0], unlike: [] }),
        h("ul.examples", {}, items),
      )
    : block("Good and bad", null, h("p.hint", {}, "Mark results with + or − to refine."));
}

function searchOptions(state) {
  const check = (name, label) => {
    const onchange = (event) => go({ [name]: event.target.checked ? "true" : "" });
    return h("label.check", {}, h("input", { type: "checkbox", name, checked: Boolean(state[name]), onchange }), label);
  };
  return [
    labelled("Rank by", methodMenu(state)),
    labelled("Compare with", menu("versus", state, [["", "Nothing"], ...methods()])),
    check("any_orientation", "Match mirrored and turned"),
    ["series", "plane"].some((name) => info.fields.includes(name)) && check("every_slice", "List every slice"),
  ];
}

function clusterOptions(state) {
  const onchange = (event) =>
    event.target.reportValidity() && go({ clusters: event.target.value, cluster: "" });
  const count = {
    type: "number",
    name: "clusters",
    min: 1,
    max: 1000,
    placeholder: "Automatic",
    value: state.clusters,
    onchange,
  };
  return [
    labelled("Compare by", methodMenu(state)),
    labelled(
      "Algorithm",
      menu("algorithm", state, [
        ["", "k-means"],
        ["agglomerative", "Agglomerative"],
      ]),
    ),
    labelled("Clusters", h("input", count)),
  ];
}

export function drawPanel(state) {
  const searching = !state.view && state.image.length > 0;
  const options = searching ? searchOptions(state) : state.view === "clusters" && clusterOptions(state);
  const summary = `${options ? "Method and filters" : "Filters"}${state.where.length ? ` (${state.where.length})` : ""}`;
  const folding = h(
    "details",
    { open: unfolded || !narrow.matches, ontoggle: () => narrow.matches && (unfolded = folding.open) },
    h("summary", {}, summary),
    options && block("Method", null, options),
    block("Filters", null, filters(state)),
  );
  keepingFocus(find("#panel"), () =>
    fill(find("#panel"), !state.view && (searching ? [query(state), examples(state)] : dropZone()), folding),
  );
}

narrow.onchange = () => find("#panel details")?.toggleAttribute("open", !narrow.matches);
