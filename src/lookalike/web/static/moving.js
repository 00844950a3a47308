// Which copies the owner wants moved away, moving them, and bringing them back.

import { tell } from "./api.js";
import { chooseFolder } from "./chooser.js";
import { askUser } from "./dialogs.js";
import { h } from "./dom.js";
import { counted, fileSize, number } from "./format.js";
import { button, toast } from "./notices.js";
import { read, refresh } from "./state.js";

const MAX_REASONS = 100;

// Where the user has overruled what is spare: for a path, the one to keep in its place, or null if it stays.
const made = JSON.parse(sessionStorage.choices ?? '{"copies": {}, "bursts": {}}');
const choices = () => made[read().similar ? "bursts" : "copies"];
const save = () => sessionStorage.setItem("choices", JSON.stringify(made));

export const isChosen = (copy) => copy.path in choices();
export const goes = (copy, group) =>
  isChosen(copy) ? group.paths.includes(choices()[copy.path]) : copy.spare;

/** These copies of the group go, each for the sake of the best one that stays. */
export function choose(group, going) {
  const kept = group.copies.find((copy) => !going.includes(copy));
  const staying = new Set(group.copies.filter((copy) => !going.includes(copy)).map((copy) => copy.id));
  for (const copy of group.copies) {
    const isUsual = going.includes(copy) ? copy.spare && staying.has(copy.kept) : !copy.spare;
    if (isUsual) delete choices()[copy.path];
    else choices()[copy.path] = going.includes(copy) ? kept.path : null;
  }
  save();
}

function report(done, { moved, left, failed, notes }, action) {
  const text = [`${done} ${counted(moved.length, "file")}.`, ...notes].join(" ");
  const stayed = [...failed, ...left];
  toast(text, action);
  refresh();
  if (!stayed.length) return;
  const line = ({ path, reason }) => h("li", {}, h("strong", {}, path), h("small", {}, reason));
  askUser(
    `${counted(stayed.length, "file")} did not move`,
    h("ul.reasons", {}, stayed.slice(0, MAX_REASONS).map(line)),
  );
}

export async function undo() {
  const moves = await tell("undo");
  if (!moves.moved.length && !moves.failed.length) return toast("There is nothing to bring back.");
  report("Brought back", moves);
}

/** Of the list `run`, or only of the group that has the path `group`. `then` follows a move. */
export async function askToMove(run, group, then) {
  const asked = { run, group, choices: choices() };
  const { files, bytes, not_spare } = await tell("plan", asked);
  if (!files) return toast("Nothing is marked to be moved. Review a group to choose its files.");

  async function move(target) {
    const moves = await tell("move", { ...asked, ...target });
    for (const settled of moves.moved.flatMap(({ path, kept }) => [path, kept]))
      delete asked.choices[settled];
    save();
    then?.();
    report("Moved", moves, moves.moved.length > 0 && button("Undo", undo));
  }
  const toFolder = () => chooseFolder("A folder outside the library", "Move here", (to) => move({ to }));
  const text = [
    h(
      "p",
      {},
      "Each is checked again before it goes, with its sidecars. Nothing is erased, and Undo brings all back.",
    ),
    not_spare > 0 &&
      h(
        "p.problem",
        {},
        `Chosen by you, and perhaps holding something that the kept file lacks: ${number(not_spare)}.`,
      ),
  ];
  askUser(
    `Move ${counted(files, "file")} (${fileSize(bytes)}) away?`,
    text,
    { label: "To a folder…", run: () => setTimeout(toFolder) },
    { label: "To the trash", run: () => move({ trash: true }) },
  );
}
