// Waiting for a long job, with its progress on show.

import { ask } from "./api.js";
import { h } from "./dom.js";
import { number } from "./format.js";
import { notice } from "./notices.js";

// The server drops a job of this page's that has not begun, once the page asks for another.
const client = crypto.getRandomValues(new Uint32Array(4)).join("-"); // `randomUUID` needs TLS or loopback.

export const progressText = ({ step, done, total }) =>
  total ? `${step}: ${number(done)} of ${number(total)}` : done ? `${step}: ${number(done)}` : step;

export const progressBar = ({ step, done, total }) =>
  h("progress", { "aria-label": step, value: total ? done / total : null });

export const waiting = (title, status) =>
  notice(
    "search",
    title,
    "You can go on searching meanwhile.",
    progressBar(status),
    h("small", {}, progressText(status)),
  );

/** `interim(element)` shows the progress, and throws once the user has moved on. */
export async function finished(path, values, title, interim, send = ask) {
  for (let run; ; ) {
    const reply = await send(path, { ...values, client, run, wait: 0.4 });
    if (!reply.step) return reply;
    run = reply.run;
    interim(waiting(title, reply));
  }
}
