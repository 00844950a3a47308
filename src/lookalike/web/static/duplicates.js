// Groups of copies, the best one first.

import { ask } from "./api.js";
import { h } from "./dom.js";
import { baseName, counted, fileSize, folderOf } from "./format.js";
import { feeder, grid, tile } from "./grid.js";
import { csvLink, heading } from "./heading.js";
import { finished } from "./jobs.js";
import { note, notice } from "./notices.js";

const PAGE = 30;

function copyTile({ id, path, kind, width, height, bytes, spare, reason }, place) {
  const verdict = !place ? "best copy" : spare ? "spare" : "keep";
  const caption = h(
    "div.caption",
    { title: path },
    h("strong", {}, `${baseName(folderOf(path))}/${baseName(path)}`),
    h("small", {}, `${width} × ${height} · ${fileSize(bytes)}`),
    h(spare ? "span.tag" : "span.tag.best", {}, place ? `${verdict} · ${kind}` : verdict),
    h("small.reason", {}, reason),
  );
  return tile({ id, path, metadata: { width, height } }, { caption });
}

function card({ kind, copies }) {
  const title = counted(copies.length, kind === "identical" ? "identical file" : "version");
  return h("article.copies", {}, h("h2", {}, title), grid(copies.map(copyTile)));
}

export async function duplicatesView({ where }, interim) {
  const found = await finished("duplicates", { where, limit: PAGE }, "Looking for duplicates", interim);
  if (!found.total && found.unchecked) {
    const title = `Could not check ${counted(found.unchecked, "file")}`;
    return notice("alert", title, "There are no duplicates among the rest.", found.notes.map(note));
  }
  if (!found.total)
    return notice(
      "check",
      "No duplicates",
      "No image here is a copy of another, edited or not.",
      found.notes.map(note),
    );
  const list = h("div.groups", {}, found.groups.map(card));
  async function more() {
    if (list.children.length >= found.total) return null;
    const { groups } = await ask("duplicates", { where, offset: list.children.length, limit: PAGE });
    return groups.length ? groups.map(card) : null;
  }
  const spare = `${counted(found.spare_files, "spare file")} (${fileSize(found.spare_bytes)})`;
  const subtitle = `${counted(found.total, "group")} · ${spare} · only a spare file holds nothing of its own`;
  return h(
    "section",
    {},
    heading("Duplicates", subtitle, csvLink("duplicates", { where })),
    found.notes.map(note),
    list,
    feeder(list, more),
  );
}
