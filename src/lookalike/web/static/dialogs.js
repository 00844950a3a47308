// Asking before something is done.

import { prose } from "./advice.js";
import { fill, find, h, named } from "./dom.js";

/** `actions` are {label, run}; Enter runs the first. The dialog stays, with the cause, if one fails. */
export function askUser(title, content, ...actions) {
  const opener = document.activeElement.getAttribute("name");
  const problem = h("p.problem", { role: "alert" });

  async function onsubmit(event) {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    cancel.disabled = true; // What has been sent cannot be called back.
    fill(problem);
    try {
      await actions[event.submitter.value].run();
      dialog.close();
    } catch (error) {
      fill(problem, prose(error.message));
    } finally {
      form.ariaBusy = null;
      cancel.disabled = false;
    }
  }

  function onclose() {
    dialog.remove();
    // The view may have been drawn again meanwhile.
    if (opener && document.activeElement === document.body) named(opener)?.focus();
  }

  const choice = ({ label }, place) =>
    h(place ? "button.button" : "button.button.primary", { name: label, value: place }, label);
  const cancel = h(
    "button.button",
    { type: "button", name: "Cancel", onclick: () => dialog.close() },
    actions.length ? "Cancel" : "Close",
  );
  const form = h(
    "form",
    { onsubmit },
    h("h2", {}, title),
    content,
    problem,
    h("div.row", {}, actions.map(choice), cancel),
  );
  const oncancel = (event) => form.ariaBusy && event.preventDefault();
  const dialog = h("dialog.question", { "aria-label": title, onclose, oncancel }, form);
  find("body").append(dialog);
  dialog.showModal();
}
