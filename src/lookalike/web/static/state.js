// All that the page shows lives in its address, so that Back, Reload and bookmarks just work.

import { encode } from "./api.js";

const LISTS = ["image", "along", "unlike", "colour", "where"];
const SINGLES = `view text region series of painted any_orientation every_slice method versus order window
  algorithm clusters cluster similar folder labels kind tint open side group`.split(/\s+/);

export function read() {
  const given = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries([
    ...LISTS.map((name) => [name, given.getAll(name)]),
    ...SINGLES.map((name) => [name, given.get(name) ?? ""]),
  ]);
}

export const link = (changes) => `#${encode({ ...read(), open: "", side: "", group: "", ...changes })}`;

export function go(changes, { replace = false } = {}) {
  const [target, beneath] = [link(changes), link({})];
  if (target === (location.hash || "#")) return;
  // The state says whether Back leads to the page beneath the details.
  const opened = replace
    ? history.state?.opened && link({ ...changes, open: "", side: "", group: "" }) === beneath
    : Boolean(changes.open || changes.group);
  history[replace ? "replaceState" : "pushState"]({ opened }, "", target);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** Changes the page beneath the details, which stay open. */
export function goBeneath(changes) {
  const { open, side } = read();
  go({ open, side, ...changes }, { replace: Boolean(open) });
}

/** After the user has closed the details or a review. */
export function leaveOverlay() {
  if (history.state?.opened) history.back();
  else go({}, { replace: true });
}

/** Draws the same address again, from what the index holds now. */
export const refresh = () => dispatchEvent(new Event("refresh"));

export const withoutPictures = { image: [], along: [], series: "", of: "", unlike: [], region: "", painted: "" };

/** The changes that start a new search with these pictures; filters and methods stay. */
export const searchWith = (ids, isSeries = false) => ({
  ...withoutPictures,
  series: isSeries ? "true" : "",
  view: "",
  cluster: "",
  image: ids,
  text: "",
  colour: [],
});

export const isDescribed = (state) => Boolean(state.text) || state.colour.length > 0;

export const addFilter = (condition) =>
  go({ where: [...new Set([...read().where, condition])], cluster: "" });
export const removeFilter = (condition) =>
  go({ where: read().where.filter((each) => each !== condition), cluster: "" });
