// Pictures from outside: chosen, dropped or pasted.

import { ask, info, sending } from "./api.js";
import { find } from "./dom.js";
import { button, toast } from "./notices.js";
import { go, link, read, refresh, searchWith } from "./state.js";

const MAX_AT_ONCE = 20;
const input = find("#file");
const overlay = find("#drop");

export const choosePictures = () => input.click();

let latest;

export async function searchFor(files) {
  if (files.length > MAX_AT_ONCE) return toast(`Search with at most ${MAX_AT_ONCE} pictures at once.`);
  const page = link({});
  const ids = (latest = []);
  const isOvertaken = () => ids !== latest || page !== link({});
  for (const file of files) {
    try {
      if (file.size > info.max_upload_bytes)
        throw new Error(`larger than the limit of ${info.max_upload_bytes / 1e6} MB.`);
      toast(`Reading ${file.name}…`);
      ids.push((await ask("uploads", {}, sending(await bytesOf(file)))).id);
    } catch (error) {
      return ids === latest && toast(`${file.name}: ${error.message}`);
    }
    if (isOvertaken()) return ids === latest && toast();
  }
  toast();
  if (!ids.length) return;
  // A picture that is added again, as the server no longer holds it, keeps its marks.
  const { image, view } = read();
  const target = view === "identify" ? view : "";
  if (view === target && ids.every((id) => image.includes(id))) refresh();
  else go({ ...searchWith([...new Set(ids)]), view: target });
}

const bytesOf = (file) =>
  file.arrayBuffer().catch(() => {
    throw new Error("cannot be read. If it is a folder, choose the pictures in it.");
  });

function refuseFolder(name) {
  const lookUp = button("Look up a folder", () => {
    toast();
    go({ view: "lookup" });
  });
  toast(`${name} is a folder; drop pictures to search with them.`, info.copies && lookUp);
}

input.onchange = () => {
  searchFor([...input.files]);
  input.value = "";
};

addEventListener("paste", (event) => {
  if (!event.clipboardData.files.length) return;
  event.preventDefault();
  searchFor([...event.clipboardData.files]);
});

// One of the page's own tiles is searched by its id, not by its thumbnail's pixels.
let draggedId;
addEventListener("dragstart", (event) => (draggedId = event.target.closest?.(".tile")?.dataset.key));
addEventListener("dragend", () => {
  draggedId = null;
  overlay.hidden = true;
});

addEventListener("dragover", (event) => {
  if (!draggedId && !event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  overlay.hidden = false;
});
addEventListener("dragleave", (event) => !event.relatedTarget && (overlay.hidden = true));
addEventListener("drop", (event) => {
  if (!draggedId && !event.dataTransfer.files.length) return;
  event.preventDefault();
  overlay.hidden = true;
  const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry());
  const folder = entries.find((entry) => entry?.isDirectory);
  if (draggedId) go(searchWith([draggedId]));
  else if (folder) refuseFolder(folder.name);
  else searchFor([...event.dataTransfer.files]);
});
