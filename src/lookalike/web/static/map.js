// The whole collection in a plane, where pictures that look alike lie together.

import { clusterTabs } from "./clusters.js";
import { h } from "./dom.js";
import { counted, isHash, shortNames } from "./format.js";
import { heading } from "./heading.js";
import { iconButton } from "./icons.js";
import { finished } from "./jobs.js";
import { COLOURS, Painter } from "./map-painter.js";
import { button, note } from "./notices.js";
import { select } from "./selection.js";
import { go } from "./state.js";

const [LEAST_ZOOM, MOST_ZOOM, ZOOM_STEP] = [0.5, 4096, 1.5];
const LEAST_DRAG = 6;
const STRIDE = 80;
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const LABEL =
  "The map. Arrow keys move it, plus and minus zoom, Enter opens the picture in the middle, S selects all in view.";
const WHOLE = { x: 0.5, y: 0.5, zoom: 1 };

// The canvas outlasts each drawing of the view, so that a filter or a new file interrupts no drag.
const canvas = h("canvas", { tabindex: 0, name: "map", role: "application", "aria-label": LABEL });
const painter = new Painter(canvas, JSON.parse(sessionStorage.map ?? JSON.stringify(WHOLE)));
const pointers = new Map();
let dragged = 0;

function look(changes) {
  Object.assign(painter.view, changes);
  sessionStorage.map = JSON.stringify(painter.view);
  painter.paint();
}

function pan(across, down) {
  const { x, y } = painter.view;
  const within = (value) => Math.min(1, Math.max(0, value));
  look({ x: within(x - across / painter.scale), y: within(y - down / painter.scale) });
}

/** What lies at the `spot` stays there. */
function zoomBy(factor, spot = painter.middle) {
  const before = painter.view.zoom;
  const zoom = Math.min(MOST_ZOOM, Math.max(LEAST_ZOOM, before * factor));
  look({ zoom });
  pan(...spot.map((value, axis) => (value - painter.middle[axis]) * (1 - zoom / before)));
}

function open(spot, reach) {
  const key = painter.keyAt(spot, reach);
  if (key) go({ open: key });
}

const spotOf = (event) => [event.offsetX, event.offsetY];
const apart = (one, other) => Math.hypot(one[0] - other[0], one[1] - other[1]);
const lasso = button("Lasso", () => setLasso(lasso.ariaPressed !== "true"), { "aria-pressed": "false" });

function setLasso(isOn) {
  lasso.ariaPressed = isOn;
  canvas.toggleAttribute("data-lasso", isOn);
}

canvas.onpointerdown = (event) => {
  if (event.button) return;
  canvas.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, spotOf(event));
  dragged = pointers.size > 1 ? Number.POSITIVE_INFINITY : 0;
  const isLasso = pointers.size === 1 && (event.shiftKey || lasso.ariaPressed === "true");
  painter.outline = isLasso ? [spotOf(event)] : null;
};

canvas.onpointermove = (event) => {
  const [last, spot] = [pointers.get(event.pointerId), spotOf(event)];
  if (!last) return;
  const other = [...pointers.values()].find((each) => each !== last);
  pointers.set(event.pointerId, spot);
  dragged += apart(spot, last);
  if (painter.outline) painter.outline.push(spot);
  else if (other) zoomBy(apart(spot, other) / Math.max(1, apart(last, other)), other);
  else pan(spot[0] - last[0], spot[1] - last[1]);
  painter.paint();
};

canvas.onpointerup = canvas.onpointercancel = (event) => {
  if (!pointers.delete(event.pointerId)) return;
  if (event.type === "pointerup" && painter.outline && dragged >= LEAST_DRAG) {
    select(painter.keysWithin(painter.outline));
    setLasso(false);
  }
  painter.outline = null;
  painter.paint();
};
canvas.onclick = (event) => dragged < LEAST_DRAG && open(spotOf(event), LEAST_DRAG);

canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  zoomBy(ZOOM_STEP ** (-event.deltaY / (event.deltaMode ? 3 : event.ctrlKey ? 25 : 120)), spotOf(event));
});

canvas.onkeydown = (event) => {
  const [right, bottom] = [canvas.clientWidth, canvas.clientHeight];
  const corners = [0, 1, 3, 2].map((corner) => [right * (corner % 2), bottom * (corner >> 1)]);
  const act = {
    "+": () => zoomBy(ZOOM_STEP),
    "=": () => zoomBy(ZOOM_STEP),
    "-": () => zoomBy(1 / ZOOM_STEP),
    Enter: () => open(painter.middle, right),
    s: () => select(painter.keysWithin(corners)),
  }[event.key];
  if (!(act || ARROWS[event.key]) || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  if (act) act();
  else pan(...ARROWS[event.key].map((way) => way * STRIDE));
};

new ResizeObserver(() => painter.paint()).observe(canvas);
addEventListener("selection", () => painter.noteSelection());

const tools = h(
  "div.map-tools",
  {},
  iconButton("good", "Zoom in (+)", () => zoomBy(ZOOM_STEP), { name: "zoom-in" }),
  iconButton("bad", "Zoom out (−)", () => zoomBy(1 / ZOOM_STEP), { name: "zoom-out" }),
  button("Whole map", () => look(WHOLE)),
  lasso,
);

function legendOf({ legend, kinds }, field) {
  const names = field === "folder" ? shortNames(legend) : new Map();
  const shown = (text) => names.get(text) ?? (isHash(text) ? `${text.slice(0, 6)}…` : text);
  const item = (text, colour) => h("li", { "--colour": colour }, text);
  const items = legend.map((text, kind) => item(shown(text), COLOURS[kind + 1]));
  return h("ul.legend", {}, items, kinds.includes(-1) && item("other, or none", COLOURS[0]));
}

export async function mapView({ method, where, tint, window: shownIn }, interim) {
  const found = await finished("map", { method, where, field: tint }, "Laying out the map", interim);
  painter.show(found, shownIn);
  const hint = "zoom in to see more · click one for its details";
  return h(
    "section.map",
    {},
    clusterTabs("map"),
    heading("Map", `${counted(found.keys.length, "picture")} · ${hint}`, tools),
    found.notes.map(note),
    Boolean(tint) && legendOf(found, tint),
    canvas,
  );
}
