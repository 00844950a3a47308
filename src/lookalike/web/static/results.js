// The main view: the collection, a search's results, or two methods' results side by side.

import { ask, fileOf, info } from "./api.js";
import { collectionView, loosen } from "./collection.js";
import { find, h } from "./dom.js";
import { counted, number } from "./format.js";
import { focusTile, grid, hitOf, tile, tilesIn } from "./grid.js";
import { csvButton, heading } from "./heading.js";
import { nameOffers } from "./names.js";
import { button, failure, note, notice } from "./notices.js";
import { isDescribed, refresh } from "./state.js";

const RESULTS = 60;
const MAX_RESULTS = 1000;

export async function searchView(state, _, place) {
  if (!state.image.length && !isDescribed(state)) return collectionView(state, place);
  const k = Math.max(RESULTS, place.shown ?? 0);
  const method = state.method || (state.painted && "sketch");
  const inForce = { where: state.where, text: state.image.length ? "" : state.text, limit: 0 };
  const among = ask("images", inForce).then(
    ({ total }) => total,
    () => 0,
  ); // The search reports the same failure.
  const offers = Boolean(state.text) && (await nameOffers(state));
  const onlyOffers = (error) => {
    if (!offers) throw error;
    return h("section", {}, note(error.message));
  };
  const columns =
    state.image.length && state.versus
      ? await Promise.all([
          ranking(state, method, k, among, "").catch(failure),
          ranking(state, state.versus, k, among, "right").catch(failure),
        ])
      : [await ranking(state, method, k, among, "").catch(onlyOffers)];

  const element = h("div", { "data-shown": k }, offers, columns.length > 1 ? sideBySide(columns, state) : columns);
  function more() {
    focusTile(tilesIn(columns[0]).at(-1), { preventScroll: true });
    element.dataset.shown = Math.min(2 * k, MAX_RESULTS);
    refresh();
  }
  const hasMore = columns.some((each) => each.dataset.more) && k < MAX_RESULTS;
  element.append(h("div.more", {}, hasMore && button("Show more", more)));
  return element;
}

async function ranking(state, method, k, among, side) {
  const { image, along, series, unlike, region, any_orientation, every_slice, text, colour, where } = state;
  const byPicture = { image, along, series, unlike, region, any_orientation, every_slice, method, explain: true };
  const found = await ask("search", { text, colour, where, k, ...(image.length && byPicture) });
  if (!found.hits.length) return notice("search", "Nothing found", found.notes, loosen(state));
  const tiles = found.hits.map((hit, place) =>
    tile(
      { ...hit, rank: place + 1, method: found.method },
      { badge: image.length > 0 && hit.score.toFixed(2) },
    ),
  );
  const total = await among;
  const isPart = tiles.length === k && total !== k;
  const count = isPart
    ? `The best ${number(k)} of ${counted(total, "image")}`
    : counted(tiles.length, "result");
  const purpose = info.purposes[found.method];
  const described = [text && `“${text}”`, ...colour].filter(Boolean).join(", ");
  const title = !image.length ? described : state.versus ? (purpose ?? found.method) : "Similar images";
  const by = purpose ? `${purpose.toLowerCase()} (${found.method})` : found.method;
  return h(
    "section",
    { "data-side": side, "data-more": isPart && "true" },
    heading(title, image.length && !state.versus ? `${count} · by ${by}` : count, csvButton(found.run, side)),
    found.notes.map(note),
    grid(tiles),
  );
}

/** An image that both have says where it is on the other side, and pointing at it lights it up there. */
function sideBySide(columns, state) {
  // Two methods may show one series or video by different frames.
  function wholeOf(element) {
    const { slices, metadata } = hitOf(element);
    return state.every_slice ? element.dataset.key : (slices && metadata.series) || fileOf(element.dataset.key);
  }
  const ranks = columns.map((each) => new Map(tilesIn(each).map((one) => [wholeOf(one), hitOf(one).rank])));
  columns.forEach((own, side) => {
    for (const each of tilesIn(own)) {
      const rank = ranks[1 - side].get(wholeOf(each));
      if (rank) find(".badges", each).append(h("span.other", {}, `⇄ ${rank}`));
    }
  });
  const shared = [...ranks[0].keys()].filter((key) => ranks[1].has(key));
  function light(event) {
    const pointed = event.target.closest(".tile");
    const whole = pointed && wholeOf(pointed);
    for (const each of tilesIn(event.currentTarget)) each.classList.toggle("twin", wholeOf(each) === whole);
  }
  const hint = `The two have ${counted(shared.length, "result")} in common. ⇄ gives its place on the other side.`;
  return [note(hint), h("div.versus", { onpointerover: light, onfocusin: light }, columns)];
}
