// Painting the map: a dot for every picture, and a thumbnail for as many as have room.

import { thumbnail } from "./api.js";
import { isSelected } from "./selection.js";

/** For pictures of no kind, and then for each kind. */
export const COLOURS =
  "#9498a6 #3d7fe0 #f08c1a #2aa360 #e0434f #9a63d8 #12b5c4 #e66bb8 #a3b11c #9a6239 #f2cb2e".split(" ");
const SELECTED = "#6a6aff";
const SIDE = 52; // of a thumbnail, in the page's pixels
const ROOM = SIDE + 6;
const MOST_LOADING = 4;
const MOST_KEPT = 2000;
const UNPLACED = 255;

/** As a pixel of an ImageData, read as one number. */
function pixelOf(colour) {
  const bytes = [1, 3, 5].map((start) => Number.parseInt(colour.slice(start, start + 2), 16));
  return new Uint32Array(Uint8Array.of(...bytes, 255).buffer)[0];
}

/** By level, a picture keeps this far from those that are shown already, as a share of the map's side. */
const spacingAt = (level) => 2 ** (-level / 2);

/** For each point, the first level at which it has room for a thumbnail. It keeps that in all later ones. */
class Levels {
  constructor(points) {
    this.points = points;
    this.first = new Uint8Array(points.length / 2).fill(UNPLACED);
    this.reached = -1;
  }

  reach(level) {
    while (this.reached < level) this.#place(++this.reached);
  }

  #place(level) {
    const { points, first } = this;
    const spacing = spacingAt(level);
    const across = Math.ceil(1 / spacing) + 3;
    const cells = new Map(); // A cell is too small to hold two.
    const cellOf = (point) =>
      Math.floor(points[2 * point] / spacing + 1) * across + Math.floor(points[2 * point + 1] / spacing + 1);
    const around = [0, -1, 1].flatMap((column) => [0, -1, 1].map((row) => column * across + row));
    const overlap = (one, other) =>
      other !== undefined &&
      Math.abs(points[2 * one] - points[2 * other]) < spacing &&
      Math.abs(points[2 * one + 1] - points[2 * other + 1]) < spacing;
    for (let point = 0; point < first.length; point++)
      if (first[point] < level) cells.set(cellOf(point), point);
    for (let point = 0; point < first.length; point++) {
      const cell = cellOf(point);
      if (cells.has(cell) || around.some((step) => overlap(point, cells.get(cell + step)))) continue;
      cells.set(cell, point);
      first[point] = level;
    }
  }
}

/** Small squares of the pictures that were last asked for. */
class Squares {
  #held = new Map(); // by address; null while it loads, and if that fails
  #loading = 0;

  constructor(onload) {
    this.onload = onload;
  }

  get(address) {
    const square = this.#held.get(address);
    if (square === undefined) return this.#loading < MOST_LOADING && void this.#load(address);
    this.#held.delete(address);
    this.#held.set(address, square);
    return square;
  }

  async #load(address) {
    this.#held.set(address, null);
    this.#loading++;
    try {
      const whole = await createImageBitmap(await (await fetch(address)).blob());
      const [side, size] = [Math.min(whole.width, whole.height), Math.round(SIDE * devicePixelRatio)];
      const middle = [(whole.width - side) / 2, (whole.height - side) / 2, side, side];
      const resizing = { resizeWidth: size, resizeHeight: size, resizeQuality: "high" };
      this.#held.set(address, await createImageBitmap(whole, ...middle, resizing));
      whole.close();
    } catch {
      // Its dot stays.
    }
    this.#loading--;
    if (this.#held.size > MOST_KEPT) this.#held.delete(this.#held.keys().next().value);
    this.onload();
  }
}

export class Painter {
  /** The lasso that is being drawn, if any. */
  outline = null;
  #map = { keys: [], points: [], kinds: [] };
  #levels = new Levels([]);
  #squares = new Squares(() => this.paint());
  #selected = [];
  #pictured = [];
  #window = "";
  #dots = null;
  #isDue = false;

  /** The `view` is the place in the middle, `x` and `y`, and the `zoom`, which is 1 for the whole map. */
  constructor(canvas, view) {
    Object.assign(this, { canvas, view });
  }

  get middle() {
    return [this.canvas.clientWidth / 2, this.canvas.clientHeight / 2];
  }

  /** The map's side in the page's pixels. */
  get scale() {
    return Math.max(ROOM, 2 * Math.min(...this.middle) - ROOM) * this.view.zoom;
  }

  show(map, window) {
    this.#map = map;
    this.#window = window;
    this.#levels = new Levels(map.points);
    this.noteSelection();
  }

  noteSelection() {
    this.#selected = this.#map.keys.map(isSelected);
    this.paint();
  }

