// One group of copies or shots, side by side. All zoom and pan together.

import { info, isOwner } from "./api.js";
import { fill, find, h, isPlainKey, keepingFocus, named } from "./dom.js";
import { drawCounts, listing, measures, redrawCard, verdict } from "./duplicates.js";
import { picture, pictureAddress } from "./grid.js";
import { iconButton } from "./icons.js";
import { askToMove, goes, saveChoice } from "./moving.js";
import { button, toast } from "./notices.js";
import { go, leaveOverlay, read, refresh } from "./state.js";

const MAX_ZOOM = 16;
const FULL_SIZE_FROM = 2;
const PAN = 0.1;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

const dialog = find("#review");
const title = h("h2");
const steps = h("div.row");
const actions = h("div.row");
const slider = h("input", { type: "range", name: "zoom", min: 0, max: Math.log2(MAX_ZOOM), step: 0.25 });
const label = "The pictures. Plus and minus zoom them all, and the arrow keys move them.";
const panes = h("div.panes", { tabindex: 0, name: "panes", role: "group", "aria-label": label });
let group;
let view = { zoom: 1, x: 0.5, y: 0.5 }; // x and y are the share of each picture that is in its pane's middle

function look({ zoom = view.zoom, x = view.x, y = view.y }) {
  const scale = clamp(zoom, 1, MAX_ZOOM);
  const within = (share) => clamp(share, 0.5 / scale, 1 - 0.5 / scale);
  view = { zoom: scale, x: within(x), y: within(y) };
  for (const [name, value] of Object.entries(view)) panes.style.setProperty(`--${name}`, value);
  slider.value = Math.log2(scale);
  if (scale < FULL_SIZE_FROM || !info.copies) return;
  for (const image of panes.querySelectorAll("img:not(.full)")) {
    image.classList.add("full");
    image.src = pictureAddress(image.dataset.shows, { full: true });
  }
}

function lens(copy) {
  const frame = h(
    "div.frame",
    { "--ratio": copy.width / copy.height },
    picture(copy.key, copy.name, { large: true }),
  );
  const element = h("div.lens", { ondragstart: (event) => event.preventDefault() }, frame);
  let last;
  element.addEventListener("wheel", (event) => {
    event.preventDefault();
    const { left, top, width, height } = frame.getBoundingClientRect();
    const [x, y] = [(event.clientX - left) / width, (event.clientY - top) / height];
    const zoom = clamp(view.zoom * 1.25 ** -Math.sign(event.deltaY), 1, MAX_ZOOM);
    const kept = view.zoom / zoom; // What is under the pointer stays there.
    look({ zoom, x: x + (view.x - x) * kept, y: y + (view.y - y) * kept });
  });
  element.onpointerdown = (event) => {
    element.setPointerCapture(event.pointerId);
    last = event;
  };
  element.onpointermove = (event) => {
    if (!element.hasPointerCapture(event.pointerId)) return;
    const { width, height } = frame.getBoundingClientRect();
    look({
      x: view.x - (event.clientX - last.clientX) / width,
      y: view.y - (event.clientY - last.clientY) / height,
    });
    last = event;
  };
  return element;
}

/** The choice shows at once, and then as the index has taken it. */
async function decide(going) {
  const reviewed = group;
  const turn = Symbol();
  const draw = () => {
    redrawCard(reviewed);
    if (reviewed === group) drawCaptions();
  };
  reviewed.turn = turn;
  for (const copy of reviewed.copies.filter((each) => goes(each) !== going.includes(each)))
    Object.assign(copy, { spare: false, choice: going.includes(copy) ? "move" : "keep" });
  draw();
  try {
    const { copies, ...counts } = await saveChoice(listing.run, reviewed, going);
    drawCounts(counts);
    if (reviewed.turn !== turn) return;
    for (const [place, copy] of copies.entries()) Object.assign(reviewed.copies[place], copy);
    draw();
  } catch (error) {
    toast(error.message);
    refresh();
  }
}

