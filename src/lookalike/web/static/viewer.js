// The picture's side of the details: it scrolls through a series, a case or a file's frames, in a chosen window.

import { isSame, keyOf } from "./api.js";
import { boxes, boxesBar, drawBoxes } from "./boxes.js";
import { fill, h, keepingFocus } from "./dom.js";
import { baseName, clock, fieldLabel } from "./format.js";
import { picture, pictureAddress } from "./grid.js";
import { iconButton } from "./icons.js";
import { outline } from "./region.js";
import { go, goBeneath, read } from "./state.js";

const STRIP = innerWidth < 480 ? 5 : 7;
const SETTLING_MS = 150;
const WHEEL_STEP = 50;
const WINDOWS = ["", "lung", "bone", "brain", "soft tissue"];

let sequences = new Map(); // by name, a list of {key, label}
let leading; // the one that is scrolled through
let place = -1;
let settling;
let wheeled = 0;
let wanted; // the address of the picture to show

const slides = () => sequences.get(leading) ?? [];
const image = h("img", { onload: load, onerror: load });
const box = h("div.region", { hidden: true });
const frame = h("div.frame", {}, image, box, boxes);
const arrows = h("div.arrows");
const caption = h("p");
const strip = h("div.strip");
const slider = h("input", {
  type: "range",
  name: "slider",
  min: 0,
  oninput: () => slideTo(slider.valueAsNumber),
});
const sequence = h("div.sequence", {}, caption, strip, slider);
const windows = h("div.windows");
const stage = h("div.stage", {}, frame, arrows);
export const viewer = h("div.viewer", {}, stage, boxesBar, sequence, windows);

/** One picture loads at a time, and the last stays until then, so fast scrolling neither blinks nor queues. */
function load() {
  if (image.complete && image.getAttribute("src") !== wanted) image.src = wanted;
}

function showPicture(key) {
  wanted = pictureAddress(key, { large: true });
  image.dataset.shows = key;
  load();
}

/** The picture changes at once, and the facts beside it when the scrolling pauses. */
export function slideTo(target) {
  if (!slides()[target] || target === place) return;
  place = target;
  const { key } = slides()[place];
  box.hidden = true;
  fill(boxes);
  showPicture(key);
  drawSequence();
  clearTimeout(settling);
  settling = setTimeout(() => {
    settling = null;
    if (read().open) go({ open: key, side: read().side }, { replace: true });
  }, SETTLING_MS);
}
export const slideBy = (step) => slideTo(place + step);

export function stopSliding() {
  clearTimeout(settling);
  settling = null;
}

/** What to show in place of a slide that has gone. */
export function neighbourOf(key) {
  const gone = slides().findIndex((slide) => slide.key === key);
  if (gone < 0) return null;
  slides().splice(gone, 1);
  return (slides()[gone] ?? slides().at(-1))?.key;
}

stage.addEventListener("wheel", (event) => {
  if (!slides().length || event.ctrlKey) return;
  event.preventDefault();
  wheeled += event.deltaMode ? Math.sign(event.deltaY) * WHEEL_STEP : event.deltaY;
  if (Math.abs(wheeled) < WHEEL_STEP) return;
  slideBy(Math.sign(wheeled));
  wheeled = 0;
});

function sequencesOf(entry) {
  const frameSlide = ({ frame, time }) => ({
    key: keyOf({ ...entry, frame }),
    label: time == null ? `frame ${frame}` : clock(time),
  });
  const fileSlide = (id) => ({ key: keyOf({ id, content: entry.contents[id] }) });
  const others = Object.entries(entry.sequences).map(([name, ids]) => [name, ids.map(fileSlide)]);
  return new Map([["frames", entry.frames.map(frameSlide)], ...others].filter(([, list]) => list.length > 1));
}

function placeOf(entry) {
  const frame = leading === "frames" ? (entry.frame ?? entry.frames.find((each) => each.cover).frame) : null;
  return slides().findIndex((slide) => slide.key === keyOf({ ...entry, frame }));
}

