// What a visitor sees who has not given the token yet.

import { signIn } from "./api.js";
import { h } from "./dom.js";
import { notice, toast, trying } from "./notices.js";
import { refresh } from "./state.js";

export function signInView() {
  const field = h("input", { type: "password", name: "token", "aria-label": "Token", required: true });
  const onsubmit = trying(async (event) => {
    event.preventDefault();
    await signIn(field.value.trim());
    toast();
    refresh();
  });
  queueMicrotask(() => field.focus());
  return notice(
    "info",
    "This page needs its token",
    "The server’s owner has it. If that is you, open the whole address that `lookalike` printed.",
    h("form.sign-in", { onsubmit }, field, h("button.button.primary", { name: "enter" }, "Enter")),
  );
}
