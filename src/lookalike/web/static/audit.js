// A data set's faults; and, for the owner, correcting its labels and learning from them.

import { ask, fileOf, info, isOwner, keyOf, refreshInfo, tell } from "./api.js";
import { fill, find, h } from "./dom.js";
import { baseName, counted, number, shortNames } from "./format.js";
import { feeder, following, grid, tile } from "./grid.js";
import { csvButton, heading, tabs } from "./heading.js";
import { finished } from "./jobs.js";
import { button, note, notice, toast, trying } from "./notices.js";
import { download } from "./saving.js";
import { refresh } from "./state.js";
import { adopt, watch } from "./watch.js";

const PAGE = 30;
const ABOUT_LABELS = ["mislabelled", "conflicts", "outliers", "unlabelled"];
const CORRECTED = "corrected_";
const percent = (share) => `${Math.round(100 * share)}%`;

/** The list stays as it is while the user goes through it; each card says what was decided. */
function corrector(hit, labels, { label, suggested }) {
  const element = h("div.corrector");
  const correct = trying(async (text) => {
    adopt(await tell("correct", { image: fileOf(keyOf(hit)), label: text, labels }));
    element.style.minHeight = `${element.offsetHeight}px`; // or the cards beneath would move up
    draw(text);
    find("button, input", element).focus({ preventScroll: true });
    element.dispatchEvent(new Event("corrected", { bubbles: true }));
  });
  function onsubmit(event) {
    event.preventDefault();
    correct(event.target.elements.label.value);
  }
  function draw(corrected) {
    if (corrected) {
      return fill(
        element,
        h("span.tag.best", {}, `Labelled ${corrected}`),
        button("Take back", () => correct(null)),
      );
    }
    const input = {
      name: "label",
      list: "labels",
      required: true,
      placeholder: "Another label",
      "aria-label": "Another label",
    };
    fill(
      element,
      suggested && button(`It is ${suggested}`, () => correct(suggested), { name: "accept" }),
      suggested && label && button(`It is ${label}`, () => correct(label), { name: "confirm" }),
      h("form", { onsubmit }, h("input", { ...input, autocomplete: "off" })),
    );
  }
  draw(hit.metadata[CORRECTED + labels]);
  return element;
}

/** A `finding` is {path, reason} and any of {label, suggested, match, match_label}. */
function cardsOf(findings, images, labels) {
  const hits = new Map(images.map((hit) => [hit.path, hit]));
  function card({ path, reason, label, suggested, match, match_label }) {
    const names = shortNames([path, match ?? path], 2);
    const part = (file, own, likely, text) => {
      const caption = h(
        "div.caption",
        {},
        h("strong", {}, names.get(file)),
        h("small", {}, [own && `labelled ${own}`, text].filter(Boolean).join(" · ")),
        labels && isOwner() && corrector(hits.get(file), labels, { label: own, suggested: likely }),
      );
      return tile(hits.get(file), { caption });
    };
    const parts = [
      part(path, label, suggested ?? match_label, reason),
      hits.has(match) && part(match, match_label, label),
    ];
    return h("article.copies", {}, grid(parts));
  }
  return findings.filter(({ path }) => hits.has(path)).map(card);
}

/** Labels whose pictures are missing have no tile to show. */
const orphanCard = ({ path, reason }) =>
  h("article.copies", {}, h("div.caption", {}, h("strong", {}, path), h("small", {}, reason)));

/** For each tab: its title, its total, and the cards at an offset. */
function checkList({ kind, title, total }, { run, labels }) {
  async function cards(offset, limit) {
    const { checks, images } = await ask("audit", { run, kind, offset, limit, images: true });
    if (kind === "orphans") return checks[0].findings.map(orphanCard);
    const explained = (each) =>
      each.suggested ? { ...each, reason: `${percent(each.score)} likely wrong` } : each;
    return cardsOf(checks[0].findings.map(explained), images, ABOUT_LABELS.includes(kind) && labels);
  }
  return { kind, title, total, cards };
}

/** Corrections outlast the labels that they are of, which another folder may make ambiguous. */
async function correctedList(chosen, where) {
  const held = info.fields
    .filter((name) => name.startsWith(CORRECTED))
    .map((name) => name.slice(CORRECTED.length));
  const labels = held.includes(chosen) ? chosen : (held[0] ?? chosen);
  if (!labels) return null;
  const field = CORRECTED + labels;
  const asked = { where: [...where, `${field}!=`] };
  async function cards(offset, limit) {
    const { images } = await ask("images", { ...asked, offset, limit: Math.min(limit, 1000) });
    return cardsOf(
      images.map(({ path, metadata }) => ({ path, reason: !isOwner() && `now ${metadata[field]}` })),
      images,
      labels,
    );
  }
  const save = button("Save the corrections", () => download("images", { ...asked, format: "csv" }), {
    picture: "download",
  });
  const total = held.length ? (await ask("images", { ...asked, limit: 0 })).total : 0;
  return { kind: "corrected", title: "Corrected", total, cards, save };
}

