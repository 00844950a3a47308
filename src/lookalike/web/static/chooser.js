// Choosing a folder or a table on the owner's machine. A browser's own dialog would not tell the path.

import { tell } from "./api.js";
import { askUser } from "./dialogs.js";
import { fill, find, h } from "./dom.js";
import { baseName } from "./format.js";
import { icon } from "./icons.js";

let lastFolder = "~";

function browser({ withTables, withContainers, start = lastFolder }) {
  const input = h("input", { name: "path", "aria-label": "Path", autocomplete: "off", required: true });
  const list = h("ul.entries");
  let latest;

  const entry = (name, picture, label, onclick) =>
    h("li", {}, h("button", { type: "button", name, onclick }, icon(picture), label));

  function draw({ path, parent, folders, tables, containers }) {
    const hadFocus = list.contains(document.activeElement);
    lastFolder = path;
    fill(
      list,
      parent && entry("up", "left", `Up to ${baseName(parent) || parent}`, () => enter(parent)),
      withTables && tables.map((each) => entry("table", "tree", baseName(each), () => choose(each))),
      withContainers &&
        containers.map((each) => entry("table", "folder", baseName(each), () => choose(each))),
      folders.map((each) => entry("subfolder", "folder", baseName(each) || each, () => enter(each))),
    );
    if (hadFocus) (find("button", list) ?? input).focus();
  }

  /** What is being typed need not exist, and stays as it is. */
  async function enter(path, isTyped = false) {
    const [request, before] = [tell("list", { path, if_there: isTyped }), input.value];
    latest = request;
    try {
      const listing = await request;
      if (request !== latest || !listing.path) return;
      if (!isTyped && input.value === before) input.value = listing.path;
      draw(listing);
    } catch (error) {
      lastFolder = "~";
      input.value ||= path; // so that a slip can be mended
      find(".problem", list.parentElement).textContent = error.message;
    }
  }

  function choose(table) {
    input.value = table;
    input.focus();
  }

  input.oninput = () => enter(input.value, true);
  enter(start);
  return { input, elements: [input, list] };
}

/** `run(path)` does what the folder is chosen for. With `withContainers`, a zip, tar or Parquet file will do. */
export function chooseFolder(title, label, run, { withContainers = false, start } = {}) {
  const { input, elements } = browser({ withContainers, start });
  askUser(title, elements, { label, run: () => run(input.value) });
}

/** `run({table, key, columns})` loads it. */
export function chooseTable(run) {
  const { input, elements } = browser({ withTables: true });
  const key = h("input", { name: "key", placeholder: "Found by itself" });
  const columns = h("input", { name: "columns", placeholder: "All; or some, with commas" });
  const options = [
    h("label.control", {}, h("span", {}, "Column that names images"), key),
    h("label.control", {}, h("span", {}, "Columns to load"), columns),
    h(
      "p.hint",
      {},
      "A CSV, TSV, xlsx, JSON Lines or Parquet file, a COCO file, or a YOLO data.yaml. " +
        "Leave out the columns that name patients: the index keeps what it loads.",
    ),
  ];
  const load = () =>
    run({
      table: input.value,
      key: key.value.trim() || null,
      columns: columns.value.trim() ? columns.value.split(",") : ["*"],
    });
  askUser("Add a table", [elements, options], { label: "Load this table", run: load });
}
