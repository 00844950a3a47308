// All that the page shows lives in its address, so that Back, Reload and bookmarks just work.

import { encode } from "./api.js";

const LISTS = ["image", "unlike", "where"];
const SINGLES =
  "view text region any_orientation every_slice method versus algorithm clusters cluster open".split(" ");

export function read() {
  const given = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries([
    ...LISTS.map((name) => [name, given.getAll(name)]),
    ...SINGLES.map((name) => [name, given.get(name) ?? ""]),
  ]);
}

export const link = (changes) => `#${encode({ ...read(), open: "", ...changes })}`;

export function go(changes, { replace = false } = {}) {
  const target = link(changes);
  if (target === (location.hash || "#")) return;
  // The state says whether Back leads to the page beneath the details.
  if (replace) history.replaceState(history.state, "", target);
  else history.pushState({ opened: Boolean(changes.open) }, "", target);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** The changes that start a new search with these pictures; filters and methods stay. */
export const searchWith = (ids) => ({ view: "", cluster: "", image: ids, unlike: [], region: "", text: "" });

export const markOf = (id, state = read()) =>
  state.image.includes(String(id)) ? "good" : state.unlike.includes(String(id)) ? "bad" : "";

/** Gives an image the mark "good" or "bad", or takes that mark off again. */
export function toggleMark(id, mark) {
  const state = read();
  const kept = (ids, own) => [
    ...ids.filter((each) => each !== String(id)),
    ...(mark === own && markOf(id) !== own ? [String(id)] : []),
  ];
  const image = kept(state.image, "good");
  const unlike = image.length ? kept(state.unlike, "bad") : [];
  go({ view: "", image, unlike, region: image[0] === state.image[0] ? state.region : "" });
}

export const addFilter = (condition) =>
  go({ where: [...new Set([...read().where, condition])], cluster: "" });
