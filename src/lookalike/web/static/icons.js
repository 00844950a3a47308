// Line icons on a 24 × 24 grid, and buttons made of them.

import { h } from "./dom.js";

const RING = "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0";
const PATHS = {
  alert: `${RING}M12 7.5v5.5M12 16.4v.1`,
  bad: "M6 12h12",
  check: "M5 12.5l4.5 4.5L19 7.5",
  close: "M6 6l12 12M18 6L6 18",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  download: "M12 4v11M7.5 11l4.5 4.5L16.5 11M5 20h14",
  filter: "M4 6h16M7 12h10M10 18h4",
  folder: "M3 6h6l2 2.5h10V19H3z",
  good: "M6 12h12M12 6v12",
  image: "M4 5h16v14H4zM4 16l5-5 4 4 2.5-2.5L20 17M15.5 9v.1",
  info: `${RING}M12 11v5.5M12 7.6v.1`,
  keys: "M3 6h18v12H3zM7 10v.1M10.3 10v.1M13.7 10v.1M17 10v.1M8 14.3h8",
  left: "M14.5 5.5L8 12l6.5 6.5",
  paint: "M20 4l-9.5 9.5M10.5 13.5C7 12 7 18 4 19c5 2 9-1 6.5-5.5",
  right: "M9.5 5.5L16 12l-6.5 6.5",
  search: "M4 10.5a6.5 6.5 0 1 0 13 0a6.5 6.5 0 1 0-13 0M15.5 15.5L20 20",
  theme: "M20 14.2A8.3 8.3 0 1 1 9.8 4a6.7 6.7 0 0 0 10.2 10.2z",
  tree: "M3 12h5M21 6H8v10h6M21 13h-7v6h7",
  undo: "M8 5L4 9l4 4M4 9h10a5 5 0 0 1 0 10h-3",
  upload: "M12 16V5M7.5 9L12 4.5 16.5 9M5 20h14",
};

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  path.setAttribute("d", PATHS[name]);
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  svg.append(path);
  return svg;
}

export const iconButton = (name, label, onclick, more = {}) =>
  h(
    `button.icon.${name}`,
    { type: "button", name, title: label, "aria-label": label, onclick, ...more },
    icon(name),
  );
