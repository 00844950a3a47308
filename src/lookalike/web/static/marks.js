// Good and bad marks. They wait until the user asks for a new ranking, so that the list stays under the hand.

import { isSame } from "./api.js";
import { find, h, isPlainKey, redraw } from "./dom.js";
import { counted } from "./format.js";
import { button } from "./notices.js";
import { goBeneath, isDescribed, read, withoutPictures } from "./state.js";

// The marks that are not in force yet, as [key, mark], and the question that they answer.
let waiting = JSON.parse(sessionStorage.marks ?? "{}");

const questionOf = ({ image, text, colour }) => JSON.stringify([image[0], text, colour]);
const newMarks = (state) => (!state.view && waiting.question === questionOf(state) ? waiting.marks : []);
const holds = (keys, key) => keys.some((each) => isSame(each, key));
const inForce = (key, { image, unlike }) => (holds(image, key) ? "good" : holds(unlike, key) ? "bad" : "");

export const markOf = (key, state = read()) =>
  newMarks(state).find(([each]) => isSame(each, key))?.[1] ?? inForce(key, state);

/** The marks that an image can be given. None takes away the last thing that the search goes by. */
export function marksFor(key, state = read()) {
  if (state.view) return [];
  if (isSame(state.image[0], key)) return isDescribed(state) ? ["good"] : [];
  return state.image.length ? ["good", "bad"] : ["good"];
}

function keep(marks) {
  waiting = { question: questionOf(read()), marks };
  sessionStorage.marks = JSON.stringify(waiting);
  drawMarks();
}

/** Gives an image the mark "good" or "bad", or takes that mark off again. */
export function toggleMark(key, mark) {
  const state = read();
  const next = markOf(key, state) === mark ? "" : mark;
  const others = newMarks(state).filter(([each]) => !isSame(each, key));
  keep(next === inForce(key, state) ? others : [...others, [key, next]]);
}

export const discardMarks = () => keep([]);

/** Searches again, with all the marks. */
export function refine() {
  const state = read();
  const marks = newMarks(state);
  if (!marks.length) return;
  const changed = marks.map(([key]) => key);
  const marked = (keys, own) => [
    ...keys.filter((key) => !holds(changed, key)),
    ...marks.filter(([, mark]) => mark === own).map(([key]) => key),
  ];
  const image = marked(state.image, "good");
  const unlike = image.length ? marked(state.unlike, "bad") : [];
  goBeneath({ ...(image[0] !== state.image[0] && withoutPictures), image, unlike });
  discardMarks();
}

export function drawMarks() {
  const state = read();
  for (const element of document.querySelectorAll("[data-marks]")) {
    const mark = markOf(element.dataset.marks, state);
    element.dataset.mark = mark;
    for (const control of element.querySelectorAll(".good, .bad"))
      control.ariaPressed = control.name === mark;
  }
  const count = newMarks(state).length;
  const card = () =>
    h(
      "div.card",
      {},
      h("strong", { role: "status" }, counted(count, "new mark")),
      button("Refine the search", refine, { primary: true, name: "refine", title: "Key: R" }),
      button("Discard", discardMarks),
    );
  redraw(find("#marks"), count, () => count > 0 && card());
}

addEventListener("keydown", (event) => {
  if (event.key.toLowerCase() === "r" && isPlainKey(event) && !find("dialog[open]")) refine();
});
