// The side panel: the question being asked, and the options of the view.

import { info } from "./api.js";
import { colourChoice, paint } from "./colours.js";
import { find, h, redraw } from "./dom.js";
import { drawFilters, filters } from "./filters.js";
import { fieldLabel, number } from "./format.js";
import { picture, pictureAddress } from "./grid.js";
import { icon, iconButton } from "./icons.js";
import { identifyButton } from "./identify.js";
import { choosePictures } from "./intake.js";
import { discardMarks, refine, toggleMark } from "./marks.js";
import { button } from "./notices.js";
import { regionPicker } from "./region.js";
import { go, withoutPictures } from "./state.js";

const STEPPING_MS = 350;
const narrow = matchMedia("(max-width: 760px)");
let picker;
let shown = {}; // the state that the options were last set to

const block = (title, action, ...children) =>
  h("section", {}, h("div.title", {}, h("h2", {}, title), action), children);
const textButton = (label, changes) =>
  h("button.text", { type: "button", name: label, onclick: () => go(changes) }, label);
const labelled = (label, control) => h("label.control", {}, h("span", {}, label), control);

/** A menu for one value of the state; `choices` are [value, label]. */
function menu(name, choices, advanced = []) {
  const option = ([value, label]) => h("option", { value }, label);
  return h(
    "select",
    { name, onchange: (event) => go({ [name]: event.target.value, cluster: "" }) },
    choices.map(option),
    advanced.length > 0 && h("optgroup", { label: "Advanced: descriptors" }, advanced.map(option)),
  );
}

/** Without a choice, the server picks what suits the query. */
function methodMenu(name, none) {
  const { true: main = [], false: parts = [] } = Object.groupBy(
    info.methods,
    (each) => each in info.purposes,
  );
  const choices = main.map((each) => [each, info.purposes[each]]);
  return menu(
    name,
    [["", none], ...choices],
    parts.map((each) => [each, each]),
  );
}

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
  const isLost = picker && find(".absent, .gone", picker.element);
  if (picker?.address !== pictureAddress(state.image[0]) || isLost) picker = regionPicker(state.image[0]);
  picker.show(state.region);
  const hint = state.region
    ? ["Searching this region. ", textButton("Use it all", { region: "" })]
    : state.along.length
      ? `One query of ${number(Number(state.of) || state.along.length + 1)} files, of which this is one.`
      : state.series
        ? ["Searching with the whole series. ", textButton("This slice only", { series: "" })]
        : "Drag a box round an object to search for that.";
  return block("Query", textButton("Clear", withoutPictures), picker.element, h("p.hint", {}, hint));
}

function colours(state) {
  if (!info.methods.includes("sketch")) return null;
  return block(
    "Colours",
    state.colour.length > 0 && textButton("No colours", { colour: [] }),
    colourChoice(state),
    button("Paint a sketch", paint, { picture: "paint" }),
  );
}

function examples(state) {
  function unmark(id, mark) {
    toggleMark(id, mark);
    refine();
  }
  function reset() {
    discardMarks();
    go({ image: state.image[0], unlike: [] });
  }
  const example = (mark) => (id) =>
    h(
      "li",
      { "data-mark": mark },
      picture(id, `A ${mark} example`),
      iconButton("close", `Remove this ${mark} example`, () => unmark(id, mark), { name: "unmark" }),
    );
  const items = [...state.image.slice(1).map(example("good")), ...state.unlike.map(example("bad"))];
  return items.length
    ? block(
        "Good and bad",
        h("button.text", { type: "button", name: "Reset", onclick: reset }, "Reset"),
        h("ul.examples", {}, items),
      )
    : block(
        "Good and bad",
        null,
        h("p.hint", {}, "Mark results good or bad, also in their details, and then refine."),
      );
}