  paint() {
    if (this.#isDue) return;
    this.#isDue = true;
    requestAnimationFrame(() => {
      this.#isDue = false;
      if (this.canvas.clientWidth) this.#paintNow();
    });
  }

  /** Calls `visit(point, x, y)` for each picture, with its place in the page's pixels. */
  #each(visit) {
    const { scale, middle, view } = this;
    const [left, top] = [middle[0] - view.x * scale, middle[1] - view.y * scale];
    const { points } = this.#map;
    for (let point = 0; 2 * point < points.length; point++)
      visit(point, left + points[2 * point] * scale, top + points[2 * point + 1] * scale);
  }

  /** That of the thumbnail at the spot, or else of the nearest dot within `reach`. */
  keyAt([across, down], reach) {
    const covers = ([, x, y]) => Math.max(Math.abs(x - across), Math.abs(y - down)) <= SIDE / 2;
    let [nearest, least] = [this.#pictured.find(covers)?.[0], reach];
    if (nearest !== undefined) return this.#map.keys[nearest];
    this.#each((point, x, y) => {
      const distance = Math.hypot(x - across, y - down);
      if (distance < least) [nearest, least] = [point, distance];
    });
    return this.#map.keys[nearest];
  }

  keysWithin(outline) {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    const context = new OffscreenCanvas(width, height).getContext("2d");
    for (const corner of outline) context.lineTo(...corner);
    context.fill();
    const [{ data }, keys] = [context.getImageData(0, 0, width, height), []];
    this.#each((point, x, y) => {
      const opacity = x >= 0 && x < width && data[4 * (Math.floor(y) * width + Math.floor(x)) + 3];
      if (opacity) keys.push(this.#map.keys[point]);
    });
    return keys;
  }

  #paintNow() {
    const { canvas } = this;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) =>
      Math.round(side * devicePixelRatio),
    );
    if (this.#dots?.width !== width || this.#dots.height !== height) {
      Object.assign(canvas, { width, height });
      this.#dots = new ImageData(width, height);
    }
    const context = canvas.getContext("2d");
    context.putImageData(this.#dotted(), 0, 0);
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    this.#paintThumbnails(context);
    if (!this.outline) return;
    context.beginPath();
    for (const corner of this.outline) context.lineTo(...corner);
    context.closePath();
    Object.assign(context, { strokeStyle: SELECTED, fillStyle: `${SELECTED}30`, lineWidth: 2 });
    context.fill();
    context.stroke();
  }

  /** Pixel by pixel, as so many calls of `fillRect` would take several frames. */
  #dotted() {
    const { width, height, data } = this.#dots;
    const pixels = new Uint32Array(data.buffer).fill(0);
    const [{ keys, kinds }, selected, ratio] = [this.#map, this.#selected, devicePixelRatio];
    const [colours, chosen] = [COLOURS.map(pixelOf), pixelOf(SELECTED)];
    const size = Math.round(ratio * Math.min(5, Math.max(1, (0.7 * this.scale) / Math.sqrt(keys.length))));
    this.#each((point, x, y) => {
      const left = Math.round(x * ratio - size / 2);
      const top = Math.round(y * ratio - size / 2);
      if (left < 0 || top < 0 || left + size > width || top + size > height) return;
      const colour = selected[point] ? chosen : colours[(kinds[point] ?? -1) + 1];
      for (let row = top; row < top + size; row++)
        for (let column = left; column < left + size; column++) pixels[row * width + column] = colour;
    });
    return this.#dots;
  }

  #paintThumbnails(context) {
    const level = Math.max(0, Math.floor(2 * Math.log2(this.scale / ROOM)));
    this.#levels.reach(level);
    const [{ keys, kinds }, { first }, [across, down]] = [this.#map, this.#levels, this.middle];
    this.#pictured = [];
    this.#each((point, x, y) => {
      if (first[point] > level || Math.abs(x - across) > across + SIDE || Math.abs(y - down) > down + SIDE)
        return;
      const square = this.#squares.get(thumbnail(keys[point], { window: this.#window }));
      if (!square) return;
      const rim = this.#selected[point] ? 4 : kinds.length ? 2.5 : 0;
      context.fillStyle = this.#selected[point] ? SELECTED : COLOURS[(kinds[point] ?? -1) + 1];
      context.fillRect(x - SIDE / 2, y - SIDE / 2, SIDE, SIDE);
      context.drawImage(square, x - SIDE / 2 + rim, y - SIDE / 2 + rim, SIDE - 2 * rim, SIDE - 2 * rim);
      this.#pictured.push([point, x, y]);
    });
    this.canvas.dataset.thumbnails = this.#pictured.length;
  }
}
