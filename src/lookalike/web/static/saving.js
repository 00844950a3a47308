// What the user takes away from the page: files, and text for the clipboard.

import { request } from "./api.js";
import { h } from "./dom.js";
import { counted } from "./format.js";
import { toast } from "./notices.js";

const SAVING_MS = 60_000;

/** Fetched first, as a plain link would fail without a word. */
export async function download(path, values, options) {
  const reply = await request(path, values, options);
  const [, name] = reply.headers.get("Content-Disposition").match(/filename="(.*)"/);
  const href = URL.createObjectURL(await reply.blob());
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), SAVING_MS);
}

export async function copyPaths(paths) {
  if (!navigator.clipboard) throw new Error("A browser lets a page copy only over https.");
  await navigator.clipboard.writeText(paths.join("\n"));
  toast(`Copied ${counted(paths.length, "path")}.`);
}
