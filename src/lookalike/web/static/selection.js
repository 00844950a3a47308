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
const selected = new Set(JSON.parse(sessionStorage.selected ?? "[]"));
const bar = find("#selection");
const tiles = () => [...document.querySelectorAll("#view .tile[data-key]")];

export const isSelected = (key) => selected.has(key);

export function toggleSelected(key) {
  if (!selected.delete(key)) selected.add(key);
  drawSelection();
}

function selectShown() {
  for (const tile of tiles()) selected.add(tile.dataset.key);
  drawSelection();
}

function clear() {
  selected.clear();
  drawSelection();
  find('#view .picture[tabindex="0"]')?.focus({ preventScroll: true });
}

/** They may have been renamed since they were selected. */
async function presentPaths() {
  const files = [...new Set([...selected].map(fileOf))];
  const paths = [];
  for (let start = 0; start < files.length; start += IDS_A_REQUEST) {
    const { images } = await ask("images", {
      id: files.slice(start, start + IDS_A_REQUEST),
      limit: IDS_A_REQUEST,
    });
    paths.push(...images.map((hit) => hit.path));
  }
  return paths;
}

async function saveJpegs() {
  if (selected.size > MAX_JPEGS) throw new Error(`Save at most ${MAX_JPEGS} pictures as JPEGs at once.`);
  await download("pictures", { image: [...selected], window: read().window });
}

function copyFiles() {
  const images = [...new Set([...selected].map(fileOf))];
  chooseFolder("Copy the files to a folder", "Copy here", async (to) => {
    const { copied, companions, written } = await tell("copy", { images, to });
    const counts = {
      "RAW files, clips and sidecars": companions,
      "There already": copied + companions - written,
      "Offline or gone, and left out": images.length - copied,
    };
    const rest = Object.entries(counts).map(([what, count]) => (count ? ` ${what}: ${count}.` : ""));
    toast(`Copied ${counted(written, "file")} to ${to}.${rest.join("")}`);
  });
}

export function drawSelection() {
  sessionStorage.selected = JSON.stringify([...selected]);
  for (const tile of tiles()) tile.toggleAttribute("data-selected", selected.has(tile.dataset.key));
  bar.hidden = !selected.size;
  keepingFocus(bar, () =>
    fill(
      bar,
      h("strong", { role: "status" }, `${number(selected.size)} selected`),
      isOwner() && button("Copy files to…", copyFiles, { primary: true }),
      info.copies && button("Save as JPEGs", saveJpegs),
      button("Copy paths", async () => copyPaths(await presentPaths())),
      button("Select all shown", selectShown),
      button("Select none", clear),
    ),
  );
}
