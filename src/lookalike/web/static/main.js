// Draws whatever the address says.

import { info, refreshInfo, signIn } from "./api.js";
import { auditView } from "./audit.js";
import "./clicks.js";
import { clustersView } from "./clusters.js";
import { drawDetail } from "./detail.js";
import { fill, find } from "./dom.js";
import { duplicatesView } from "./duplicates.js";
import { drawHeader } from "./header.js";
import { identifyView } from "./identify.js";
import { emptyView, libraryView } from "./library.js";
import { lookupView } from "./lookup.js";
import { mapView } from "./map.js";
import { drawMarks } from "./marks.js";
import { failure, skeleton } from "./notices.js";
import { drawPanel } from "./panel.js";
import { holdFocus, recall, remember, scrollBack } from "./places.js";
import { searchView } from "./results.js";
import { drawReview } from "./review.js";
import { drawSelection } from "./selection.js";
import { signInView } from "./signin.js";
import { isDescribed, link, read } from "./state.js";
import { drawStatus, drawWindow } from "./status.js";
import { drawing, watch } from "./watch.js";

const VIEWS = new Map([
  ["duplicates", duplicatesView],
  ["identify", identifyView],
  ["lookup", lookupView],
  ["clusters", clustersView],
  ["map", mapView],
  ["audit", auditView],
  ["library", libraryView],
]);
const PATIENCE_MS = 400;

const main = find("#view");
let current = {}; // the page that was last asked for
let listed = {}; // the one whose list is on show, if any

/** Marks and the window refine the same question, so the user keeps their place. */
const questionOf = (state) =>
  link({ image: isDescribed(state) ? [] : state.image[0], unlike: [], window: "" });

async function draw(again = false) {
  const isVisited = history.state?.visited;
  history.replaceState({ ...history.state, visited: true }, "");
  if (again || link({}) !== current.key) await drawView(read(), isVisited);
  drawDetail(read().open);
  drawReview();
}

async function drawView(state, isVisited) {
  const page = (current = { key: link({}), question: questionOf(state) });
  const stays = page.question === listed.question;
  const returns = stays || isVisited;
  if (listed.question) remember(listed.question);
  drawHeader(state);
  drawPanel(state);
  drawSelection();
  drawMarks();
  drawWindow(state);

  let refocus;
  const show = (element) => {
    refocus ??= holdFocus();
    main.ariaBusy = null;
    fill(main, element);
  };
  const done = drawing();
  const element = await build(page, state, returns ? recall(page.question) : {}, stays ? null : show);
  done();
  if (page !== current) return;
  if (stays) remember(page.question); // The user may have scrolled meanwhile.
  show(element);
  scrollBack(returns ? recall(page.question) : {}, !stays || page.key === listed.key);
  refocus(stays);
  listed = element.role === "alert" ? {} : page;
  document.title = [find("h1", main)?.textContent, "Lookalike"].filter(Boolean).join(" · ");
}

/** The last results stay, dimmed, for a moment, or if nothing is to `show` in between; that spares any flicker. */
async function build(page, state, place, show) {
  main.ariaBusy = "true";
  const slow = setTimeout(
    () => page === current && interim(skeleton()),
    find("section", main) ? PATIENCE_MS : 0,
  );
  function interim(element) {
    clearTimeout(slow);
    if (page !== current) throw new Error("The user has moved on.");
    if (!show) return;
    listed = {};
    show(element);
  }
  const view = info.images || state.view === "library" ? (VIEWS.get(state.view) ?? searchView) : emptyView;
  try {
    return await view(state, interim, place);
  } catch (error) {
    return failure(error);
  } finally {
    clearTimeout(slow);
  }
}

async function refresh() {
  try {
    await refreshInfo();
  } catch (error) {
    if (error.status === 401 && !info.edition) {
      find("#panel").hidden = true;
      return fill(main, signInView());
    }
    drawStatus({ error });
    if (!listed.question) fill(main, failure(error));
    return;
  }
  drawStatus();
  await draw(true);
}

// Keep the token out of the history and of copied addresses.
const token = new URLSearchParams(location.search).get("token");
history.replaceState(history.state, "", `${location.pathname}${location.hash}`);
history.scrollRestoration = "manual";
addEventListener("popstate", () => (info.edition ? draw() : refresh()));
addEventListener("refresh", refresh);
addEventListener("pagehide", () => listed.question && remember(listed.question));
if (token) await signIn(token).catch(() => {}); // `refresh` meets the same fault, and shows it.
refresh().then(watch);