function searchOptions() {
  const check = (name, label) => {
    const onchange = (event) => go({ [name]: event.target.checked ? "true" : "" });
    return h(
      "label.check",
      {},
      h("input", { type: "checkbox", name, onchange }),
      label,
    );
  };
  return [
    labelled("Look for", methodMenu("method", "What suits the query")),
    labelled("Compare with", methodMenu("versus", "Nothing")),
    check("any_orientation", "Match mirrored and turned"),
    ["series", "plane"].some((name) => info.fields.includes(name)) &&
      check("every_slice", "List every slice"),
  ];
}

function clusterOptions() {
  let stepping;
  function onchange({ target }) {
    clearTimeout(stepping);
    const apply = () =>
      target.isConnected && target.reportValidity() && go({ clusters: target.value, cluster: "" });
    stepping = setTimeout(apply, STEPPING_MS);
  }
  const count = {
    type: "number",
    name: "clusters",
    min: 1,
    max: 1000,
    placeholder: "Automatic",
    onchange,
  };
  return [
    labelled("Group by", methodMenu("method", "The usual")),
    labelled(
      "Algorithm",
      menu("algorithm", [
        ["", "k-means"],
        ["agglomerative", "Agglomerative"],
      ]),
    ),
    labelled("Clusters", h("input", count)),
  ];
}

function auditOptions() {
  const fields = info.fields.filter((name) => name !== "folder" && !name.startsWith("corrected_"));
  const folders = [
    ["", "Folders, if that is clear"],
    ["folder", "The images’ own folders"],
    ["folder:2", "The folders 2 levels up"],
    ["folder:3", "The folders 3 levels up"],
  ];
  return labelled("Labels", menu("labels", [...folders, ...fields.map((name) => [name, fieldLabel(name)])]));
}

function mapOptions() {
  const fields = info.fields.filter((name) => name !== "name").map((name) => [name, fieldLabel(name)]);
  return [
    labelled("Lay out by", methodMenu("method", "The usual")),
    labelled("Colour by", menu("tint", [["", "Nothing"], ...fields])),
  ];
}

/** Controls are set and not replaced, or a menu that is open would shut. */
function setControls(state) {
  for (const control of optionsPart.querySelectorAll("[name]")) {
    const value = state[control.name];
    if (value === shown[control.name]) continue;
    if (control.options && ![...control.options].some((each) => each.value === value))
      control.append(h("option", { value }, value));
    if (control.type === "checkbox") control.checked = Boolean(value);
    else control.value = value;
  }
  shown = state;
}

const panel = find("#panel");
const [askingPart, optionsPart, coloursPart] = [h("div.asking"), h("div"), h("div")];
const summary = h("summary", { name: "options" });
const folding = h(
  "details",
  { open: !narrow.matches },
  summary,
  optionsPart,
  coloursPart,
  block("Filters", null, filters),
);
panel.append(askingPart, folding);

export function drawPanel(state) {
  panel.hidden = !info.images || ["library", "lookup", "identify"].includes(state.view);
  if (panel.hidden) return;
  const { view, image, along, series, unlike, region, colour, where } = state;
  const searching = !view && image.length > 0;
  const options = searching
    ? searchOptions
    : { clusters: clusterOptions, audit: auditOptions, map: mapOptions }[view];
  const asking = () => [searching ? query(state) : dropZone(), identifyButton(state), searching && examples(state)];
  const lost = find(".absent, .gone", askingPart) && performance.now(); // It is tried again each time.
  const question = [view, image, along, state.of, series, unlike, region, state.window, lost];
  redraw(askingPart, question, () => !view && asking(), "[name=query], [name=upload]");
  redraw(optionsPart, [options?.name, info.methods, info.fields], () => {
    shown = {};
    return options && block("Method", null, options());
  });
  setControls(state);
  redraw(coloursPart, [view, colour, info.methods], () => !view && colours(state));
  summary.textContent = `${options || !view ? "Options and filters" : "Filters"}${where.length ? ` (${where.length})` : ""}`;
  drawFilters(state);
}

narrow.onchange = () => folding.toggleAttribute("open", !narrow.matches);
