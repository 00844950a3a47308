// The whole collection, or what the filters leave of it, by path or by date.

import { ask } from "./api.js";
import { h } from "./dom.js";
import { counted } from "./format.js";
import { feeder, grid, tile } from "./grid.js";
import { heading, tabs } from "./heading.js";
import { button, notice } from "./notices.js";
import { go, refresh } from "./state.js";

const PAGE = 120;
const MAX_PAGE = 1000;
const MAX_RELOADED = 3000; // a user who was further down gets the grid from where they were

export const loosen = (state) =>
  state.where.length > 0 && button("Clear the filters", () => go({ where: [] }));

function periodOf({ metadata: { date } }) {
  const [, year, month] = String(date ?? "").match(/^(\d{4})(?:-(\d\d))?/) ?? [];
  if (!month) return year ?? (date ? "Other dates" : "No date");
  return new Date(2000, month - 1).toLocaleString("en", { month: "long" }).concat(" ", year);
}

/** Gives the next so many tiles, or null at the end. Each page goes on from the last file, whatever has changed. */
function pager({ where, order }, start) {
  let after = start;
  let period;
  const pages = { total: 0, isOver: false };

  function withHeading(hit, element) {
    const previous = period;
    period = periodOf(hit);
    return order && period !== previous
      ? [h("span.break.filler"), h("h2.break", {}, period), element]
      : element;
  }

  pages.next = async (limit = PAGE) => {
    if (pages.isOver) return null;
    const page = await ask("images", { where, order, after, limit });
    const tiles = page.images.flatMap((hit) => {
      const element = tile(hit);
      element.dataset.after = after ?? "";
      return withHeading(hit, element);
    });
    after = page.after;
    Object.assign(pages, { total: page.total, isOver: !after });
    return tiles;
  };
  return pages;
}

/** The tiles that were loaded before, with those that have come in between. */
async function reload(state, { shown = 0, total = 0, anchor, after, start }) {
  let pages = pager(state, start);
  let items = await pages.next(Math.min(Math.max(PAGE, shown), MAX_PAGE));
  const wanted = anchor ? shown + Math.max(0, pages.total - total) : 1;
  if (wanted > MAX_RELOADED && after) {
    pages = pager(state, after);
    return { pages, items: await pages.next(MAX_PAGE), start: after };
  }
  const lacking = () => Math.min(wanted, MAX_RELOADED) - items.filter((each) => each.dataset.key).length;
  const hasAnchor = () =>
    items.length >= shown && items.slice(0, -PAGE).some((each) => each.dataset.key === anchor);
  while (lacking() > 0 && !pages.isOver && !hasAnchor()) {
    items = items.concat(await pages.next(Math.min(Math.max(PAGE, lacking()), MAX_PAGE)));
  }
  return { pages, items, start };
}

export async function collectionView(state, place) {
  const { pages, items, start } = await reload(state, place);
  if (!items.length && !start) {
    return state.where.length
      ? notice("search", "No image matches", "Nothing in the collection passes these filters.", loosen(state))
      : notice("image", "The images are gone", "No indexed file is where it was.");
  }
  const list = grid(items);
  Object.assign(list.dataset, { total: pages.total, start: start ?? "" });
  function fromTheStart() {
    Object.assign(list.dataset, { shown: 0, start: "" });
    scrollTo(0, 0);
    refresh();
  }
  const orders = [
    { name: "path", label: "By folder", changes: { order: "" }, current: !state.order },
    { name: "date", label: "By date", changes: { order: "date" }, current: Boolean(state.order) },
  ];
  return h(
    "section",
    {},
    heading(
      state.where.length ? "Filtered images" : "All images",
      `${counted(pages.total, "image")} · choose one to find its lookalikes`,
      Boolean(start) && button("Back to the first", fromTheStart),
      tabs(orders),
    ),
    list,
    feeder(list, () => pages.next()),
  );
}
