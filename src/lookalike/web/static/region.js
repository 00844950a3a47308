// The query picture, on which a rectangle can be dragged, or steered by the arrow keys.

import { ask, frameOf, pathOf } from "./api.js";
import { h } from "./dom.js";
import { picture, pictureAddress } from "./grid.js";
import { go } from "./state.js";

const LEAST_DRAG = 6; // in screen pixels; anything smaller is a click
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

/** Lays `box` over a picture; `region` and the size are in its full-size pixels. */
export function outline(box, region, { width, height }) {
  box.hidden = !region;
  region?.forEach((value, place) => {
    box.style[["left", "top", "width", "height"][place]] = `${(100 * value) / (place % 2 ? height : width)}%`;
  });
  return box;
}

export function regionPicker(id) {
  const box = h("div.region", { hidden: true });
  const label =
    "The query. Arrow keys choose a region, Shift resizes it, Enter searches it, Escape clears it.";
  const element = h(
    "div.query",
    { tabindex: 0, name: "query", role: "group", "aria-label": label },
    picture(id, "The query", { large: true }),
    box,
  );
  let size, settled, region, start;

  function draw(next) {
    region = next;
    if (size) outline(box, region, size);
  }

  ask(pathOf(id), { frame: frameOf(id) }).then(
    ({ metadata }) => {
      size = metadata;
      element.style.setProperty("--ratio", size.width / size.height);
      draw(region);
    },
    () => element.append(h("p.gone", {}, "Its file is gone")),
  );

  function pointOf(event) {
    const frame = element.getBoundingClientRect();
    return [
      Math.round(clamp((event.clientX - frame.left) / frame.width, 0, 1) * size.width),
      Math.round(clamp((event.clientY - frame.top) / frame.height, 0, 1) * size.height),
    ];
  }

  element.ondragstart = (event) => event.preventDefault();
  element.onpointerdown = (event) => {
    if (!size || event.button) return;
    start = pointOf(event);
    element.setPointerCapture(event.pointerId);
    draw(null);
  };
  element.onpointermove = (event) => {
    if (!start) return;
    const [x, y] = pointOf(event);
    draw([Math.min(x, start[0]), Math.min(y, start[1]), Math.abs(x - start[0]), Math.abs(y - start[1])]);
  };
  element.onpointercancel = () => {
    start = null;
    draw(settled);
  };
  element.onpointerup = () => {
    if (!start) return;
    start = null;
    if (region && Math.min(region[2], region[3]) * (element.clientWidth / size.width) < LEAST_DRAG)
      draw(null);
    go({ region: region?.join(",") });
  };

  element.onkeydown = (event) => {
    if (event.key === "Escape") draw(null);
    if (["Enter", "Escape"].includes(event.key)) go({ region: region?.join(",") });
    if (!size || !ARROWS[event.key]) return;
    event.preventDefault();
    const sides = [size.width, size.height];
    const next = [
      ...(region ?? [...sides.map((side) => side >> 2), ...sides.map((side) => (side + 1) >> 1)]),
    ];
    sides.forEach((side, axis) => {
      const stride = Math.ceil(side / 25);
      const step = ARROWS[event.key][axis] * stride;
      if (event.shiftKey) next[axis + 2] = clamp(next[axis + 2] + step, stride, side - next[axis]);
      else next[axis] = clamp(next[axis] + step, 0, side - next[axis + 2]);
    });
    draw(next);
  };

  function show(text) {
    settled = text ? text.split(",").map(Number) : null;
    draw(settled);
  }

  return { address: pictureAddress(id), element, show };
}