let shown; // the entry

function lead(name) {
  leading = name;
  place = placeOf(shown);
  drawSequence();
}

function drawSequence() {
  const list = slides();
  sequence.hidden = !list.length;
  const first = Math.max(0, Math.min(place - (STRIP >> 1), list.length - STRIP));
  const step = (side, label, by) =>
    iconButton(side, label, () => slideBy(by), { name: `sequence-${side}`, disabled: !list[place + by] });
  const tab = (name) =>
    h(
      "button.text",
      {
        type: "button",
        name: `sequence:${name}`,
        "aria-pressed": String(name === leading),
        onclick: () => lead(name),
      },
      fieldLabel(name),
    );
  const slide = ({ key }, offset) =>
    h(
      "button.slide",
      {
        type: "button",
        name: `slide:${key}`,
        "aria-label": `Image ${first + offset + 1}`,
        "aria-current": first + offset === place && "true",
        onclick: () => slideTo(first + offset),
      },
      picture(key),
    );
  const where = [place >= 0 && `${place + 1} of ${list.length}`, list[place]?.label]
    .filter(Boolean)
    .join(" · ");
  Object.assign(slider, { max: list.length - 1, value: place, ariaLabel: "Place in the sequence" });
  const draw = () => {
    fill(caption, [...sequences.keys()].map(tab), h("span", {}, where));
    fill(
      strip,
      step("left", "One back ([)", -1),
      list.slice(first, first + STRIP).map(slide),
      step("right", "One on (])", 1),
    );
  };
  keepingFocus(sequence, draw, "[name=slider]");
}

function drawWindows({ metadata }) {
  windows.hidden = !["DICOM", "NIFTI"].includes(metadata.format);
  const { window: chosen } = read();
  if (windows.dataset.chosen === chosen) return; // Numbers that are being typed stay.
  windows.dataset.chosen = chosen;
  const numbers = WINDOWS.includes(chosen) ? [] : chosen.split(",");
  const option = (value) =>
    h("option", { value, selected: value === chosen }, value ? fieldLabel(value) : "As saved");
  const menu = h(
    "select",
    { name: "window", "aria-label": "Window", onchange: () => goBeneath({ window: menu.value }) },
    WINDOWS.map(option),
    numbers.length > 0 && h("option", { value: chosen, selected: true }, "By numbers"),
  );
  function onchange() {
    if (centre.value && width.valueAsNumber > 0) goBeneath({ window: `${centre.value},${width.value}` });
  }
  const input = (name, value) =>
    h("input", {
      type: "number",
      step: "any",
      name,
      value,
      placeholder: fieldLabel(name),
      "aria-label": `Window ${name}`,
      onchange,
    });
  const [centre, width] = [input("centre", numbers[0]), input("width", numbers[1])];
  keepingFocus(windows, () => fill(windows, h("span", {}, "Window"), menu, centre, width));
}

/** `steps` are the buttons that lead to the neighbouring results. */
export function drawViewer(entry, hit, steps) {
  keepingFocus(arrows, () => fill(arrows, steps), "button:enabled");
  if (settling) return;
  const key = keyOf(entry);
  // Another picture must not show in this one's frame meanwhile.
  if (!isSame(image.dataset.shows, key)) image.removeAttribute("src");
  frame.style.setProperty("--ratio", entry.metadata.width / entry.metadata.height);
  // In a variable, a relative address would start from the style sheet.
  frame.style.setProperty("--preview", `url("${new URL(pictureAddress(key), document.baseURI)}")`);
  image.alt = baseName(entry.path);
  showPicture(key);
  outline(box, hit?.region, entry.metadata);
  drawBoxes(entry);
  shown = entry;
  sequences = sequencesOf(entry);
  lead(sequences.has(leading) ? leading : [...sequences.keys()][0]);
  drawWindows(entry);
}
