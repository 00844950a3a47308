// Which pictures of the collection a photo shows, and where.

import { isUpload, thumbnail } from "./api.js";
import { find, h } from "./dom.js";
import { baseName, counted } from "./format.js";
import { grid, tile } from "./grid.js";
import { heading } from "./heading.js";
import { searchFor } from "./intake.js";
import { finished } from "./jobs.js";
import { button, note, notice } from "./notices.js";
import { go } from "./state.js";

const SVG = "http://www.w3.org/2000/svg";
const input = find("#photo");

input.onchange = () => {
  searchFor([...input.files]);
  input.value = "";
};

function choose(withCamera) {
  if (withCamera) input.setAttribute("capture", "environment");
  else input.removeAttribute("capture");
  input.click();
}

const choosers = () => [
  matchMedia("(pointer: coarse)").matches && button("Take a photo", () => choose(true), { primary: true }),
  button("Choose a photo", () => choose(false), { picture: "upload" }),
];

/** It asks about the query, if that came from outside. */
export const identifyButton = ({ image }) =>
  button(
    image.length && isUpload(image[0]) ? "Identify what it shows" : "Identify a photo",
    () => go({ view: "identify" }),
    { name: "identify" },
  );

function shape(name, attributes, ...children) {
  const element = document.createElementNS(SVG, name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children);
  return element;
}

function outlined(image, { matches, width, height }) {
  const marks = matches.flatMap(({ outline }, place) => {
    const middle = (axis) => outline.reduce((sum, corner) => sum + corner[axis], 0) / outline.length;
    const label = { x: middle(0), y: middle(1), "font-size": Math.max(width, height) / 20 };
    return [shape("polygon", { points: outline.join(" ") }), shape("text", label, place + 1)];
  });
  return h(
    "figure.outlined",
    {},
    h("img", { src: thumbnail(image, { large: true }), alt: "The photo" }),
    shape("svg", { viewBox: `0 0 ${width} ${height}`, "aria-hidden": true }, ...marks),
  );
}

function matchTile(match, place) {
  const evidence = `${counted(match.inliers, "feature")} · correlation ${match.correlation.toFixed(2)}`;
  const caption = h("div.caption", {}, h("strong", {}, baseName(match.path)), h("small", {}, evidence));
  return tile(match, { badge: String(place + 1), caption });
}

export async function identifyView({ image: [image] }, interim) {
  if (!image || !isUpload(image)) {
    const text = "See which pictures of the collection a photo shows, such as paintings, covers or posters.";
    return h("section", {}, notice("image", "Identify a photo", text, h("div.row", {}, choosers())));
  }
  const found = await finished("identify", { image }, "Identifying the photo", interim);
  const { matches, notes } = found;
  const none = () =>
    notice(
      "search",
      "No match",
      "This photo shows no picture of the collection.",
      button("Find similar images", () => go({ view: "" })),
    );
  return h(
    "section",
    {},
    heading("In this photo", counted(matches.length, "picture"), choosers()),
    notes.map(note),
    h("div.identified", {}, outlined(image, found), matches.length ? grid(matches.map(matchTile)) : none()),
  );
}
