// Groups of copies, the best one first.

import { ask, info, isOwner, keyOf, tell } from "./api.js";
import { chooseFolder } from "./chooser.js";
import { fill, h } from "./dom.js";
import { clock, counted, fileSize, number, shortNames } from "./format.js";
import { feeder, following, grid, tile } from "./grid.js";
import { csvButton, heading, tabs } from "./heading.js";
import { iconButton } from "./icons.js";
import { finished } from "./jobs.js";
import { askToMove, goes, undo } from "./moving.js";
import { button, note, notice, trying } from "./notices.js";
import { go, refresh } from "./state.js";

const PAGE = 30;

/** The groups on show, for the review: each copy has its `key` and a short `name`. */
export const listing = { groups: [], total: 0 };

export const duplicateTabs = ({ view, similar }) =>
  tabs([
    {
      name: "copies",
      label: "Copies",
      changes: { view: "duplicates", similar: "" },
      current: view !== "lookup" && !similar,
    },
    {
      name: "bursts",
      label: "Bursts",
      changes: { view: "duplicates", similar: "true" },
      current: view !== "lookup" && Boolean(similar),
    },
    info.copies && {
      name: "lookup",
      label: "Look up a folder",
      changes: { view: "lookup", kind: "" },
      current: view === "lookup",
    },
  ].filter(Boolean));

export function verdict(copy, group) {
  const usual = copy === group.copies[0] ? "best" : `${copy.spare ? "spare" : "keep"} · ${copy.kind}`;
  const text = copy.choice ? `${goes(copy) ? "to move" : "keep"} · your choice` : usual;
  const isHeldBack = goes(copy) && copy.isFilteredOut;
  const remark = isHeldBack ? " · stays, by the filter" : "";
  return h(goes(copy) && !isHeldBack ? "span.tag" : "span.tag.best", {}, text + remark);
}

export function measures({ width, height, bytes, hit }) {
  const length = typeof hit.metadata.duration === "number" && clock(hit.metadata.duration);
  return [`${width} × ${height}`, length, fileSize(bytes)].filter(Boolean).join(" · ");
}

function card(group) {
  const { kind, copies } = group;
  const caption = (copy) =>
    h(
      "div.caption",
      {},
      h("strong", {}, copy.name),
      h("small", {}, measures(copy)),
      verdict(copy, group),
      h("small.reason", {}, copy.reason),
    );
  const title = counted(copies.length, { identical: "identical file", similar: "shot" }[kind] ?? "version");
  const review = button("Review", () => go({ group: copies[0].key }), { name: `review:${copies[0].key}` });
  group.card = h(
    "article.copies",
    {},
    h("div.title", {}, h("h2", {}, title), review),
    grid(copies.map((copy) => tile(copy.hit, { caption: caption(copy) }))),
  );
  return group.card;
}

export function redrawCard(group) {
  const old = group.card;
  old.replaceWith(card(group));
}

/** A group that has lost a file since it was found is no longer true; the next check finds the groups again. */
function groupsOf({ groups, images, filtered_out }) {
  const hits = new Map(images.map((hit) => [hit.id, hit]));
  const whole = groups.filter(({ copies }) => copies.every(({ id }) => hits.has(id)));
  for (const { copies, paths } of whole) {
    const names = shortNames(paths, 2);
    for (const copy of copies) {
      Object.assign(copy, {
        hit: hits.get(copy.id),
        key: keyOf(hits.get(copy.id)),
        name: names.get(copy.path),
        isFilteredOut: filtered_out.includes(copy.id),
      });
    }
  }
  return whole;
}

/** `counts` come with the list, and anew after each choice. */
export function drawCounts({ going_files, going_bytes, chosen_files }) {
  const { total, similar, counts } = listing;
  const spare = similar ? "none is spare" : counted(going_files - chosen_files, "spare file");
  const chosen = chosen_files ? `, ${number(chosen_files)} chosen by you` : "";
  const size = going_files ? ` (${fileSize(going_bytes)})` : "";
  const remark = similar ? "the sharpest first" : "only a spare file holds nothing of its own";
  fill(counts, [counted(total, "group"), spare + chosen + size, remark].join(" · "));
}

function keptFolders(folders) {
  async function save(changed) {
    await tell("keep", { folders: changed });
    refresh();
  }
  const add = () =>
    chooseFolder("A folder whose files never move", "Keep its files", (folder) => save([...folders, folder]));
  const chip = (folder) =>
    h(
      "span.chip",
      {},
      h("span", {}, `Keeping ${folder}`),
      isOwner() &&
        iconButton(
          "close",
          `Stop keeping ${folder}`,
          trying(() => save(folders.filter((each) => each !== folder))),
          { name: `unkeep:${folder}` },
        ),
    );
  return [
    isOwner() && button("Keep a folder…", add, { picture: "folder", name: "keep-folder" }),
    folders.length > 0 && h("div.row.kept", {}, folders.map(chip)),
  ];
}

function nothing({ unchecked, notes }, similar) {
  if (unchecked)
    return notice("alert", `Could not check ${counted(unchecked, "file")}`, "There are none among the rest.");
  if (notes.length && !similar) return notice("check", "No duplicates", "None were found, within the limits above.");
  return similar
    ? notice("check", "No bursts", "No two shots here show the same scene.")
    : notice("check", "No duplicates", "No image here is a copy of another, edited or not.");
}

export async function duplicatesView(state, interim, place) {
  const { where, similar } = state;
  const limit = Math.max(PAGE, place.shown ?? 0);
  const found = await finished(
    "duplicates",
    { where, similar, limit, images: true },
    "Looking for duplicates",
    interim,
  );
  const { run, total } = found;
  const groups = groupsOf(found);
  const list = h("div.groups", {}, groups.map(card));
  const more = following(limit, total, PAGE, async (offset, size) => {
    const next = groupsOf(await ask("duplicates", { run, offset, limit: size, images: true }));
    groups.push(...next);
    return next.map(card);
  });
  Object.assign(listing, { groups, total, run, similar, counts: h("span") });
  drawCounts(found);

  const [keepButton, kept] = keptFolders(found.keep);
  const move = similar ? "Move the chosen shots away…" : "Move the spare files away…";
  return h(
    "section",
    {},
    duplicateTabs(state),
    heading(
      similar ? "Bursts" : "Duplicates",
      total > 0 && listing.counts,
      isOwner() && total > 0 && button(move, () => askToMove(run), { primary: true, name: "move" }),
      keepButton,
      isOwner() && button("Undo the last move", undo, { picture: "undo" }),
      total > 0 && csvButton(run),
    ),
    kept,
    found.notes.map(note),
    total ? [list, feeder(list, more)] : nothing(found, similar),
  );
}
