// What holds for every view: trouble, at the top, and work in progress, at the bottom.

import { add, prose } from "./advice.js";
import { info, isOwner, tell } from "./api.js";
import { find, h, redraw } from "./dom.js";
import { counted } from "./format.js";
import { icon } from "./icons.js";
import { progressBar, progressText } from "./jobs.js";
import { awaitedFeature } from "./library.js";
import { button } from "./notices.js";
import { go, link, read, refresh } from "./state.js";

const banner = (text, action) => h("div.banner", {}, icon("alert"), h("span", {}, prose(text)), action);

async function callOff(feature) {
  await tell("remove", { feature });
  refresh();
}

function trouble(error) {
  const restarted =
    "The server has been restarted with another token. Open the address that it printed, or reload to enter the token.";
  const lost = error && (error.status === 401 ? restarted : error.message);
  const offline = lost ? [] : info.folders.filter((folder) => folder.offline);
  const errors = lost ? [] : (info.activity?.errors ?? []);
  const remedy = "can still be searched, but not opened, compared or saved, until it is connected again.";
  redraw(find("#trouble"), [lost, offline, errors], () => [
    lost && banner(lost),
    offline.map(({ path, images }) =>
      banner(`${path} is offline. Its ${counted(images, "image")} ${remedy}`),
    ),
    errors.map((text) =>
      banner(
        text,
        button("Go on", () => add()),
      ),
    ),
  ]);
}

function work(error, isBehind) {
  const { indexing, task, skips = 0, notes = [] } = (!error && info.activity) || {};
  const card = (status) => h("div.card", {}, h("span", {}, progressText(status)), progressBar(status));
  redraw(find("#progress"), [indexing, task], () => [indexing && card(indexing), task && card(task)]);
  const feature = indexing?.step.startsWith("Downloading") && awaitedFeature();
  const cancel = feature && button("Cancel the download", () => callOff(feature));

  const news = JSON.stringify([skips, notes]);
  if (read().view === "library") sessionStorage.seen = news;
  const isNews = isOwner() && (skips > 0 || notes.length > 0) && news !== sessionStorage.seen;
  const label = [skips && `${counted(skips, "file")} skipped`, notes.length && counted(notes.length, "note")];
  redraw(find("#news"), [isNews && news, isBehind, feature, link({})], () => [
    isNews &&
      h("a.card.text", { name: "news", href: link({ view: "library" }) }, label.filter(Boolean).join(", ")),
    isBehind && h("div.card", {}, "This list is from before the latest changes.", button("Update", refresh)),
    cancel && h("div.card", {}, cancel),
  ]);
}

/** A window stays on from one search to the next, so every view says that it is. */
export function drawWindow({ window: chosen }) {
  const text = `Scans are shown in the window ${chosen.replace(",", " / ")}.`;
  const card = () =>
    h(
      "div.card",
      {},
      text,
      button("Show them as saved", () => go({ window: "" })),
    );
  redraw(find("#window"), chosen, () => Boolean(chosen) && card());
}

/** `error` is why the server cannot be asked, and `isBehind` that the view waits for the index to settle. */
export function drawStatus({ error, isBehind = false } = {}) {
  trouble(error);
  work(error, isBehind);
}
