// Taking a card in: choosing among its pictures, and copying those into the archive.

import { add } from "./advice.js";
import { info } from "./api.js";
import { chooseFolder } from "./chooser.js";
import { fill, h, keepingFocus } from "./dom.js";
import { counted } from "./format.js";
import { button, toast } from "./notices.js";
import { copyTo } from "./selection.js";

const choices = new Map(); // by path, where the user has said whether to take it

const isWithin = (path, folder) =>
  `${path}/`.replaceAll("\\", "/").startsWith(`${folder.replaceAll("\\", "/")}/`);

function copy(paths) {
  async function run(to) {
    const said = await copyTo(to, { paths });
    if (info.folders.some(({ path }) => isWithin(to, path))) return toast(said);
    const watchIt = async () => {
      await add({ folder: to });
      toast();
    };
    toast(said, button("Add that folder to the library", watchIt));
  }
  const start = info.folders.find(
    ({ path, offline }) => !offline && !/:\/\/|\.(zip|tar|parquet)$/.test(path),
  )?.path;
  chooseFolder(`Copy ${counted(paths.length, "picture")} into the archive`, "Copy here", run, { start });
}

/** The `bar` of actions on these paths, and a `box` for each. All are ticked at first if they `areNew`. */
export function importer(paths, areNew) {
  const [bar, boxes] = [h("div.row"), new Map()];
  const isTaken = (path) => choices.get(path) ?? areNew;

  function set(some, isOn) {
    for (const path of some) choices.set(path, isOn);
    for (const [path, input] of boxes) input.checked = isTaken(path);
    keepingFocus(bar, draw);
  }

  function draw() {
    const taken = paths.filter(isTaken);
    const areAll = taken.length === paths.length;
    const look = { name: "import", primary: true, disabled: !taken.length };
    fill(
      bar,
      button(`Copy ${taken.length} into the archive…`, () => copy(taken), look),
      button(areAll ? "Untick all" : "Tick all", () => set(paths, !areAll), { name: "tick" }),
    );
  }

  function box(path) {
    const onchange = () => set([path], input.checked);
    const input = h("input", { type: "checkbox", name: `take:${path}`, checked: isTaken(path), onchange });
    boxes.set(path, input);
    return h("label.check", {}, input, "Take it");
  }

  draw();
  return { bar, box };
}
