// Waiting for a long job, with its progress on show.

import { ask } from "./api.js";
import { h } from "./dom.js";
import { number } from "./format.js";
import { notice } from "./notices.js";

/** `interim(element)` shows the progress, and throws once the user has moved on. */
export async function finished(path, values, title, interim) {
  const bar = h("progress", { "aria-label": title });
  const step = h("small");
  const waiting = notice("search", title, "You can go on searching meanwhile.", bar, step);
  for (;;) {
    const reply = await ask(path, { ...values, wait: 0.4 });
    if (!reply.step) return reply;
    step.textContent = reply.total
      ? `${reply.step}: ${number(reply.done)} of ${number(reply.total)}`
      : reply.step;
    if (reply.total) bar.value = reply.done / reply.total;
    else bar.removeAttribute("value");
    interim(waiting);
  }
}
