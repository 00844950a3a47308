// What the index is made of: its folders, tables and kinds of search, and the files that it skipped.

import { prose } from "./advice.js";
import { asOwner, info, isOwner, tell } from "./api.js";
import { chooseFolder, chooseTable } from "./chooser.js";
import { askUser } from "./dialogs.js";
import { h } from "./dom.js";
import { counted, number } from "./format.js";
import { heading } from "./heading.js";
import { button, note, notice } from "./notices.js";
import { copyPaths, download } from "./saving.js";
import { refresh } from "./state.js";
import { watch } from "./watch.js";

const FEATURES = {
  words: ["Search by words", "siglip", "Finds what pictures show, with no captions."],
  objects: ["Search by object", "objects", "Finds what you box in the query, anywhere in a picture."],
  ocr: ["Words in pictures", null, "Finds the text of screenshots, scans and signs."],
};

async function change(path, part) {
  await tell(path, part);
  refresh();
  watch();
}

const addFolder = () =>
  chooseFolder("Add a folder", "Add this folder", (folder) => change("add", { folder }), {
    withContainers: true,
  });
const awaited = (name) => (info.activity?.waiting ?? []).map((request) => request[name]).filter(Boolean);

function isAwaited(name) {
  const [, method] = FEATURES[name];
  return method ? awaited("method").includes(method) : awaited(name).length > 0;
}
export const awaitedFeature = () => Object.keys(FEATURES).find(isAwaited);

function removal(label, name, title, text, part) {
  const confirm = () => askUser(title, h("p", {}, text), { label, run: () => change("remove", part) });
  return isOwner() && button(`${label}…`, confirm, { name });
}

const row = (title, remark, ...actions) =>
  h("li", {}, h("div", {}, h("strong", {}, title), h("small", {}, prose(remark))), h("div.row", {}, actions));
const part = (title, action, rows, none) =>
  h(
    "article.part",
    {},
    h("div.title", {}, h("h2", {}, title), action),
    rows.length ? h("ul", {}, rows) : h("p.hint", {}, none),
  );

/** Corrected labels exist only in the index, so the user hears how many would go, and can save them. */
async function confirmFolderRemoval(folder) {
  const { total } = await tell("corrections", { folder });
  const text =
    "Its files stay as they are. The index forgets them and their table values, " +
    "except those that another of its folders covers.";
  const save = () => download("own/corrections", { format: "csv" }, asOwner({ folder }));
  const loss = total > 0 && [
    h(
      "p",
      {},
      h("strong", {}, `${counted(total, "corrected label")} would be lost. `),
      "To get saved corrections back, add their file as a table.",
    ),
    h("p", {}, button("Save the corrections", save, { picture: "download" })),
  ];
  askUser(`Remove ${folder}?`, h("div", {}, h("p", {}, text), loss), {
    label: "Remove",
    run: () => change("remove", { folder, corrections: total }),
  });
}

function folders() {
  const remove = (folder) =>
    isOwner() && button("Remove…", () => confirmFolderRemoval(folder), { name: `remove-folder:${folder}` });
  const coming = awaited("folders").filter((path) => !info.folders.some((folder) => folder.path === path));
  const rows = [
    ...info.folders.map(({ path, images, offline }) =>
      row(path, `${counted(images, "image")}${offline ? " · offline" : ""}`, remove(path)),
    ),
    ...coming.map((path) => row(path, "waiting", remove(path))),
  ];
  return part(
    "Folders",
    isOwner() && button("Add a folder", addFolder, { picture: "folder" }),
    rows,
    "None yet.",
  );
}

function tables() {
  const text = "The file stays as it is. The index forgets its values.";
  const rows = [...new Set([...info.tables, ...awaited("metadata")])].map((table) =>
    row(
      table,
      awaited("metadata").includes(table) ? "waiting for the images" : "loaded",
      isOwner() && button("Load again", () => change("add", { table }), { name: `reload:${table}` }),
      removal("Remove", `remove-table:${table}`, `Remove ${table}?`, text, { table }),
    ),
  );
  const add = button("Add a table", () => chooseTable((table) => change("add", table)));
  return part(
    "Tables",
    isOwner() && info.folders.length > 0 && add,
    rows,
    "A table, a COCO file or a YOLO data.yaml gives images captions, labels, boxes and fields to filter by.",
  );
}

function feature([name, { on, lacking, megabytes }]) {
  const [title, , text] = FEATURES[name];
  const cost = megabytes ? ` It downloads ${megabytes} MB once.` : "";
  if (on || isAwaited(name)) {
    const state = lacking
      ? `On; ${counted(lacking, "image")} to go.`
      : on && !isAwaited(name)
        ? "On."
        : "Starting.";
    const warning = "Turning it on again has to look at every image anew.";
    return row(
      title,
      `${text} ${state}`,
      removal("Turn off", `off:${name}`, `Turn off ${title.toLowerCase()}?`, warning, { feature: name }),
    );
  }
  if (!isOwner()) return row(title, `${text} Off on this server.`);
  const label = megabytes ? `Turn on (${megabytes} MB)` : "Turn on";
  return row(
    title,
    text + cost,
    button(label, () => change("add", { feature: name }), { name: `on:${name}` }),
  );
}

function skipped() {
  const { skips, skipped: listed } = info.activity;
  const title =
    skips > listed.length ? `Skipped files: ${number(listed.length)} of ${number(skips)}` : "Skipped files";
  const copy =
    skips > 0 &&
    button("Copy their paths", () => copyPaths(listed.map(({ path }) => path)), { picture: "copy" });
  return part(
    title,
    copy,
    listed.map(({ path, reason }) => row(path, reason)),
    "None so far.",
  );
}

export function libraryView() {
  const subtitle = isOwner() ? "its folders are watched for changes" : "this page only reads";
  return h(
    "section.library",
    {},
    heading("Library", `${counted(info.images, "image")} · ${subtitle}`),
    info.activity?.notes.map(note),
    folders(),
    tables(),
    info.folders.length > 0 && part("Kinds of search", null, Object.entries(info.features).map(feature)),
    isOwner() && skipped(),
  );
}

export function emptyView() {
  if (!isOwner()) return notice("image", "No images yet", "They will appear here once they are indexed.");
  if (info.activity.waiting.length || info.activity.indexing)
    return notice("search", "Looking for pictures", "They appear here as they are found.");
  const choose = button("Choose a folder", addFolder, { picture: "folder", primary: true });
  return info.folders.length
    ? notice(
        "folder",
        "No pictures there",
        "Those that arrive in the library’s folders will appear here.",
        choose,
      )
    : notice(
        "folder",
        "Where are your pictures?",
        "Lookalike reads the folder and all beneath it. It changes no file unless you ask.",
        choose,
      );
}
