// Which pictures of another folder, such as a memory card, the collection has already.

import { ask, asOwner, info, isOwner, request, sending, tell } from "./api.js";
import { chooseFolder } from "./chooser.js";
import { find, h } from "./dom.js";
import { duplicateTabs } from "./duplicates.js";
import { baseName, counted, number, shortNames } from "./format.js";
import { feeder, following, grid, tile } from "./grid.js";
import { heading, tabs } from "./heading.js";
import { icon } from "./icons.js";
import { importer } from "./importing.js";
import { finished, waiting } from "./jobs.js";
import { button, note, notice } from "./notices.js";
import { copyPaths } from "./saving.js";
import { go, link, read, refresh } from "./state.js";

const PAGE = 30;
const FILES_A_REQUEST = 200;
const TITLE = "Looking the pictures up";
const KINDS = { new: "New", edited: "Edited versions", copy: "In the collection", skipped: "Not read" };

const input = find("#folder");
let files = new Map(); // by path: a server that only reads names no folder, so it is sent them
let known; // the last answer, until anything changes

input.onchange = () => {
  files = new Map([...input.files].map((file) => [file.webkitRelativePath, file]));
  input.value = "";
  refresh();
};
addEventListener("refresh", () => {
  known = null;
});

const stampOf = async (path) => isOwner() && (await tell("stamp", { path })).stamp;

/** Whether the folder on show now holds other files, as when another card has been put in. */
export async function hasAnotherCard() {
  const { view, folder } = read();
  const shown = view === "lookup" && known?.folder === folder && known;
  return Boolean(shown) && shown.stamp !== (await stampOf(folder));
}

function choose() {
  if (!isOwner()) return input.click();
  function run(folder) {
    known = null;
    if (link({ folder, kind: "" }) === location.hash) refresh();
    else go({ folder, kind: "" });
  }
  chooseFolder("Look up a folder", "Look it up", run, { start: read().folder || undefined });
}

/** A picture travels with its sidecars, and each batch stays under the limit of a request. */
function batchesOf(paths) {
  const limit = 0.9 * info.max_upload_bytes;
  const sizeOf = (some) => some.reduce((sum, path) => sum + files.get(path).size, 0);
  const [batches, tooLarge] = [[[]], []];
  for (const family of Map.groupBy(paths, (path) => path.replace(/\.[^/]*$/, "")).values()) {
    const joined = [...batches.at(-1), ...family];
    if (sizeOf(family) > limit) tooLarge.push(...family);
    else if (sizeOf(joined) > limit || joined.length > FILES_A_REQUEST) batches.push(family);
    else batches.at(-1).push(...family);
  }
  return [batches.filter((batch) => batch.length), tooLarge];
}

async function byUpload(interim) {
  const [batches, tooLarge] = batchesOf([...files.keys()].filter((path) => !path.includes("/.")).sort());
  const reason = "too large to send";
  const found = { matches: [], images: [], notes: [], skipped: tooLarge.map((path) => ({ path, reason })) };
  let done = 0;
  for (const batch of batches) {
    interim(waiting(TITLE, { step: "Sending", done, total: files.size }));
    const body = new FormData();
    for (const path of batch) body.append("image", files.get(path), encodeURI(path)); // A form would escape quotes.
    const reply = await ask("lookup", {}, { method: "POST", body });
    for (const each of [...reply.matches, ...reply.skipped]) each.path = decodeURI(each.path);
    for (const name of Object.keys(found)) found[name].push(...reply[name]);
    done += batch.length;
  }
  const caution = "If that folder is itself in the collection, each picture matches its own file.";
  return { ...found, notes: [...new Set(found.notes), caution] };
}

/** The file is not in the index, so its picture is fetched by hand. */
function preview(path) {
  const image = h("img", { alt: baseName(path), onload: () => URL.revokeObjectURL(image.src) });
  const reply = isOwner()
    ? request("own/thumbnail", {}, asOwner({ path }))
    : request("thumbnail", {}, sending(files.get(path)));
  reply
    .then((answer) => answer.blob())
    .then(
      (blob) => image.setAttribute("src", URL.createObjectURL(blob)),
      () => image.replaceWith(h("span.absent", {}, icon("image"))),
    );
  return h("span.picture", {}, image);
}

function card({ path, match, reason }, hits, names, box) {
  if (reason)
    return h("article.copies", {}, h("div.caption", {}, h("strong", {}, path), h("small", {}, reason)));
  const caption = (file, role, more) =>
    h("div.caption", {}, h("strong", {}, names.get(file)), h("small", {}, role), more);
  const own = h("div.tile", {}, preview(path), caption(path, "in that folder", box?.(path)));
  const indexed = hits.has(match) && tile(hits.get(match), { caption: caption(match, "in the collection") });
  return h("article.copies", {}, grid([own, indexed]));
}

function answer({ matches, skipped, notes, images }, state, place, again) {
  const lists = { ...Object.groupBy(matches, (each) => each.status), skipped };
  const kinds = Object.keys(KINDS).filter((name) => lists[name]?.length);
  const kind = kinds.includes(state.kind) ? state.kind : kinds[0];
  const [listed, hits] = [lists[kind] ?? [], new Map(images.map((hit) => [hit.path, hit]))];
  const paths = listed.map((each) => each.path);
  const taking = isOwner() && ["new", "edited"].includes(kind) ? importer(paths, kind === "new") : {};
  const cards = (offset, size) =>
    listed
      .slice(offset, offset + size)
      .map((each) => card(each, hits, shortNames([each.path, each.match ?? each.path], 2), taking.box));
  const loaded = Math.max(PAGE, place.shown ?? 0);
  const list = h("div.groups", {}, cards(0, loaded));
  const tab = (name) => ({
    name,
    label: `${KINDS[name]} ${number(lists[name].length)}`,
    changes: { kind: name },
    current: name === kind,
  });
  const copy = button("Copy these paths", () => copyPaths(paths), { picture: "copy" });
  return [
    heading(
      isOwner() ? baseName(state.folder) : [...files.keys()][0].split("/")[0],
      counted(matches.length, "picture"),
      taking.bar,
      kind && copy,
      again,
    ),
    notes.map(note),
    tabs(kinds.map(tab)),
    list,
    feeder(list, following(loaded, listed.length, PAGE, cards)),
  ];
}

async function lookUp(folder, interim) {
  const stamp = await stampOf(folder);
  if (known?.folder === folder && known.stamp === stamp) return;
  const found = await (isOwner()
    ? finished("lookup", { path: folder }, TITLE, interim, tell)
    : byUpload(interim));
  known = { folder, stamp, found };
}

export async function lookupView(state, interim, place) {
  const chooser = (primary) => button("Choose a folder", choose, { picture: "folder", primary });
  if (isOwner() ? !state.folder : !files.size) {
    const text =
      "See which pictures of a memory card or a download are here already. Nothing is added or changed.";
    return h("section", {}, duplicateTabs(state), notice("folder", "Look up a folder", text, chooser(true)));
  }
  try {
    await lookUp(state.folder, interim);
  } catch (error) {
    return h(
      "section",
      {},
      duplicateTabs(state),
      notice("alert", "That didn’t work", error.message, chooser(true)),
    );
  }
  return h("section", {}, duplicateTabs(state), answer(known.found, state, place, chooser(false)));
}
