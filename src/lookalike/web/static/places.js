// Where the user was in each view, so that marks, Back, Reload and changes to the index leave them there.

import { find, named } from "./dom.js";
import { column, focusTile, sideOf, tileOf, tileStop, tilesIn } from "./grid.js";

const REMEMBERED = 20;
const main = find("#view");
const places = new Map(JSON.parse(sessionStorage.places ?? "[]"));

export const recall = (question) => places.get(question) ?? {};

/** How much of the list is loaded, and the first picture on the screen. */
export function remember(question) {
  const anchor = scrollY ? tilesIn(main).find((tile) => tile.getBoundingClientRect().top >= 0) : null;
  const list = find("[data-shown]", main)?.dataset;
  places.delete(question);
  places.set(question, {
    shown: Number(list?.shown ?? 0),
    total: Number(list?.total ?? 0),
    start: list?.start,
    scroll: scrollY,
    anchor: anchor?.dataset.key,
    top: anchor?.getBoundingClientRect().top,
    after: anchor?.dataset.after,
  });
  if (places.size > REMEMBERED) places.delete(places.keys().next().value);
  sessionStorage.places = JSON.stringify([...places]);
}

/** `byPicture` keeps the same picture in place, and not the same height of the page. */
export function scrollBack({ scroll = 0, anchor, top }, byPicture) {
  const tile = byPicture && anchor && tileOf(anchor);
  scrollTo(0, tile ? scrollY + tile.getBoundingClientRect().top - top : scroll);
}

/** Call it before the view is replaced, and what it returns afterwards. */
export function holdFocus() {
  const focused = document.activeElement;
  const tile = main.contains(focused) && focused.closest(".tile");
  const [name, side] = [focused.getAttribute("name"), sideOf(focused)];
  const place = tile ? tilesIn(column(side)).indexOf(tile) : 0;
  const wasInside = main.contains(focused);
  return (isSameList) => {
    if (!wasInside) return;
    const within = column(side);
    const same = tile ? isSameList && tileOf(tile.dataset.key, within) : within;
    const control = same && name && (!tile || focused.closest(".caption")) && named(name, same);
    if (control) return control.focus({ preventScroll: true });
    const next = (tile && isSameList && (same ?? tilesIn(within)[place])) || tileStop(within);
    if (next) focusTile(next, { preventScroll: true });
    else find("a, button", main)?.focus({ preventScroll: true });
  };
}
