// The second half of a double click or tap must not hit whatever the first has put in that place.

const DOUBLE_MS = 400;
const NEAR = 24;

let last = {};

function isRepeat(event) {
  const distance = Math.hypot(event.clientX - last.x, event.clientY - last.y);
  // Not every browser counts taps.
  const isQuickTap =
    event.pointerType === "touch" && event.timeStamp - last.time < DOUBLE_MS && distance < NEAR;
  return event.detail > 1 || isQuickTap;
}

function guard(event) {
  if (!event.detail) return; // It came from a key.
  const control = event.target.closest("a, button");
  const meaning = control && [control.name, control.href, control.textContent].join();
  if (control && isRepeat(event) && meaning !== last.meaning) {
    event.preventDefault();
    event.stopImmediatePropagation();
  } else last = { meaning, x: event.clientX, y: event.clientY, time: event.timeStamp };
}

addEventListener("click", guard, { capture: true });