function choice(copy) {
  const going = group.copies.filter((each) => goes(each));
  const isGoing = going.includes(copy);
  const box = h("input", {
    type: "checkbox",
    name: `goes:${copy.id}`,
    checked: isGoing,
    disabled: copy.pinned || (!isGoing && going.length === group.copies.length - 1), // One must stay.
    onchange: () => decide(isGoing ? going.filter((each) => each !== copy) : [...going, copy]),
  });
  const keepOnly = () => decide(group.copies.filter((each) => each !== copy && !each.pinned));
  return h(
    "div.row",
    {},
    button("Keep only this", keepOnly, { name: `keep:${copy.id}` }),
    h("label.check", {}, box, "Move away"),
  );
}

function drawCaptions() {
  keepingFocus(panes, () => {
    group.copies.forEach((copy, place) => {
      const pane = panes.children[place];
      pane.classList.toggle("going", isOwner() && goes(copy));
      fill(
        pane.lastChild,
        h("strong", {}, copy.name),
        h("div.row", {}, verdict(copy, group), h("small", {}, measures(copy))),
        h("small.reason", {}, copy.reason),
        isOwner() && choice(copy),
      );
    });
  });
}

const show = (other) => go({ group: other?.copies[0].key }, { replace: true });

function drawBar(place) {
  const { groups, total, run } = listing;
  const step = (side, text, by) =>
    iconButton(side, text, () => groups[place + by] && show(groups[place + by]), {
      name: `group-${side}`,
      disabled: place + by < 0 || place + by >= total,
    });
  const onwards = () => show(groups[place + 1] ?? groups[place - 1]);
  title.textContent = `Group ${place + 1} of ${total}`;
  fill(steps, step("left", "Previous group ([)", -1), step("right", "Next group (])", 1));
  fill(
    actions,
    isOwner() &&
      button("Move the marked files away…", () => askToMove(run, group.copies[0].id, onwards), {
        primary: true,
      }),
  );
}

export function drawReview() {
  const { group: key, view: page } = read();
  const place =
    page === "duplicates"
      ? listing.groups.findIndex(({ copies }) => copies.some((copy) => copy.key === key))
      : -1;
  if (place < 0) {
    if (key) toast("That group is no longer in the list.");
    if (key) go({}, { replace: true });
    return dialog.close();
  }
  const keys = (each) => each?.copies.map((copy) => copy.key).join();
  const isNew = !dialog.open || keys(group) !== keys(listing.groups[place]);
  group = listing.groups[place];
  const draw = () => {
    if (isNew)
      fill(
        panes,
        group.copies.map((copy) => h("div.pane", {}, lens(copy), h("div.caption"))),
      );
    drawBar(place);
  };
  keepingFocus(dialog, draw, "[name=panes]");
  drawCaptions();
  if (isNew) look({ zoom: 1 });
  group.card.scrollIntoView({ block: "nearest" }); // So the list beneath loads its next groups in time.
  if (dialog.open) return;
  dialog.showModal();
  panes.focus();
}

const zoom = h("label.zoom", {}, "Zoom", slider);
fill(
  dialog,
  h(
    "div.toolbar",
    {},
    title,
    steps,
    zoom,
    actions,
    iconButton("close", "Close (Esc)", () => dialog.close()),
  ),
  panes,
);
slider.oninput = () => look({ zoom: 2 ** slider.value });
dialog.onclose = () => {
  if (dialog.open) return;
  named(`review:${group.copies[0].key}`)?.focus();
  if (read().group) leaveOverlay();
};
dialog.addEventListener("keydown", (event) => {
  const [across, down] = ARROWS[event.key] ?? [];
  const pan = () => look({ x: view.x + (PAN * across) / view.zoom, y: view.y + (PAN * down) / view.zoom });
  const act = {
    "+": () => look({ zoom: view.zoom * 1.5 }),
    "=": () => look({ zoom: view.zoom * 1.5 }),
    "-": () => look({ zoom: view.zoom / 1.5 }),
    "[": () => named("group-left", dialog)?.click(),
    "]": () => named("group-right", dialog)?.click(),
  }[event.key];
  const chosen = act ?? (ARROWS[event.key] && event.target !== slider && view.zoom > 1 && pan);
  if (!chosen || !isPlainKey(event)) return;
  event.preventDefault();
  chosen();
});
