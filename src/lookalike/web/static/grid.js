// Rows of thumbnails that grow as they are scrolled, and the keys that move through them.

import { keyOf, thumbnail } from "./api.js";
import { find, h, isPlainKey } from "./dom.js";
import { baseName, clock } from "./format.js";
import { icon, iconButton } from "./icons.js";
import { failure } from "./notices.js";
import { go, link, markOf, read, searchWith, toggleMark } from "./state.js";

const hits = new WeakMap();
export const hitOf = (tile) => hits.get(tile);
export const tilesIn = (element) => [...element.querySelectorAll(".tile[data-id]")];
export const tileOf = (id, within = document) => find(`.tile[data-id="${CSS.escape(id)}"]`, within);

let opener;
/** The tile whose details were last asked for. */
export const openedTile = () => opener;

export function openDetails(element, options) {
  opener = element;
  go({ open: element.dataset.id }, options);
}

export function picture(id, alt = "", large) {
  const onerror = () => image.replaceWith(h("span.absent", { title: "No preview" }, icon("image")));
  const image = h("img", { loading: "lazy", decoding: "async", src: thumbnail(id, large), alt, onerror });
  return image;
}

/** `badge` lies on the picture and `caption` beneath it. */
export function tile(hit, { badge, caption } = {}) {
  const { width = 1, height = 1 } = hit.metadata;
  const { image, view } = read();
  const key = keyOf(hit);
  const action = (name, label, act) => iconButton(name, label, act, { tabindex: -1 });
  const isQuery = !view && [key, String(hit.id)].includes(image[0]);
  const markable = !view && !isQuery;
  const element = h(
    "div.tile",
    {
      "data-id": key,
      "data-mark": markable && markOf(key),
      "--ratio": Math.min(2.2, Math.max(0.62, width / height)),
    },
    h(
      "a.picture",
      {
        href: link(searchWith([key])),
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
      isQuery && h("span", {}, "query"),
      hit.offline && h("span", {}, "offline"),
      hit.raw && h("span", {}, "RAW"),
      hit.frame != null && h("span", {}, hit.time == null ? `frame ${hit.frame}` : clock(hit.time)),
      hit.slices && h("span", {}, `${hit.slices} slices`),
    ),
    h(
      "div.actions",
      {},
      markable && action("good", "Good: more like this (+)", () => toggleMark(key, "good")),
      markable &&
        image.length > 0 &&
        action("bad", "Bad: less like this (−)", () => toggleMark(key, "bad")),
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
  makeStop(tiles[0]);
  return element;
}

function makeStop(element) {
  if (!element) return;
  find('.picture[tabindex="0"]', element.parentElement)?.setAttribute("tabindex", -1);
  find(".picture", element).setAttribute("tabindex", 0);
}

export const tileStop = (within) => find('.picture[tabindex="0"]', within)?.parentElement;
export const focusTile = (element, options) => element && find(".picture", element).focus(options);

function onKey(event) {
  const current = event.target.closest(".tile");
  if (!isPlainKey(event)) return;
  const press = (name) => () => find(`button.${name}`, current)?.click();
  const act = {
    ArrowLeft: () => focusTile(current.previousElementSibling),
    ArrowRight: () => focusTile(current.nextElementSibling),
    ArrowUp: () => focusTile(inNextRow(current, "previousElementSibling")),
    ArrowDown: () => focusTile(inNextRow(current, "nextElementSibling")),
    Home: () => focusTile(current.parentElement.firstElementChild),
    End: () => focusTile(current.parentElement.lastElementChild),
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

function inNextRow(current, direction) {
  const apart = (other) =>
    Math.abs(other.offsetLeft + other.offsetWidth / 2 - current.offsetLeft - current.offsetWidth / 2);
  let found = current;
  while (found?.offsetTop === current.offsetTop) found = found[direction];
  while (found && found[direction]?.offsetTop === found.offsetTop && apart(found[direction]) < apart(found)) {
    found = found[direction];
  }
  return found;
}

/** Goes after `list`. Whenever it nears the screen it appends what `more()` gives, until that is null. */
export function feeder(list, more) {
  const element = h("div.feeder");
  const watcher = new IntersectionObserver(
    async (entries) => {
      if (!entries.at(-1).isIntersecting) return;
      watcher.unobserve(element);
      try {
        const items = await more();
        if (!items) return element.remove();
        list.append(...items);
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
