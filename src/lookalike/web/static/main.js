// Draws whatever the address says, and keeps an eye on the index.

import { info, refreshInfo } from "./api.js";
import { clustersView } from "./clusters.js";
import { drawDetail } from "./detail.js";
import { fill, find } from "./dom.js";
import { duplicatesView } from "./duplicates.js";
import { focusTile, tileStop, tilesIn } from "./grid.js";
import { drawHeader } from "./header.js";
import { button, failure, skeleton, toast } from "./notices.js";
import { drawPanel } from "./panel.js";
import { searchView } from "./results.js";
import { link, read } from "./state.js";

const VIEWS = new Map([
  ["duplicates", duplicatesView],
  ["clusters", clustersView],
]);
const POLL_MS = 3000;
const PATIENCE_MS = 400;
const REMEMBERED = 8;

const main = find("#view");
const visited = new Map(); // by address, so that Back returns to the same place in the same grid
let current = {};

async function draw() {
  if (link({}) !== current.key) await drawView(link({}), read());
  drawDetail(read().open);
}

async function drawView(key, state) {
  // Marks refine the same question, so the user keeps their place.
  const question = link({ image: state.image[0], unlike: [] });
  const refining = question === current.question;
  const focused = find(":focus-visible", main);
  const place = refining ? tilesIn(main).indexOf(focused?.closest(".tile")) : 0;
  current.scroll = scrollY;
  const page = (current = visited.get(key) ?? { key, question, scroll: refining ? scrollY : 0 });
  drawHeader(state);
  drawPanel(state);

  const element = page.element ?? (await build(page, state));
  if (page !== current) return;
  main.ariaBusy = null;
  fill(main, element);
  scrollTo(0, page.scroll);
  document.title = [find("h1", main)?.textContent, "Lookalike"].filter(Boolean).join(" · ");
  if (focused) focusTile((!refining && tileStop(main)) || tilesIn(main)[place], { preventScroll: true });
}

/** The last results stay, dimmed, for a moment; that spares a quick search any flicker. */
async function build(page, state) {
  main.ariaBusy = "true";
  const slow = setTimeout(
    () => page === current && interim(skeleton()),
    find("section", main) ? PATIENCE_MS : 0,
  );
  function interim(element) {
    clearTimeout(slow);
    if (page !== current) throw new Error("The user has moved on.");
    main.ariaBusy = null;
    if (!element.isConnected) fill(main, element);
  }
  try {
    page.element = await (VIEWS.get(state.view) ?? searchView)(state, interim);
    visited.set(page.key, page);
    if (visited.size > REMEMBERED) visited.delete(visited.keys().next().value);
    return page.element;
  } catch (error) {
    return failure(error);
  } finally {
    clearTimeout(slow);
  }
}

async function refresh() {
  toast();
  visited.clear();
  current = {};
  try {
    await refreshInfo();
  } catch (error) {
    return fill(main, failure(error));
  }
  await draw();
}

/** New images appear by themselves where that disturbs nobody; elsewhere the user is asked. */
async function watch() {
  const edition = info.edition;
  if (!document.hidden) await refreshInfo().catch(() => {});
  if (info.edition !== edition) {
    const { view, image, text, open } = read();
    visited.clear();
    const idle = !(view || image.length || text || open || scrollY || find("input:focus, select:focus"));
    if (idle) await refresh();
    else toast("The collection has changed.", button("Refresh", refresh));
  }
  setTimeout(watch, POLL_MS);
}

// The cookie has the token now; keep it out of the history and of copied addresses.
history.replaceState(history.state, "", `/${location.hash}`);
history.scrollRestoration = "manual";
addEventListener("popstate", () => (info.edition ? draw() : refresh()));
addEventListener("refresh", refresh);
addEventListener("uploaded", () => find("[role=alert]", main) && !main.ariaBusy && refresh());
refresh().then(() => setTimeout(watch, POLL_MS));
