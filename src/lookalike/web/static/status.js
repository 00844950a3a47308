// What holds for every view: trouble, at the top, and work in progress, at the bottom.

import { info, isOwner, tell } from "./api.js";
import { fill, find, h, keepingFocus } from "./dom.js";
import { counted } from "./format.js";
import { icon } from "./icons.js";
import { progressBar, progressText } from "./jobs.js";
import { button, prose } from "./notices.js";
import { link, read, refresh } from "./state.js";

const drawn = new Map();

/** Only if `facts` have changed, so that a screen reader says them once and no click is lost. */
function redraw(selector, facts, content) {
  const [element, text] = [find(selector), JSON.stringify(facts)];
  if (drawn.get(selector) === text) return;
  drawn.set(selector, text);
  keepingFocus(element, () => fill(element, content()));
}

const banner = (text, action) => h("div.banner", {}, icon("alert"), h("span", {}, prose(text)), action);

async function resume() {
  await tell("add", {});
  refresh();
}

function trouble(error) {
  const restarted =
    "The server has been restarted with another token. Open the address that it printed, or reload to enter the token.";
  const lost = error && (error.status === 401 ? restarted : error.message);
  const offline = lost ? [] : info.folders.filter((folder) => folder.offline);
  const errors = lost ? [] : (info.activity?.errors ?? []);
  const remedy = "can still be searched, but not opened, compared or saved, until it is connected again.";
  redraw("#trouble", [lost, offline, errors], () => [
    lost && banner(lost),
    offline.map(({ path, images }) =>
      banner(`${path} is offline. Its ${counted(images, "image")} ${remedy}`),
    ),
    errors.map((text) => banner(text, button("Go on", resume))),
  ]);
}

function work(error, isBehind) {
  const { indexing, task, skips = 0, notes = [] } = (!error && info.activity) || {};
  const card = (status) => h("div.card", {}, h("span", {}, progressText(status)), progressBar(status));
  redraw("#progress", [indexing, task], () => [indexing && card(indexing), task && card(task)]);

  const news = JSON.stringify([skips, notes]);
  if (read().view === "library") sessionStorage.seen = news;
  const isNews = isOwner() && (skips > 0 || notes.length > 0) && news !== sessionStorage.seen;
  const label = [skips && `${counted(skips, "file")} skipped`, notes.length && counted(notes.length, "note")];
  redraw("#news", [isNews && news, isBehind, link({})], () => [
    isNews &&
      h("a.card.text", { name: "news", href: link({ view: "library" }) }, label.filter(Boolean).join(", ")),
    isBehind && h("div.card", {}, "This list is from before the latest changes.", button("Update", refresh)),
  ]);
}

/** `error` is why the server cannot be asked, and `isBehind` that the view waits for the index to settle. */
export function drawStatus({ error, isBehind = false } = {}) {
  trouble(error);
  work(error, isBehind);
}
