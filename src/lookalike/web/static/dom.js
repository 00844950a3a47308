// Building elements. Strings only ever become text nodes or attribute values, never markup.

/** h("a.chip", {href, onclick}, "text", child). Null and false are left out; "--name" sets a CSS variable. */
export function h(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (value == null || value === false) continue;
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key.startsWith("--")) element.style.setProperty(key, value);
    else element.setAttribute(key, value === true ? "" : value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

export const find = (selector, within = document) => within.querySelector(selector);

export const named = (name, within) => find(`[name="${CSS.escape(name)}"]:not(:disabled)`, within);

/** Redraws with `draw`, and gives the focus back to the control of the same `name`, or else to the `spare` one. */
export function keepingFocus(container, draw, spare) {
  const name = container.contains(document.activeElement) && document.activeElement.getAttribute("name");
  draw();
  if (name) (named(name, container) ?? (spare && find(spare, container)))?.focus({ preventScroll: true });
}

const drawn = new WeakMap();

/** Only if `facts` have changed, so that a screen reader says them once, no click is lost and no menu shuts. */
export function redraw(element, facts, content, spare) {
  const text = JSON.stringify(facts);
  if (drawn.get(element) === text) return;
  drawn.set(element, text);
  keepingFocus(element, () => fill(element, content()), spare);
}

export const isPlainKey = (event) =>
  !(
    event.ctrlKey ||
    event.metaKey ||
    event.altKey ||
    event.target.closest("input:not([type=checkbox], [type=range]), select")
  );
