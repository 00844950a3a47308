// Pictures from outside: chosen, dropped or pasted.

import { ask, info, sending } from "./api.js";
import { find } from "./dom.js";
import { toast } from "./notices.js";
import { go, link, read, refresh, searchWith } from "./state.js";

const MAX_EXAMPLES = 20; // More files are one set, of which a search takes a sample.
const SAMPLED = 24;
const MAX_TRIED = 20 * SAMPLED;
const HEAD_BYTES = 4096;
const input = find("#file");
const overlay = find("#drop");

export const choosePictures = () => input.click();

let latest;

async function upload(file) {
  try {
    if (file.size > info.max_upload_bytes)
      throw new Error(`larger than the limit of ${info.max_upload_bytes / 1e6} MB.`);
    const bytes = await file.arrayBuffer().catch(() => {
      throw new Error("cannot be read. If it is a folder, drop it on the page.");
    });
    return await ask("uploads", {}, sending(bytes));
  } catch (error) {
    throw new Error(`${file.name}: ${error.message}`);
  }
}

/** In the order of a hash of their size and first bytes, so that no name reaches the choice. */
async function drawn(files) {
  const lots = new Map();
  for (const file of files) {
    const head = await file.slice(0, HEAD_BYTES).arrayBuffer().catch(() => []);
    lots.set(file, new Uint8Array(head).reduce((hash, byte) => Math.imul(hash ^ byte, 16777619), file.size));
  }
  return files.toSorted((a, b) => lots.get(a) - lots.get(b)).slice(0, MAX_TRIED);
}

/** A folder holds other files too, so a set passes over what it cannot read. */
async function uploadsOf(files, isSet, isOvertaken) {
  const uploads = new Map();
  for (const file of isSet ? await drawn(files) : files) {
    if (isOvertaken() || uploads.size === SAMPLED) break;
    toast(`Reading ${file.name}…`);
    const kept = await upload(file).catch((error) => (isSet ? null : Promise.reject(error)));
    if (kept) uploads.set(kept.id, kept.metadata);
  }
  if (isSet && !uploads.size) throw new Error("There is no picture among those files.");
  return uploads;
}

export async function searchFor(files, isFolder = false) {
  const [page, turn] = [link({}), (latest = Symbol())];
  const isOvertaken = () => turn !== latest || page !== link({});
  const isSet = isFolder || files.length > MAX_EXAMPLES;
  let uploads;
  try {
    toast("Reading…");
    uploads = await uploadsOf(files, isSet, isOvertaken);
  } catch (error) {
    return turn === latest && toast(error.message);
  }
  if (turn === latest) toast();
  if (isOvertaken() || !uploads.size) return;
  const ids = [...uploads.keys()];
  const { image, view } = read();
  // A picture that is added again, as the server no longer holds it, keeps its marks.
  if (find("#view [role=alert], #panel .gone") && image.includes(ids[0])) return refresh();
  const areSlices = ids.length > 1 && [...uploads.values()].every(({ format }) => format === "DICOM");
  const set = (isSet || areSlices) && ids.length > 1 && { image: ids[0], along: ids.slice(1), of: files.length };
  const changes = { ...searchWith(ids), ...set, view: view === "identify" ? view : "" };
  if (link(changes) === page) toast("That is the query already.");
  else go(changes);
}

async function filesIn(entry) {
  if (entry.isFile) return new Promise((resolve) => entry.file((file) => resolve([file]), () => resolve([])));
  const [reader, files] = [entry.createReader(), []];
  const next = () => new Promise((resolve) => reader.readEntries(resolve, () => resolve([])));
  for (let some; (some = await next()).length; ) {
    for (const each of some.filter(({ name }) => !name.startsWith("."))) files.push(await filesIn(each));
  }
  return files.flat();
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
addEventListener("drop", async (event) => {
  if (!draggedId && !event.dataTransfer.files.length) return;
  event.preventDefault();
  overlay.hidden = true;
  const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry());
  if (draggedId) go(searchWith([draggedId]));
  else if (entries.some((entry) => entry?.isDirectory))
    searchFor((await Promise.all(entries.filter(Boolean).map(filesIn))).flat(), true);
  else searchFor([...event.dataTransfer.files]);
});
