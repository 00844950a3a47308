// The side panel: the question being asked, and the options of the view.

import { info } from "./api.js";
import { colourChoice, paint } from "./colours.js";
import { fill, find, h, keepingFocus } from "./dom.js";
import { filters, suggest } from "./filters.js";
import { fieldLabel } from "./format.js";
import { picture, pictureAddress } from "./grid.js";
import { icon, iconButton } from "./icons.js";
import { identifyButton } from "./identify.js";
import { choosePictures } from "./intake.js";
import { button } from "./notices.js";
import { regionPicker } from "./region.js";
import { go, link, toggleMark, withoutPictures } from "./state.js";

const STEPPING_MS = 350;
const narrow = matchMedia("(max-width: 760px)");
let picker;
let unfolded = false;
let drawn;

const block = (title, action, ...children) =>
  h("section", {}, h("div.title", {}, h("h2", {}, title), action), children);
const textButton = (label, changes) =>
  h("button.text", { type: "button", name: label, onclick: () => go(changes) }, label);
const labelled = (label, control) => h("label.control", {}, h("span", {}, label), control);

/** A menu for one value of the state; `choices` are [value, label]. */
function menu(name, state, choices, advanced = []) {
  const known = [...choices, ...advanced].some(([value]) => value === state[name]);
  const all = known ? choices : [...choices, [state[name], state[name]]];
  const option = ([value, label]) => h("option", { value, selected: value === state[name] }, label);
  return h(
    "select",
    { name, onchange: (event) => go({ [name]: event.target.value, cluster: "" }) },
    all.map(option),
    advanced.length > 0 && h("optgroup", { label: "Advanced: descriptors" }, advanced.map(option)),
  );
}

/** Without a choice, the server picks what suits the query. */
function methodMenu(name, state, none) {
  const { true: main = [], false: parts = [] } = Object.groupBy(
    info.methods,
    (each) => each in info.purposes,
  );
  const choices = main.map((each) => [each, info.purposes[each]]);
  return menu(
    name,
    state,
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
  const example = (mark) => (id) =>
    h(
      "li",
      { "data-mark": mark },
      picture(id, `A ${mark} example`),
      iconButton("close", `Remove this ${mark} example`, () => toggleMark(id, mark), { name: "unmark" }),
    );
  const items = [...state.image.slice(1).map(example("good")), ...state.unlike.map(example("bad"))];
  return items.length
    ? block(
        "Good and bad",
        textButton("Reset", { image: state.image[0], unlike: [] }),
        h("ul.examples", {}, items),
      )
    : block(
        "Good and bad",
        null,
        h("p.hint", {}, "Mark results good or bad, also in their details, to refine."),
      );
}

function searchOptions(state) {
  const check = (name, label) => {
    const onchange = (event) => go({ [name]: event.target.checked ? "true" : "" });
    return h(
      "label.check",
      {},
      h("input", { type: "checkbox", name, checked: Boolean(state[name]), onchange }),
      label,
    );
  };
  return [
    labelled("Look for", methodMenu("method", state, "What suits the query")),
    labelled("Compare with", methodMenu("versus", state, "Nothing")),
    check("any_orientation", "Match mirrored and turned"),
    ["series", "plane"].some((name) => info.fields.includes(name)) &&
      check("every_slice", "List every slice"),
  ];
}

function clusterOptions(state) {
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
    value: state.clusters,
    onchange,
  };
  return [
    labelled("Group by", methodMenu("method", state, "The usual")),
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

function auditOptions(state) {
  const fields = info.fields.filter((name) => name !== "folder" && !name.startsWith("corrected_"));
  const folders = [
    ["", "Folders, if that is clear"],
    ["folder", "The images’ own folders"],
    ["folder:2", "The folders 2 levels up"],
    ["folder:3", "The folders 3 levels up"],
  ];
  return labelled(
    "Labels",
    menu("labels", state, [...folders, ...fields.map((name) => [name, fieldLabel(name)])]),
  );
}

export function drawPanel(state) {
  const panel = find("#panel");
  panel.hidden = !info.images || ["library", "lookup", "identify"].includes(state.view);
  if (panel.hidden) return (drawn = null);
  // While the index grows, a menu that is open or a region that is being dragged must stay.
  const basis = JSON.stringify([link({}), info.methods, info.fields]);
  if (basis === drawn && !find(".absent, .gone", panel)) return suggest();
  drawn = basis;

  const searching = !state.view && state.image.length > 0;
  const options = searching
    ? searchOptions(state)
    : { clusters: clusterOptions, audit: auditOptions }[state.view]?.(state);
  keepingFocus(
    panel,
    () => {
      const summary = `${options || !state.view ? "Options and filters" : "Filters"}${state.where.length ? ` (${state.where.length})` : ""}`;
      const folding = h(
        "details",
        { open: unfolded || !narrow.matches, ontoggle: () => narrow.matches && (unfolded = folding.open) },
        h("summary", { name: "options" }, summary),
        options && block("Method", null, options),
        !state.view && colours(state),
        block("Filters", null, filters(state)),
      );
      const asking = () => [searching ? query(state) : dropZone(), identifyButton(state)];
      fill(panel, !state.view && [asking(), searching && examples(state)], folding);
    },
    document.activeElement.name === "unfilter" ? "[name=field]" : "[name=query], [name=upload]",
  );
}

narrow.onchange = () => find("#panel details")?.toggleAttribute("open", !narrow.matches);
