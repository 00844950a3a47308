// Searching by colour: the swatches, and a canvas for a rough painting.

import { ask, sending, thumbnail } from "./api.js";
import { askUser } from "./dialogs.js";
import { h } from "./dom.js";
import { go, read, searchWith } from "./state.js";

const COLOURS =
  "red darkorange gold forestgreen teal royalblue skyblue purple hotpink saddlebrown white gray black".split(
    " ",
  );
const [WIDTH, HEIGHT, STRIDE] = [480, 320, 16];
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

function swatches(name, chosen, choose) {
  const swatch = (colour) =>
    h("button.swatch", {
      type: "button",
      name: `${name}:${colour}`,
      title: colour,
      "aria-label": colour,
      "aria-pressed": String(chosen.includes(colour)),
      "--colour": CSS.supports("color", colour) ? colour : null,
      onclick: () => choose(colour),
    });
  const other = h("input.swatch", {
    type: "color",
    name: `other ${name}`,
    title: "Another colour",
    "aria-label": "Another colour",
    onchange: () => choose(other.value),
  });
  return h("div.swatches", {}, [...new Set([...COLOURS, ...chosen])].map(swatch), other);
}

export function colourChoice({ colour }) {
  const toggled = (one) => (colour.includes(one) ? colour.filter((each) => each !== one) : [...colour, one]);
  return swatches("colour", colour, (one) => go({ colour: toggled(one) }));
}

// The painting stays between searches, so that it can be improved.
const canvas = h("canvas", { width: WIDTH, height: HEIGHT });
const context = canvas.getContext("2d");

function wipe() {
  context.fillStyle = "white";
  context.fillRect(0, 0, WIDTH, HEIGHT);
}
wipe();

let painted; // the upload that the canvas was last the same as

/** After Reload or Back, the query is a sketch that the canvas does not hold. */
async function restore() {
  const state = read();
  if (!state.painted || state.image[0] === painted) return;
  const image = h("img", { src: thumbnail(state.image[0], { large: true }) });
  await image.decode();
  context.drawImage(image, 0, 0, WIDTH, HEIGHT);
  painted = state.image[0];
}

function easel(brush) {
  const label = "The painting. Arrow keys move the brush, and with Shift they paint.";
  const element = h(
    "div.easel",
    { tabindex: 0, name: "easel", role: "application", "aria-label": label },
    canvas,
  );
  let point = [WIDTH / 2, HEIGHT / 2];

  function moveTo(next, paints) {
    if (paints) {
      Object.assign(context, { strokeStyle: brush.colour, lineWidth: brush.size.value, lineCap: "round" });
      context.beginPath();
      context.moveTo(...point);
      context.lineTo(next[0] + 0.01, next[1]); // A line of no length is not drawn.
      context.stroke();
    }
    point = next;
    element.style.setProperty("--x", point[0] / WIDTH);
    element.style.setProperty("--y", point[1] / HEIGHT);
  }

  function pointOf(event) {
    const { left, top, width, height } = canvas.getBoundingClientRect();
    return [((event.clientX - left) * WIDTH) / width, ((event.clientY - top) * HEIGHT) / height];
  }

  element.onpointerdown = (event) => {
    element.setPointerCapture(event.pointerId);
    point = pointOf(event);
    moveTo(point, true);
  };
  element.onpointermove = (event) =>
    element.hasPointerCapture(event.pointerId) && moveTo(pointOf(event), true);
  element.onkeydown = (event) => {
    if (!ARROWS[event.key]) return;
    event.preventDefault();
    const along = (side, axis) => Math.min(side, Math.max(0, point[axis] + STRIDE * ARROWS[event.key][axis]));
    moveTo([WIDTH, HEIGHT].map(along), event.shiftKey);
  };
  return element;
}

async function searchWithPainting() {
  const painting = await new Promise((resolve) => canvas.toBlob(resolve));
  const { id } = await ask("uploads", {}, sending(painting));
  painted = id;
  go({ ...searchWith([id]), painted: "true", method: "" });
}

export async function paint() {
  await restore().catch(() => {}); // The server no longer holds it, and the page says so.
  const brush = {
    colour: "royalblue",
    size: h("input", { type: "range", name: "brush", min: 10, max: 160, value: 80 }),
  };
  const palette = h("div");
  function dip(colour) {
    const hadFocus = palette.contains(document.activeElement);
    brush.colour = colour;
    palette.replaceChildren(swatches("paint", [colour], dip));
    if (hadFocus) palette.querySelector('[aria-pressed="true"]').focus();
  }
  dip(brush.colour);
  const content = [
    h("p.hint", {}, "Paint broad areas of colour where the picture has them. White counts as a colour."),
    easel(brush),
    palette,
    h("label.control", {}, h("span", {}, "Brush"), brush.size),
    h("button.text", { type: "button", name: "wipe", onclick: wipe }, "Wipe the canvas"),
  ];
  askUser("Paint a sketch", content, { label: "Search with it", run: searchWithPainting });
}
