// One image, large: its metadata, why it matched, and the other images of its series or case.

import { address, ask, fileOf, frameOf, info, isOwner, keyOf, pathOf, tell } from "./api.js";
import { fill, find, h, isPlainKey, keepingFocus } from "./dom.js";
import { baseName, fieldLabel, folderOf, isHash } from "./format.js";
import { column, focusTile, hitOf, openDetails, openedTile, tileOf, tileStop, tilesIn } from "./grid.js";
import { icon, iconButton } from "./icons.js";
import { markOf, marksFor, toggleMark } from "./marks.js";
import { button, notice } from "./notices.js";
import { copyPaths } from "./saving.js";
import { isSelected, toggleSelected } from "./selection.js";
import { addFilter, go, leaveOverlay, link, read, searchWith } from "./state.js";
import { drawViewer, neighbourOf, slideBy, stopSliding, viewer } from "./viewer.js";

// What a file says of itself comes after what people said of it.
const TECHNICAL =
  `format frames duration instance plane contrast image_type slice_thickness kvp field_strength
  repetition_time echo_time flip_angle`.split(/\s+/);
const dialog = find("#detail");
const facts = h("div.facts");
const close = () => dialog.close();
let anchorKey; // of the tile that the arrows step from
let anchorSide = "";
let latest;

fill(dialog, iconButton("close", "Close (Esc)", close), viewer, facts);

function anchorTile() {
  const opened = openedTile();
  return opened?.isConnected && opened.dataset.key === anchorKey
    ? opened
    : tileOf(anchorKey, column(anchorSide));
}

export async function drawDetail(key) {
  const request = (latest = key && ask(pathOf(key), { frame: frameOf(key) }));
  if (!key) return dialog.close();
  const [entry, error] = await request.then(
    (reply) => [reply],
    (failed) => [null, failed],
  );
  if (request !== latest || read().open !== key) return;
  const { side } = read();
  const neighbour = error?.status === 404 && dialog.open && neighbourOf(key);
  if (neighbour) return go({ open: neighbour, side }, { replace: true });

  const own = tileOf(key, column(side));
  if (!dialog.open || openedTile()?.dataset.key === key) [anchorKey, anchorSide] = [key, side];
  const hit = own && hitOf(key === anchorKey ? anchorTile() : own);
  viewer.hidden = !entry;
  if (entry) drawViewer(entry, hit, arrows());
  keepingFocus(facts, () =>
    fill(facts, entry ? layout(entry, hit) : notice("alert", "This image cannot be shown", error.message)),
  );
  if (!dialog.open) dialog.showModal();
  if (!find(":focus", dialog)) find("button", dialog).focus();
}

function arrows() {
  const anchor = anchorTile();
  const tiles = anchor ? tilesIn(anchor.closest("section")) : [];
  const arrow = (side, label, step) => {
    const target = tiles[tiles.indexOf(anchor) + step];
    function onclick() {
      stopSliding();
      openDetails(target, { replace: true });
    }
    return iconButton(side, label, onclick, { disabled: !target });
  };
  return anchor && [arrow("left", "Previous (←)", -1), arrow("right", "Next (→)", 1)];
}

function layout(entry, hit) {
  const { width, height, ...fields } = entry.metadata;
  const remarks = [
    `${width} × ${height} pixels`,
    entry.frame != null && `frame ${entry.frame}`,
    entry.offline && "offline",
  ];
  const lateness = ([name, value]) => (isHash(value) ? 2 : Number(TECHNICAL.includes(name)));
  const ordered = Object.entries({ ...fields, folder: folderOf(entry.path) }).sort(
    (a, b) => lateness(a) - lateness(b),
  );
  return [
    h("h2", {}, baseName(entry.path)),
    h("p.hint", {}, remarks.filter(Boolean).join(" · ")),
    actions(entry),
    hit?.rank && why(hit),
    h("h3", {}, "Metadata"),
    h(
      "dl",
      {},
      ordered.map(([name, value]) => fact(name, value)),
      hit?.raw && [h("dt", {}, "RAW file"), h("dd", {}, baseName(hit.raw))],
    ),
  ];
}

