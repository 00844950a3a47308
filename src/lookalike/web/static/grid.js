// Rows of thumbnails that grow as they are scrolled, and the keys that move through them.

import { isSame, keyOf, thumbnail } from "./api.js";
import { find, h, isPlainKey } from "./dom.js";
import { baseName, clock } from "./format.js";
import { icon, iconButton } from "./icons.js";
import { markOf, marksFor, toggleMark } from "./marks.js";
import { failure } from "./notices.js";
import { isSelected, toggleSelected } from "./selection.js";
import { go, link, read, searchWith } from "./state.js";

const hits = new WeakMap();
export const hitOf = (tile) => hits.get(tile);
export const tilesIn = (element) => [...element.querySelectorAll(".tile[data-key]")];

export function tileOf(key, within = find("#view")) {
  const tiles = tilesIn(within);
  return (
    tiles.find((each) => each.dataset.key === key) ?? tiles.find((each) => isSame(each.dataset.key, key))
  );
}

/** Where two methods are compared, each has a column; `side` is "right" or empty. */
export const column = (side) => find(`#view [data-side="${CSS.escape(side)}"]`) ?? find("#view");
export const sideOf = (element) => element.closest("[data-side]")?.dataset.side ?? "";

let opener;
/** The tile whose details were last asked for. */
export const openedTile = () => opener;

export function openDetails(element, options) {
  opener = element;
  go({ open: element.dataset.key, side: sideOf(element) }, options);
}

export const pictureAddress = (key, options) => thumbnail(key, { window: read().window, ...options });

export function picture(key, alt = "", options) {
  const absent = () =>
    h("span.absent", { role: "img", "aria-label": "No preview", "data-shows": key }, icon("image"));
  const onerror = () => image.replaceWith(absent());
  const image = h("img", {
    loading: "lazy",
    src: pictureAddress(key, options),
    alt,
    onerror,
    "data-shows": key,
  });
  return image;
}

/** That a file is more than one picture, and which of them matched. */
function extentOf({ frame, time, slices, metadata: { frames, duration, format } }) {
  const isScan = ["DICOM", "NIFTI"].includes(format);
  if (typeof duration === "number" && !isScan) return [time == null ? `▶ ${clock(duration)}` : `▶ at ${clock(time)}`];
  const count = slices ?? frames;
  return [
    frame != null && `frame ${frame}`,
    count > 1 && `${count} ${isScan || slices ? "slices" : "frames"}`,
  ].filter(Boolean);
}

/** `badge` lies on the picture and `caption` beneath it. */
export function tile(hit, { badge, caption } = {}) {
  const { width = 1, height = 1 } = hit.metadata;
  const state = read();
  const key = keyOf(hit);
  const action = (name, label, act, more) => iconButton(name, label, act, { tabindex: -1, ...more });
  const marks = marksFor(key, state);
  const element = h(
    "div.tile",
    {
      "data-key": key,
      "data-marks": marks.length > 0 && key,
      "data-mark": marks.length > 0 && markOf(key, state),
      "data-selected": isSelected(key),
      "--ratio": Math.min(2.2, Math.max(0.62, width / height)),
    },
    h(
      "a.picture",
      {
        href: link(searchWith([key], hit.slices > 1)),
        name: "picture",
        tabindex: -1,
        "aria-label": `Find images like ${baseName(hit.path)}`,
      },
      picture(key),
      h("span.name", {}, baseName(hit.path)),
    ),
    h(
      "div.badges",
      {},
      badge && h("span", {}, badge),
      !state.view && isSame(state.image[0], key) && h("span", {}, "query"),
      hit.offline && h("span", {}, "offline"),
      hit.raw && h("span", {}, "RAW"),
      extentOf(hit).map((text) => h("span", {}, text)),
    ),
    h(
      "div.actions",
      {},
      marks.includes("good") && action("good", "Good: more like this (+)", () => toggleMark(key, "good")),
      marks.includes("bad") && action("bad", "Bad: less like this (−)", () => toggleMark(key, "bad")),
      action("check", "Select (S)", () => toggleSelected(key)),
      action("info", "Details (I)", () => openDetails(element)),
    ),
    caption,
  );
  hits.set(element, hit);
  return element;
}

/** The grid is one stop for Tab; arrows move inside it. */
export function grid(tiles) {
  const element = h(
    "div.grid",
    { onkeydown: onKey, onfocusin: (event) => makeStop(event.target.closest(".tile")) },
    tiles,
  );
  makeStop(tilesIn(element)[0]);
  return element;
}

function makeStop(element) {
  if (!element?.dataset.key) return;
  find('.picture[tabindex="0"]', element.parentElement)?.setAttribute("tabindex", -1);
  find(".picture", element).setAttribute("tabindex", 0);
}

export const tileStop = (within) => find('.picture[tabindex="0"]', within)?.parentElement;
export const focusTile = (element, options) => element && find(".picture", element).focus(options);

function onKey(event) {
  const current = event.target.closest(".tile");
  if (!isPlainKey(event) || event.target.closest(".caption")) return;
  const tiles = tilesIn(event.currentTarget);
  const place = tiles.indexOf(current);
  const press = (name) => () => find(`button.${name}`, current)?.click();
  const act = {
    ArrowLeft: () => focusTile(tiles[place - 1]),
    ArrowRight: () => focusTile(tiles[place + 1]),
    ArrowUp: () => focusTile(inNextRow(current, tiles.slice(0, place).reverse())),
    ArrowDown: () => focusTile(inNextRow(current, tiles.slice(place))),
    Home: () => focusTile(tiles[0]),
    End: () => focusTile(tiles.at(-1)),
    s: press("check"),
    i: press("info"),
    " ": press("info"),
    "+": press("good"),
    "=": press("good"),
    "-": press("bad"),
  }[event.key.length === 1 ? event.key.toLowerCase() : event.key];
  if (!act) return;
  event.preventDefault();
  act();
}

function inNextRow(current, onwards) {
  const apart = (other) =>
    Math.abs(other.offsetLeft + other.offsetWidth / 2 - current.offsetLeft - current.offsetWidth / 2);
  const top = onwards.find((each) => each.offsetTop !== current.offsetTop)?.offsetTop;
  return onwards.filter((each) => each.offsetTop === top).sort((a, b) => apart(a) - apart(b))[0];
}

/** Goes after `list`. Whenever it nears the screen it appends what `more()` gives, until that is null. */
export function feeder(list, more) {
  const element = h("div.feeder");
  const count = () => (list.dataset.shown = list.querySelectorAll(":scope > :not(.break)").length);
  count();
  const watcher = new IntersectionObserver(
    async (entries) => {
      if (!entries.at(-1).isIntersecting) return;
      watcher.unobserve(element);
      try {
        const items = await more();
        if (!items) return element.remove();
        list.append(...items);
        count();
        watcher.observe(element);
      } catch (error) {
        element.replaceWith(failure(error));
      }
    },
    { rootMargin: "900px" },
  );
  watcher.observe(element);
  return element;
}

/** A `more` for a feeder, from a function that gives the items at an offset. */
export function following(offset, total, size, itemsAt) {
  return async () => {
    if (offset >= total) return null;
    const items = await itemsAt(offset, size);
    offset += size;
    return items;
  };
}
