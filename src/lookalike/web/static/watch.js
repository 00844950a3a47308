// Keeps the page true: it is drawn again when the index changes, or a picture on the screen does.

import { ask, fileOf, info, isUpload, keyOf, refreshInfo } from "./api.js";
import { hasAnotherCard } from "./lookup.js";
import { isDescribed, read, refresh } from "./state.js";
import { drawStatus } from "./status.js";

const CALM_MS = 2000;
const BUSY_MS = 500;
const QUIET_MS = 3000; // after this long without a change, a stream of them is taken to be over
const MAX_CHECKED = 200;
const IDLE_SHARE = 5; // so that following a growing index takes a small part of the time

let drawnFrom; // what the view was drawn from
let draws = 0;
let restUntil = 0;
let changes = [-QUIET_MS, -2 * QUIET_MS]; // when the last two were heard of
let isPressing = false;
let wasLost = false;
let timer;
let excused = new Set();

/** The library, and an index with no images, also show what the indexing is at. */
function basis() {
  if (info.images && read().view !== "library") return info.edition;
  const { waiting, skipped, notes, errors, indexing } = info.activity ?? {};
  return JSON.stringify([info.edition, waiting, skipped, notes, errors, !info.images && !indexing]);
}

/** Call it when a view is begun, and what it returns when that is done. */
export function drawing() {
  const start = performance.now();
  drawnFrom = basis();
  draws++;
  return () => {
    draws--;
    restUntil = performance.now() + IDLE_SHARE * (performance.now() - start);
  };
}

/** For a change that the view has made itself, and shows already. */
export function adopt({ before, after }) {
  if (drawnFrom === before) drawnFrom = info.edition = after;
}

function isOnScreen(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

/** Whether a file on the screen has gone or changed. Each is reason only once, as a view may have to show it. */
async function showsFalsehood() {
  if (await hasAnotherCard()) return true;
  const shown = [...document.querySelectorAll(":is(dialog[open], #view) [data-shows]")].filter(isOnScreen);
  const keys = [...new Set(shown.map((each) => fileOf(each.dataset.shows)))];
  const id = keys.filter((key) => !isUpload(key)).slice(-MAX_CHECKED);
  if (!id.length || !info.images) return false;
  const present = new Set((await ask("images", { id, limit: MAX_CHECKED })).images.map(keyOf));
  const earlier = excused;
  excused = new Set(id.filter((key) => !present.has(key)));
  return [...excused].some((key) => !earlier.has(key));
}

/** A ranking or a set of groups would jump about, so it waits until the index has settled. */
function followsAtOnce() {
  const state = read();
  const isPlain = state.view === "library" || !(state.view || state.image.length || isDescribed(state));
  return isPlain || !document.querySelector("#view section");
}

async function check() {
  const before = basis();
  try {
    await refreshInfo();
    const isBehind = basis() !== drawnFrom;
    const now = performance.now();
    if (basis() !== before) changes = [now, changes[0]];
    const isStream = changes[0] - changes[1] < QUIET_MS && now - changes[0] < QUIET_MS;
    const isSettled = basis() === before && !isStream && !info.activity?.task && !info.activity?.indexing;
    const isDue = isSettled || (followsAtOnce() && now > restUntil);
    if (!draws && !isPressing && (wasLost || (isBehind && isDue) || (await showsFalsehood()))) {
      wasLost = false;
      refresh();
    } else drawStatus({ isBehind: isBehind && !isDue && !followsAtOnce() });
  } catch (error) {
    wasLost = true;
    if (error.status !== 401 || info.edition) drawStatus({ error }); // Else the page asks for the token.
  }
}

export async function watch() {
  clearTimeout(timer);
  if (!document.hidden) await check();
  const isBusy = basis() !== drawnFrom || info.activity?.indexing || info.activity?.task;
  clearTimeout(timer);
  timer = setTimeout(watch, isBusy && !wasLost ? BUSY_MS : CALM_MS);
}

// A click whose target is replaced half-way is lost.
addEventListener("pointerdown", () => {
  isPressing = true;
});
for (const end of ["pointerup", "pointercancel", "pointermove"]) {
  addEventListener(end, (event) => {
    isPressing &&= event.buttons > 0;
  });
}
addEventListener("focus", watch);
addEventListener("visibilitychange", watch);