function actions(entry) {
  const key = keyOf(entry);
  const mark = (name) =>
    h(
      `button.button.${name}`,
      {
        type: "button",
        name,
        "aria-pressed": String(markOf(key) === name),
        onclick: () => toggleMark(key, name),
      },
      icon(name),
      fieldLabel(name),
    );
  function select({ currentTarget }) {
    toggleSelected(key);
    currentTarget.ariaPressed = isSelected(key);
  }
  const isVolume = entry.frames.length > 1 && ["DICOM", "NIFTI"].includes(entry.metadata.format);
  const isSeries = isVolume || entry.sequences.series?.length > 1;
  const similar = { href: link(searchWith([key], isSeries)), name: "similar" };
  const slice = keyOf({ ...entry, frame: entry.frame ?? entry.frames.find(({ cover }) => cover)?.frame });
  return [
    h(
      "div.row",
      { "data-marks": key },
      h("a.button.primary", similar, icon("search"), "Find similar"),
      isSeries && h("a.button", { href: link(searchWith([slice])), name: "similar-slice" }, "To this slice only"),
      marksFor(key).map(mark),
    ),
    h(
      "div.row",
      {},
      button("Select", select, { picture: "check", "aria-pressed": String(isSelected(key)) }),
      button("Copy path", () => copyPaths([entry.path]), { picture: "copy" }),
      info.originals &&
        h("a.button", { name: "original", href: address(`${pathOf(key)}/original`), download: "" }, "Download"),
      isOwner() &&
        button("Show in folder", () => tell("show", { image: fileOf(key) }), { picture: "folder" }),
    ),
  ];
}

/** The value is plain text, to read and to copy. A short one has a button that filters by it. */
function fact(name, value) {
  const items = name === "objects" ? String(value).split("; ") : [String(value)];
  return [h("dt", {}, fieldLabel(name)), items.map((text) => factValue(name, text))];
}

function factValue(name, text) {
  const label = `Only images with this ${name === "objects" ? text : fieldLabel(name).toLowerCase()}`;
  const filter = iconButton("filter", label, () => addFilter(`${name}=${text}`), { name: `filter:${name}` });
  return h(
    "dd",
    {},
    h("span", {}, isHash(text) ? "hidden" : text),
    (name === "folder" || text.length <= 60) && filter,
  );
}

function wordFound({ word, field, synonym, denied }) {
  const place = field === "the picture" ? field : `its ${fieldLabel(field).toLowerCase()}`;
  return `“${word}” is ${denied ? "denied in" : "in"} ${place}${synonym ? `, as “${synonym}”` : ""}.`;
}

function why(hit) {
  const shares = Object.entries(hit.contributions ?? {}).sort((a, b) => b[1] - a[1]);
  const largest = Math.max(1e-9, ...shares.map(([, share]) => Math.abs(share)));
  const bar = ([name, share]) => [
    h("span", {}, name),
    h("span.bar", { "--share": Math.abs(share) / largest, "data-against": share < 0 }),
    h("span.figure", {}, `${share < 0 ? "−" : "+"}${Math.abs(share).toFixed(2)}`),
  ];
  const sentences = [
    `Number ${hit.rank} by ${hit.method}, with a score of ${hit.score.toFixed(3)}.`,
    ...(hit.words ?? []).map(wordFound),
    hit.orientation && hit.orientation !== "upright" && `The query is this picture ${hit.orientation}.`,
    hit.region && !hit.words?.some((each) => each.region) && "The query was found in the outlined part.",
    shares.length && "What each part added, before any re-ranking:",
  ];
  return [
    h("h3", {}, "Why it matched"),
    h("p.hint", {}, sentences.filter(Boolean).join(" ")),
    h("div.shares", {}, shares.map(bar)),
  ];
}

dialog.onclose = () => {
  if (dialog.open) return;
  stopSliding();
  const anchor = anchorTile();
  if (anchor) focusTile(anchor);
  else focusTile(tileStop(find("#view")), { preventScroll: true });
  if (read().open) leaveOverlay();
};
// A drag that selects text and ends outside is a click on the dialog too, so it goes by the press.
dialog.addEventListener("pointerdown", (event) => event.target === dialog && close());
dialog.addEventListener("keydown", (event) => {
  const press = (selector) => () => find(selector, dialog)?.click();
  const act = {
    ArrowLeft: press("[name=left]"),
    ArrowRight: press("[name=right]"),
    "[": () => slideBy(-1),
    "]": () => slideBy(1),
    "+": press(".good"),
    "=": press(".good"),
    "-": press(".bad"),
    b: press("[name=boxes]"),
    s: press("[name=Select]"),
  }[event.key];
  if (!act || !isPlainKey(event) || (event.target.name === "slider" && event.key.startsWith("Arrow"))) return;
  event.preventDefault();
  act();
});
