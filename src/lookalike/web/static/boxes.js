// A data set's boxes over the picture in the details. Each is a link that searches with its region.

import { keyOf } from "./api.js";
import { fill, h, keepingFocus } from "./dom.js";
import { counted } from "./format.js";
import { outline } from "./region.js";
import { link, searchWith } from "./state.js";

const MOST_NAMES = 40; // more would hide the picture, so they show only when pointed at

export const boxes = h("div.boxes");
const toggle = h("button.text", { type: "button", name: "boxes", onclick: () => show(boxes.hidden) });
const hint = h("span");
export const boxesBar = h("p.boxes-bar", { hidden: true }, hint, toggle);

function show(isShown) {
  boxes.hidden = !isShown;
  toggle.textContent = isShown ? "Hide the boxes (B)" : "Show the boxes (B)";
}
show(true);

/** One class has one colour in all pictures. */
const hueOf = (name) => [...name].reduce((hue, letter) => (hue * 31 + letter.codePointAt(0) * 47) % 360, 0);

/** In whole pixels, inside the picture and not empty. */
function regionOf(box, size) {
  const span = (start, length, side) => {
    const from = Math.min(side - 1, Math.max(0, Math.round(start * side)));
    return [from, Math.max(1, Math.min(side, Math.round((start + length) * side)) - from)];
  };
  const [x, width] = span(box.x, box.width, size.width);
  const [y, height] = span(box.y, box.height, size.height);
  return [x, y, width, height];
}

export function drawBoxes(entry) {
  // The small ones come last, so that they lie on top.
  const list = (entry.boxes ?? []).toSorted((a, b) => b.width * b.height - a.width * a.height);
  function draw(box, place) {
    const region = regionOf(box, entry.metadata);
    const name = box.crowd ? `${box.name} (crowd)` : box.name;
    const attributes = {
      href: link({ ...searchWith([keyOf(entry)]), region: region.join(",") }),
      name: `box:${place}`,
      "aria-label": `Search with this ${name}`,
      "data-right": box.x > 0.8,
      "--hue": hueOf(box.name),
    };
    return outline(h("a", attributes, h("span", {}, name)), region, entry.metadata);
  }
  keepingFocus(boxes, () => fill(boxes, list.map(draw)));
  boxes.toggleAttribute("data-many", list.length > MOST_NAMES);
  boxesBar.hidden = !entry.boxes;
  toggle.hidden = !list.length;
  hint.textContent = list.length
    ? `${counted(list.length, "object")} · choose one to search with it`
    : "Its label has no object";
}
