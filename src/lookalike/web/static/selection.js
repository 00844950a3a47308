// The pictures that the user has selected, in any view, and the bar that acts on them.

import { ask, fileOf, info, isOwner, tell } from "./api.js";
import { chooseFolder } from "./chooser.js";
import { fill, find, h, keepingFocus } from "./dom.js";
import { counted, number } from "./format.js";
import { button, toast } from "./notices.js";
import { copyPaths, download } from "./saving.js";
import { read } from "./state.js";

const IDS_A_REQUEST = 200;
const MAX_JPEGS = 200;
const MAX_FOLLOWED = 1000;
const MAX_KEPT = 20_000; // through a reload; more would not fit the browser's storage
const selected = new Set(JSON.parse(sessionStorage.selected ?? "[]"));
const bar = find("#selection");
const tiles = () => [...document.querySelectorAll("#view .tile[data-key]")];

export const isSelected = (key) => selected.has(key);

export function toggleSelected(key) {
  if (!selected.delete(key)) selected.add(key);
  drawSelection();
}

export function select(keys) {
  for (const key of keys) selected.add(key);
  drawSelection();
}

function selectShown() {
  const wanted = tiles().filter((tile) => tile.dataset.mark !== "bad");
  select(wanted.map((tile) => tile.dataset.key));
}

function clear() {
  selected.clear();
  drawSelection();
  find('#view .picture[tabindex="0"]')?.focus({ preventScroll: true });
}

/** Their paths now. Those that have been deleted since they were selected leave the selection. */
async function presentPaths() {
  const files = [...new Set([...selected].map(fileOf))];
  const hits = [];
  for (let start = 0; start < files.length; start += IDS_A_REQUEST) {
    const id = files.slice(start, start + IDS_A_REQUEST);
    hits.push(...(await ask("images", { id, limit: IDS_A_REQUEST })).images);
  }
  const contents = new Set(hits.map((hit) => hit.content));
  const gone = new Set(files.filter((file) => !contents.has(file.split("-")[1])));
  for (const key of selected) if (gone.has(fileOf(key))) selected.delete(key);
  if (gone.size) drawSelection();
  return hits.map((hit) => hit.path);
}
addEventListener("refresh", () => selected.size <= MAX_FOLLOWED && presentPaths().catch(() => {}));

async function saveJpegs() {
  if (selected.size > MAX_JPEGS) throw new Error(`Save at most ${MAX_JPEGS} pictures as JPEGs at once.`);
  if (!(await presentPaths()).length) throw new Error("The selected files are gone.");
  await download("pictures", { image: [...selected], window: read().window });
}

/** Copies `files`, which are {images} or {paths}, and gives a sentence on what was written. */
export async function copyTo(to, files) {
  const { copied, companions, written } = await tell("copy", { ...files, to });
  const counts = {
    "RAW files, clips and sidecars": companions,
    "There already": copied + companions - written,
    "Offline or gone, and left out": Object.values(files).flat().length - copied,
  };
  const rest = Object.entries(counts).map(([what, count]) => (count ? ` ${what}: ${count}.` : ""));
  return `Copied ${counted(written, "file")} to ${to}.${rest.join("")}`;
}

function copyFiles() {
  const images = [...new Set([...selected].map(fileOf))];
  chooseFolder("Copy the files to a folder", "Copy here", async (to) => toast(await copyTo(to, { images })));
}

export function drawSelection() {
  sessionStorage.selected = JSON.stringify(selected.size > MAX_KEPT ? [] : [...selected]);
  dispatchEvent(new Event("selection"));
  for (const tile of tiles()) tile.toggleAttribute("data-selected", selected.has(tile.dataset.key));
  bar.hidden = !selected.size;
  keepingFocus(bar, () =>
    fill(
      bar,
      h("strong", { role: "status" }, `${number(selected.size)} selected`),
      isOwner() && button("Copy files to…", copyFiles, { primary: true }),
      info.copies && button("Save as JPEGs", saveJpegs),
      button("Copy paths", async () => copyPaths(await presentPaths())),
      read().view !== "map" && button("Select all shown", selectShown),
      button("Select none", clear),
    ),
  );
}
