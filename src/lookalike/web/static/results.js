// The main view: the collection, a search's results, or two methods' results side by side.

import { ask } from "./api.js";
import { h } from "./dom.js";
import { counted } from "./format.js";
import { feeder, focusTile, grid, tile, tileOf, tilesIn } from "./grid.js";
import { csvLink, heading } from "./heading.js";
import { button, failure, note, notice } from "./notices.js";
import { go } from "./state.js";

const PAGE = 120;
const RESULTS = 60;
const MAX_RESULTS = 1000;

export async function searchView(state) {
  if (!state.image.length && !state.text) return collection(state);
  if (!state.image.length || !state.versus) return ranking(state, state.method);
  const columns = await Promise.all(
    [state.method, state.versus].map((method) => ranking(state, method).catch(failure)),
  );
  return sideBySide(columns);
}

const loosen = (state) => state.where.length > 0 && button("Clear the filters", () => go({ where: [] }));

async function collection(state) {
  const fetchPage = (offset) => ask("images", { where: state.where, offset, limit: PAGE });
  let page = await fetchPage(0);
  while (!page.images.length && page.next) page = await fetchPage(page.next);
  if (!page.images.length) {
    return state.where.length
      ? notice("search", "No image matches", "Nothing in the collection passes these filters.", loosen(state))
      : notice("image", "No images yet", "Run `lookalike index FOLDER`, and they will appear here.");
  }
  const tiles = () => page.images.map((hit) => tile(hit));
  const list = grid(tiles());
  async function more() {
    if (!page.next) return null;
    page = await fetchPage(page.next);
    return tiles();
  }
  const title = state.where.length ? "Filtered images" : "All images";
  const subtitle = `${counted(page.total, "image")} · click one to find its lookalikes`;
  return h("section", {}, heading(title, subtitle), list, feeder(list, more));
}

async function ranking(state, method) {
  const { image, unlike, region, any_orientation, every_slice, text, where } = state;
  const byPicture = { image, unlike, region, any_orientation, every_slice, method };
  const question = { text, where, ...(image.length && byPicture) };
  const section = h("section");

  async function show(k, known) {
    const found = await ask("search", { ...question, k, explain: image.length > 0 });
    if (!found.hits.length) {
      section.append(notice("search", "Nothing found", found.notes.join(" "), loosen(state)));
      return;
    }
    const tiles = found.hits.map((hit, place) =>
      tile({ ...hit, rank: place + 1, method: found.method }, { badge: hit.score.toFixed(2) }),
    );
    const title = !image.length ? `“${text}”` : state.versus ? found.method : "Similar images";
    const count = counted(tiles.length, "result");
    const subtitle = image.length && !state.versus ? `${count} · ranked by ${found.method}` : count;
    const more = () => show(Math.min(2 * k, MAX_RESULTS), k).catch((error) => section.append(failure(error)));
    section.replaceChildren(
      heading(title, subtitle, csvLink("search", { ...question, k })),
      ...found.notes.map(note),
      grid(tiles),
      h("div.more", {}, tiles.length === k && k < MAX_RESULTS && button("Show more", more)),
    );
    if (known) focusTile(tiles[known], { preventScroll: true });
  }

  await show(RESULTS);
  return section;
}

/** Pointing at an image lights it up in the other column. */
function sideBySide(columns) {
  const shared = tilesIn(columns[0]).filter((each) => tileOf(each.dataset.id, columns[1]));
  function light(event) {
    const id = event.target.closest(".tile")?.dataset.id;
    for (const each of tilesIn(event.currentTarget)) each.classList.toggle("twin", each.dataset.id === id);
  }
  const hint = `The two have ${counted(shared.length, "image")} in common. Point at one to see it on the other side.`;
  return h("div", {}, note(hint), h("div.versus", { onpointerover: light, onfocusin: light }, columns));
}
