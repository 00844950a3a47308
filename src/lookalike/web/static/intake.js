// Pictures from outside: chosen, dropped or pasted.

import { ask, info } from "./api.js";
import { find } from "./dom.js";
import { toast } from "./notices.js";
import { go, searchWith } from "./state.js";

const MAX_AT_ONCE = 20;
const input = find("#file");
const overlay = find("#drop");

export const choosePictures = () => input.click();

async function searchFor(files) {
  if (files.length > MAX_AT_ONCE) return toast(`Search with at most ${MAX_AT_ONCE} pictures at once.`);
  const ids = [];
  for (const file of files) {
    try {
      if (file.size > info.max_upload_bytes)
        throw new Error(`larger than the limit of ${info.max_upload_bytes / 1e6} MB.`);
      toast(`Reading ${file.name}…`);
      ids.push((await ask("uploads", {}, { method: "POST", body: file })).id);
    } catch (error) {
      return toast(`${file.name}: ${error.message}`);
    }
  }
  toast();
  if (!ids.length) return;
  go(searchWith([...new Set(ids)]));
  dispatchEvent(new Event("uploaded"));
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
addEventListener("dragstart", (event) => (draggedId = event.target.closest?.(".tile")?.dataset.id));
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
  if (draggedId) go(searchWith([draggedId]));
  else searchFor([...event.dataTransfer.files]);
});