async function unlabelledList(labels, interim) {
  if (info.learned?.labels !== labels || !info.learned.unlabelled) return null;
  const { run, total } = await finished("labels", { limit: 1 }, "Suggesting labels", interim);
  async function cards(offset, limit) {
    const { suggestions, images } = await ask("labels", { run, offset, limit, images: true });
    const finding = ({ path, likeliest, confidence }) => ({
      path,
      suggested: likeliest,
      reason: `resembles ${likeliest}, ${percent(confidence)} · no diagnosis`,
    });
    return cardsOf(suggestions.map(finding), images, labels);
  }
  return { kind: "unlabelled", title: "Without a label", total, cards };
}

async function knownLabels(labels) {
  if (!isOwner() || !info.fields.includes(labels)) return null;
  const counts = await ask("values", { field: labels, limit: 1000 });
  const names = new Set(counts.map(({ value }) => (labels === "folder" ? baseName(value) : value)));
  return h(
    "datalist",
    { id: "labels" },
    [...names].map((value) => h("option", { value })),
  );
}

function lesson({ labels, classes, labelled, before, after, gain, default: isDefault }) {
  const learnt = `Learnt ${number(classes)} classes of ${labels} from ${counted(labelled, "picture")}, and follows your corrections.`;
  const measured =
    gain == null
      ? ""
      : ` On unseen cases, precision at 10 goes from ${percent(before)} to ${percent(after)}.`;
  const use = isDefault
    ? "Searches now use it."
    : "That is no clear gain, so searches use it only if you choose it under Look for.";
  return note(`${learnt}${measured} ${use}`);
}

function learning(labels) {
  const change = (path, values, text) => async () => {
    const reply = tell(path, values);
    watch(); // for the progress
    await reply;
    toast(text);
    refresh();
  };
  return [
    labels && button("Learn from the labels", change("learn", { labels }, "Learnt."), { primary: true }),
    info.learned &&
      button("Forget", change("forget", {}, "What was learnt is forgotten; your corrections stay.")),
  ];
}

export async function auditView(state, interim, place) {
  const found = await finished(
    "audit",
    { labels: state.labels, where: state.where, limit: 1 },
    "Auditing",
    interim,
  );
  const { labels } = found;
  const corrected = await correctedList(labels, state.where);
  const others = [labels && (await unlabelledList(labels, interim)), corrected];
  // Suggested labels say more than the bare list of the pictures that have none.
  const checks = found.checks.filter(({ kind }) => !others.some((each) => each?.kind === kind));
  const lists = [...checks.map((check) => checkList(check, found)), ...others].filter((each) => each?.total);
  const shown = lists.find(({ kind }) => kind === state.kind) ?? lists[0];
  const loaded = Math.max(PAGE, place.shown ?? 0);
  const list = shown && h("div.groups", {}, await shown.cards(0, loaded));
  const tab = ({ kind, title, total }) => ({
    name: kind,
    label: `${title} ${number(total)}`,
    changes: { kind },
    current: kind === shown.kind,
  });
  // The tab of the corrections has its place from the start, so that the first one shifts nothing.
  const tabBar = ({ total }) => {
    const element = tabs([...lists.filter((each) => each !== corrected), { ...corrected, total }].map(tab));
    element.lastChild.classList.toggle("unused", !total);
    return element;
  };
  async function oncorrected({ currentTarget }) {
    await refreshInfo();
    find(".tabs", currentTarget).replaceWith(tabBar(await correctedList(labels, state.where)));
  }
  const passed = found.checks.filter(({ total }) => !total).map(({ title }) => title.toLowerCase());
  return h(
    "section",
    { oncorrected: trying(oncorrected) },
    heading(
      "Audit",
      `${counted(found.audited, "image")} · the worst first`,
      isOwner() && learning(labels),
      shown?.save ?? csvButton(found.run),
    ),
    info.learned && lesson(info.learned),
    found.notes.map(note),
    !(labels || found.notes.length || info.fields.includes("objects")) &&
      note("To check labels and learn from them, choose them under Labels."),
    shown
      ? [
          corrected ? tabBar(corrected) : tabs(lists.map(tab)),
          list,
          feeder(list, following(loaded, shown.total, PAGE, shown.cards)),
          await knownLabels(labels),
        ]
      : notice("check", "Nothing found", `Checked for: ${passed.join(", ")}.`),
  );
}
