// Typed words may be a file's or a folder's name. Names never reach a ranking, so they are offered as filters.

import { ask } from "./api.js";
import { h } from "./dom.js";
import { baseName, counted, shortNames } from "./format.js";
import { button } from "./notices.js";
import { go } from "./state.js";

const FOLDERS = 3;

/** A row of buttons, or nothing if no name holds the words. */
export async function nameOffers({ text, where }) {
  const byName = `name~${text}`;
  const [files, folders] = await Promise.all([
    ask("images", { where: [...where, byName], limit: 0 }).catch(() => ({ total: 0 })),
    ask("values", { where, field: "folder", containing: text, as_filters: true, limit: 200 }).catch(() => []),
  ]);
  const named = folders.filter(({ value }) => baseName(value).toLowerCase().includes(text.toLowerCase()));
  const paths = named.map(({ value }) => value);
  const short = shortNames(paths, 1);
  const offer = (label, count, condition, picture) =>
    button(`${label} (${counted(count, "image")})`, () => go({ text: "", where: [...where, condition] }), {
      picture,
      name: "by-name",
    });
  const offers = [
    ...(files.total ? [offer(`Names with “${text}”`, files.total, byName, "image")] : []),
    ...named
      .slice(0, FOLDERS)
      .map(({ value, images }) => offer(`Folder ${short.get(value)}`, images, `folder=${value}`, "folder")),
  ];
  return offers.length > 0 && h("div.row.offers", { role: "group", "aria-label": "Filter by name" }, offers);
}
