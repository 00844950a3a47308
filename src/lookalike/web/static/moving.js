// Moving copies away, and bringing them back.

import { tell } from "./api.js";
import { chooseFolder } from "./chooser.js";
import { askUser } from "./dialogs.js";
import { h } from "./dom.js";
import { counted, fileSize, number } from "./format.js";
import { button, toast } from "./notices.js";
import { refresh } from "./state.js";

const MAX_LISTED = 100;

let saving = Promise.resolve();
let isUndoing = false;

export const goes = (copy) => copy.spare || copy.choice === "move";

/** Choices reach the index in the order in which they were made, and before any move. */
export function saveChoice(run, group, going) {
  const asked = { run, group: group.copies[0].id, move: going.map((copy) => copy.id) };
  const saved = saving.then(() => tell("choose", asked));
  saving = saved.catch(() => {});
  return saved;
}

const line = (title, remark) => h("li", {}, h("strong", {}, title), h("small", {}, remark));

function report(done, { moved, left, failed, notes }, action) {
  const text = [`${done} ${counted(moved.length, "file")}.`, ...notes].join(" ");
  const stayed = [...failed, ...left];
  toast(text, action);
  refresh();
  if (!stayed.length) return;
  const reasons = stayed.slice(0, MAX_LISTED).map(({ path, reason }) => line(path, reason));
  askUser(`${counted(stayed.length, "file")} did not move`, h("ul.reasons", {}, reasons));
}

/** A double click takes back one run, whether or not that is done by the second click. */
export async function undo(event) {
  if (isUndoing || event.detail > 1) return;
  isUndoing = true;
  try {
    const moves = await tell("undo");
    if (moves.moved.length || moves.failed.length) report("Brought back", moves);
    else toast("There is nothing to bring back.");
  } finally {
    isUndoing = false;
  }
}

/** Of the list `run`, or only of the group whose best file has the id `group`. `then` follows a move. */
export async function askToMove(run, group, then) {
  await saving;
  const { files, bytes, not_spare, folders } = await tell("plan", { run, group });
  if (!files) return toast("Nothing is marked to be moved. Review a group to choose its files.");

  async function move(target) {
    const moves = await tell("move", { run, group, ...target });
    then?.();
    report("Moved", moves, moves.moved.length > 0 && button("Undo", undo));
  }
  const toFolder = () => chooseFolder("A folder outside the library", "Move here", (to) => move({ to }));
  const others = folders.slice(MAX_LISTED);
  const elsewhere = others.reduce((sum, [, count]) => sum + count, 0);
  const text = [
    h(
      "ul.reasons",
      {},
      folders.slice(0, MAX_LISTED).map(([folder, count]) => line(counted(count, "file"), `from ${folder}`)),
      others.length > 0 && line(counted(elsewhere, "file"), `from ${counted(others.length, "other folder")}`),
    ),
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
