// One image, large: its metadata, why it matched, and the other images of its series or case.

import { ask, frameOf, keyOf, pathOf, thumbnail } from "./api.js";
import { fill, find, h, isPlainKey, keepingFocus } from "./dom.js";
import { baseName, fieldLabel, folderOf } from "./format.js";
import { focusTile, hitOf, openDetails, openedTile, picture, tileOf, tilesIn } from "./grid.js";
import { icon, iconButton } from "./icons.js";
import { notice } from "./notices.js";
import { outline } from "./region.js";
import { addFilter, go, link, markOf, read, searchWith, toggleMark } from "./state.js";

const STRIP = 7;
const dialog = find("#detail");
const show = (id) => id && go({ open: id }, { replace: true });
const close = () => dialog.close();
let anchor; // the tile that the arrows step from
let leading; // the field whose sequence [ and ] step through

export async function drawDetail(id) {
  if (!id) return dialog.close();
  const opened = openedTile();
  const own = opened?.isConnected && opened.dataset.id === id ? opened : tileOf(id);
  anchor = opened?.isConnected ? opened : own;
  const content = await ask(pathOf(id), { frame: frameOf(id) }).then(
    (entry) => layout(entry, own && hitOf(own)),
    (error) => notice("alert", "This image cannot be shown", error.message),
  );
  if (read().open !== id) return;
  keepingFocus(dialog, () =>
    fill(dialog, iconButton("close", "Close (Esc)", close, { name: "close" }), content),
  );
  if (!dialog.open) dialog.showModal();
  if (!find(":focus", dialog)) find("button", dialog).focus();
}

function layout(entry, hit) {
  const { width, height, ...fields } = entry.metadata;
  const frame = h(
    "div.frame",
    { "--ratio": width / height, "--preview": `url("${thumbnail(keyOf(entry))}")` },
    picture(keyOf(entry), baseName(entry.path), true),
    hit?.region && outline(h("div.region"), hit.region, entry.metadata),
  );
  const remarks = [
    `${width} × ${height} pixels`,
    entry.frame != null && `frame ${entry.frame}`,
    entry.offline && "offline",
  ];
  const tiles = anchor ? tilesIn(anchor.closest("section")) : [];
  const arrow = (side, label, step) => {
    const target = tiles[tiles.indexOf(anchor) + step];
    return (
      anchor &&
      iconButton(side, label, () => openDetails(target, { replace: true }), { name: side, disabled: !target })
    );
  };
  return [
    h(
      "div.viewer",
      {},
      h("div.stage", {}, frame, arrow("left", "Previous (←)", -1), arrow("right", "Next (→)", 1)),
      sequence(entry),
    ),
    h(
      "div.facts",
      {},
      h("h2", {}, baseName(entry.path)),
      h("p.hint", {}, remarks.filter(Boolean).join(" · ")),
      actions(keyOf(entry)),
      hit?.rank && why(hit),
      h("h3", {}, "Metadata"),
      h(
        "dl",
        {},
        Object.entries(fields).map(([name, value]) => fact(name, value)),
        fact("folder", folderOf(entry.path)),
        hit?.raw && [h("dt", {}, "RAW file"), h("dd", {}, baseName(hit.raw))],
      ),
    ),
  ];
}

function actions(id) {
  const { image, view } = read();
  const mark = (name, label) =>
    h(
      `button.button.${name}`,
      { type: "button", "aria-pressed": String(markOf(id) === name), onclick: () => toggleMark(id, name) },
      icon(name),
      label,
    );
  const similar = h("a.button.primary", { href: link(searchWith([id])) }, icon("search"), "Find similar");
  return h("div.row", {}, similar, !view && [mark("good", "Good"), image.length > 0 && mark("bad", "Bad")]);
}

/** A short value is also a filter; a long one stays plain, so that it is easy to read and copy. */
function fact(name, value) {
  const text = String(value);
  const filter = {
    type: "button",
    title: `Filter by this ${name}`,
    onclick: () => addFilter(`${name}=${text}`),
  };
  const isFilter = name === "folder" || text.length <= 32;
  return [h("dt", {}, fieldLabel(name)), h("dd", {}, isFilter ? h("button.text", filter, text) : text)];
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
    hit.orientation && hit.orientation !== "upright" && `The query is this picture ${hit.orientation}.`,
    hit.region && "The query was found in the outlined part.",
    shares.length && "What each part added, before any re-ranking:",
  ];
  return [
    h("h3", {}, "Why it matched"),
    h("p.hint", {}, sentences.filter(Boolean).join(" ")),
    h("div.shares", {}, shares.map(bar)),
  ];
}

function lead(name) {
  leading = name;
  drawDetail(read().open);
}

function sequence(entry) {
  const names = Object.keys(entry.sequences).filter((name) => entry.sequences[name].length > 1);
  if (!names.length) return null;
  if (!names.includes(leading)) leading = names[0];
  const ids = entry.sequences[leading];
  const place = ids.indexOf(entry.id);
  const first = Math.max(0, Math.min(place - (STRIP >> 1), ids.length - STRIP));
  const step = (side, label, by) =>
    iconButton(side, label, () => show(ids[place + by]), {
      name: `sequence-${side}`,
      disabled: !ids[place + by],
    });
  const tab = (name) =>
    h(
      "button.text",
      { type: "button", name, "aria-pressed": String(name === leading), onclick: () => lead(name) },
      fieldLabel(name),
    );
  const slide = (id, offset) =>
    h(
      "button.slide",
      {
        type: "button",
        name: `slide-${id}`,
        "aria-label": `Image ${first + offset + 1}`,
        "aria-current": id === entry.id && "true",
        onclick: () => show(id),
      },
      picture(id),
    );
  return h(
    "div.sequence",
    {},
    h("p", {}, names.map(tab), h("span", {}, `${place + 1} of ${ids.length}`)),
    h(
      "div.strip",
      {},
      step("left", `Previous in this ${leading} ([)`, -1),
      ids.slice(first, first + STRIP).map(slide),
      step("right", `Next in this ${leading} (])`, 1),
    ),
  );
}

dialog.onclose = () => {
  if (dialog.open) return;
  if (anchor?.isConnected) focusTile(anchor);
  if (!read().open) return;
  if (history.state?.opened) history.back();
  else go({}, { replace: true });
};
dialog.onclick = (event) => event.target === dialog && close();
dialog.onkeydown = (event) => {
  const selector = {
    ArrowLeft: "[name=left]",
    ArrowRight: "[name=right]",
    "[": "[name=sequence-left]",
    "]": "[name=sequence-right]",
    "+": ".good",
    "=": ".good",
    "-": ".bad",
  }[event.key];
  if (!selector || !isPlainKey(event)) return;
  event.preventDefault();
  find(selector, dialog)?.click();
};
