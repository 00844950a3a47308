"""The whole job in `lookalike open`, once by mouse and once by keyboard. Every control that appears must be used."""

import csv
import json
import os
import re
import shutil
import sys
import zipfile

import pytest
from helpers import burst, labelled_folder, save, save_frames, scene
from pages import (
    TILES,
    chromium,
    clipboard,
    expect,
    found,
    ids_on,
    named,
    saved,
    settled,
    shows,
    state_of,
    tile,
    until,
    watched_page,
)
from scans import body, write_series
from serving import eventually, opened

import lookalike

pytestmark = pytest.mark.skipif(
    sys.platform != "linux", reason="it stands in for Linux's trash and file manager"
)

RECORDER = """
const CONTROLS = "a[href], button, input, select, summary, [tabindex]";
const kindOf = (control) => {
  const name = control.getAttribute("name") ?? control.outerHTML;
  return name.startsWith("view:") ? name : name.split(":")[0];
};
const seen = new Set();
new MutationObserver(() => {
  for (const control of document.querySelectorAll(CONTROLS)) {
    if (!seen.has(kindOf(control)) && !control.disabled && control.checkVisibility()) {
      seen.add(kindOf(control));
      record("seen", kindOf(control));
    }
  }
}).observe(document, { subtree: true, childList: true, attributeFilter: ["open", "hidden"] });
for (const type of ["click", "input", "pointerdown", "keydown"]) {
  addEventListener(type, ({ target }) => {
    const control = target.closest?.(CONTROLS);
    const isGeneric = control?.matches("div, canvas");
    if (control && (isGeneric || type === "click" || type === "input")) record("used", kindOf(control));
  }, true);
}
"""
TILE_KEYS = {"picture": "Enter", "good": "+", "bad": "-", "check": "s", "info": "i"}


class User:
    def __init__(self, page, by_keyboard):
        self.page, self.by_keyboard = page, by_keyboard

    def find(self, name):
        if not isinstance(name, str):
            return name
        settled(self.page)
        dialogs = self.page.locator("dialog[open]")
        return named(dialogs.last if dialogs.count() else self.page, name).filter(visible=True).first

    def reach(self, name):
        """As Tab would."""
        control = self.find(name)
        expect(control).to_be_enabled()
        assert control.evaluate("control => control.tabIndex") >= 0
        control.focus()
        return control

    def use(self, *names):
        for name in names:
            if self.by_keyboard:
                control = self.reach(name)
                control.press(" " if control.get_attribute("type") == "checkbox" else "Enter")
            else:
                self.find(name).click()

    def type(self, name, text, enter=False):
        self.reach(name).fill(text)
        if enter:
            self.page.keyboard.press("Enter")

    def choose(self, name, value):
        if not self.by_keyboard:
            self.find(name).select_option(value)
            return
        # A closed menu acts on every arrow, so the list is opened first.
        values = self.reach(name).evaluate(
            "menu => [menu.selectedIndex, [...menu.options].map(each => each.value)]"
        )
        steps = values[1].index(value) - values[0]
        for key in ["Space", *["ArrowDown" if steps > 0 else "ArrowUp"] * abs(steps), "Enter"]:
            self.page.keyboard.press(key)

    def slide_to_the_end(self, name):
        if self.by_keyboard:
            self.reach(name).press("End")
        else:
            box = self.find(name).bounding_box()
            self.page.mouse.click(box["x"] + box["width"] - 1, box["y"] + box["height"] / 2)

    def drag(self, name, *keys):
        """From a quarter of the control to three quarters; or else with these keys."""
        if self.by_keyboard:
            self.reach(name)
            for key in keys:
                self.page.keyboard.press(key)
            return
        box = self.find(name).bounding_box()
        for share, then in (0.2, self.page.mouse.down), (0.7, self.page.mouse.up):
            self.page.mouse.move(box["x"] + share * box["width"], box["y"] + share * box["height"], steps=2)
            then()

    def on_tile(self, id, name):
        settled(self.page)
        own = tile(self.page, id).first
        if self.by_keyboard:
            named(own, "picture").press(TILE_KEYS[name])
        else:
            named(own, "picture").hover()
            named(own, name).click()
        if name == "info":
            expect(self.page.locator("#detail")).to_be_visible()

    def sees(self, text, where="main"):
        expect(self.page.locator(where)).to_contain_text(text)

    def answers(self, label, path=None):
        if path:
            expect(named(self.page, "path")).not_to_have_value("")
            self.type("path", str(path))
        self.use(label)
        expect(named(self.page.locator(".question"), label)).to_have_count(0)


def fill_home(home):
    paths = labelled_folder(home / "photos", classes=3, each=22)
    save(home / "photos/kind0/wrong.png", scene(250, kind=2))
    save(home / "photos/unsorted/new.png", scene(150, kind=1))
    for number in (0, 1):
        os.utime(paths[number], (1e9, 1e9))
        shutil.copy(paths[number], paths[number].with_name(f"copy{number}.png"))
    (home / "photos/empty.jpg").touch()
    burst(home / "more/burst")
    save_frames(home / "more/book.tif", [scene(seed) for seed in range(700, 704)])
    write_series(home / "more/scan", body(1, 4), 1, StudyInstanceUID="1.1")
    rows = [f"{path},{'amber' if n < 22 else 'jade'},secret" for n, path in enumerate(paths)]
    (home / "table.csv").write_text("\n".join(["file,caption,name", *rows]))
    objects = {"bbox": [[24, 16, 48, 32]], "category": ["page"]}
    (home / "boxes.jsonl").write_text(json.dumps({"file_name": "book.tif", "objects": objects}))
    (home / "bad.csv").write_text("file,caption\nabsent.png,nothing")
    shutil.copy(paths[30], save(home / "card/new.png", scene(999)).with_name("known.png"))
    return paths


def at_rest(client):
    def is_over():
        activity = client.get("/api/info").json()["activity"]
        return not (activity["waiting"] or activity.get("indexing"))

    eventually(is_over)


def start(user, client, index, home):
    user.sees("Where are your pictures?")
    user.use("Choose a folder", "subfolder", "up", user.page.get_by_role("button", name="photos"))
    expect(named(user.page, "path")).to_have_value(str(home / "photos"))
    user.answers("Add this folder")
    user.sees("70 images")
    user.use("news")
    user.sees(re.compile("empty.jpgthe file is empty"))
    user.use("Copy their paths")
    until(user.page, lambda: clipboard(user.page), str(home / "photos/empty.jpg"))

    user.use("Add a table")
    user.answers("Load this table", home / "bad.csv")
    user.sees("bad.csv", "#trouble")
    user.use("Go on")
    expect(user.page.locator("#trouble")).to_be_empty()
    user.use("Add a table")
    user.type("path", str(home))
    user.use(user.page.get_by_role("button", name="table.csv"))
    user.type("key", "file")
    user.type("columns", "caption")
    user.answers("Load this table")
    user.sees("describes 66 of the images: caption.")
    at_rest(client)


def label(user, index, paths, home):
    wrong, new = (
        index.browse(paths=home / "photos" / name)[0].id for name in ("kind0/wrong.png", "unsorted/new.png")
    )
    user.use("view:audit")
    user.sees("likely wrong")
    assert ids_on(user.page)[0] == wrong
    rows = saved(user.page, lambda: user.use("csv:")).read_text("utf-8-sig")
    assert f"mislabelled,{home}/photos/kind0/wrong.png" in rows
    for act, label in (("confirm", "kind0"), ("label", "other"), ("accept", "kind2")):
        if act == "label":
            user.type("label", label, enter=True)
        else:
            user.use(act)
        user.sees(f"Labelled {label}")
        assert index.values("corrected_folder") == {label: 1}
        if act != "accept":
            user.use("Take back")
    user.use("Learn from the labels")
    user.sees("Learnt 3 classes")
    user.use("tab:unlabelled")
    shows(user.page, [new])
    user.sees("resembles kind1")
    user.use("tab:corrected")
    shows(user.page, [wrong])
    [row] = csv.DictReader(
        saved(user.page, lambda: user.use("Save the corrections")).read_text("utf-8-sig").splitlines()
    )
    assert row["corrected_folder"] == "kind2"
    user.use("Forget")
    expect(named(user.page, "Forget")).to_have_count(0)
    assert index.info()["learned"] is None
    user.choose("labels", "caption")
    until(user.page, lambda: state_of(user.page).get("labels"), ["caption"])


def grow(user, client, index, home):
    user.use("view:library", "Add a folder")
    user.answers("Add this folder", home / "more")
    user.sees(f"{home / 'more'}8 images")
    user.sees("downloads 813 MB")
    user.use("on:objects")
    user.sees("anywhere in a picture. On.")
    at_rest(client)


def search(user, index, paths, home):
    page, first = user.page, index.browse(paths=paths[2])[0].id
    user.use("view:search", "tab:date")
    user.sees(re.compile("June 2024.*No date"))
    user.use("tab:path")
    user.on_tile(first, "picture")
    shows(page, ranking := found(index, first))
    user.use("Show more")
    shows(page, found(index, first, k=120))
    user.on_tile(ranking[2], "good")
    user.use("Discard")
    user.on_tile(ranking[3], "good")
    user.use("refine")
    shows(page, found(index, [first, ranking[3]], k=120))
    user.on_tile(ranking[5], "bad")
    user.use("refine")
    shows(page, found(index, [first, ranking[3]], unlike=ranking[5], k=120))
    user.use("unmark")
    shows(page, found(index, first, unlike=ranking[5], k=120))
    user.use("Reset")
    shows(page, found(index, first, k=120))
    user.drag("query", "ArrowRight", "Enter")
    user.sees("the object, anywhere")
    user.use("Use it all")
    user.choose("method", "classic")
    shows(page, found(index, first, method="classic"))
    user.use("any_orientation", "every_slice")
    user.choose("versus", "lbp")
    both = [
        found(index, first, method=each, any_orientation=True, every_slice=True)
        for each in ("classic", "lbp")
    ]
    shows(page, both[0] + both[1])
    user.use("Clear", "brand", "colour:red")
    shows(page, found(index, colour="red"))
    user.type("other colour", "#1122ee")
    shows(page, found(index, colour=["red", "#1122ee"]))
    user.use("No colours", "Paint a sketch", "paint:red")
    user.type("other paint", "#00aa00")
    user.slide_to_the_end("brush")
    user.drag("easel", "Shift+ArrowLeft")
    user.use("wipe")
    user.drag("easel", "Shift+ArrowRight", "Shift+ArrowDown")
    pixel = "document.querySelector('canvas').getContext('2d').getImageData(240, 160, 1, 1).data.join()"
    assert page.evaluate(pixel) == "0,170,0,255"
    user.answers("Search with it")
    user.sees("colours in the same places")
    user.use("brand")
    for name in ("upload", "image"):
        with page.expect_file_chooser() as chooser:
            user.use(name)
        chooser.value.set_files(paths[40 + len(name)])
        shows(page, found(index, paths[40 + len(name)]))
    user.use("brand")
    user.type("words", "amber", enter=True)
    shows(page, found(index, text="amber"))
    user.choose("field", "format")
    user.use("suggestion:PNG")
    expect(page.locator(".chip")).to_have_text("format is PNG")
    user.use("unfilter")
    user.choose("relation", "!=")
    user.type("value", "png", enter=True)
    user.use("Clear the filters")
    shows(page, found(index, text="amber"))
    page.may_fail = True
    page.goto(f"{page.url}&where=absent%3D1")
    user.use("Try again")
    user.sees("No image has a field")
    user.use("start")
    user.sees("All images")
    page.may_fail = False


def take_away(user, client, index, paths, home):
    page, (one, other) = user.page, (hit.id for hit in index.browse(paths=paths[2:4]))
    user.on_tile(one, "picture")
    shows(page, found(index, one))
    user.on_tile(other, "info")
    user.use("good")
    expect(named(page.locator("#detail"), "good")).to_have_attribute("aria-pressed", "true")
    user.use("bad")
    expect(named(page.locator("#detail"), "bad")).to_have_attribute("aria-pressed", "true")
    user.use("Copy path")
    until(page, lambda: clipboard(page), str(paths[3]))
    user.use("Show in folder")
    eventually(lambda: str(paths[3].parent) in client.launched.read_text())
    user.use("Select", "similar")
    shows(page, found(index, other))
    user.on_tile(one, "check")
    user.sees("2 selected", "#selection")
    user.use("Copy paths")
    until(page, lambda: clipboard(page), f"{paths[3]}\n{paths[2]}")
    with zipfile.ZipFile(saved(page, lambda: user.use("Save as JPEGs"))) as archive:
        assert archive.namelist() == ["001 03.jpg", "002 02.jpg"]
    user.use("Copy files to…")
    user.answers("Copy here", home / "chosen")
    assert [(home / "chosen" / path.name).read_bytes() for path in paths[2:4]] == [
        p.read_bytes() for p in paths[2:4]
    ]
    user.use("Select all shown")
    user.sees("60 selected", "#selection")
    user.use("Select none")
    expect(page.locator("[data-selected]")).to_have_count(0)


def identify(user, paths, home):
    page, before = user.page, user.page.url
    user.use("brand", "identify")
    for photo, text in (paths[2], "1 picture"), (save(home / "blank.png", 0 * scene(0)), "No match"):
        with page.expect_file_chooser() as chooser:
            user.use("Choose a photo")
        chooser.value.set_files(photo)
        user.sees(text)
        expect(page.locator(".outlined polygon")).to_have_count(int(text != "No match"))
    user.use("Find similar images")
    user.sees("Similar images")
    page.goto(before)


def scroll(user, index, home):
    page = user.page
    book, scan = (hit.id for hit in index.browse(paths=[home / "more/book.tif", home / "more/scan/slice0"]))
    user.use("brand")
    user.on_tile(book, "info")
    user.slide_to_the_end("slider")
    user.sees("pixels · frame 3", "#detail")
    user.use("right")
    user.sees("frame0.jpg", "#detail")
    user.use("left")
    user.sees("book.tif", "#detail")
    user.use("close")
    expect(page.locator("#detail")).to_be_hidden()
    user.on_tile(scan, "info")
    user.use("sequence:study", "sequence-right")
    user.sees(re.compile("2 of 4.*slice1"), "#detail")
    user.use("sequence-left", page.get_by_label("Image 3"))
    user.sees(re.compile("3 of 4.*slice2"), "#detail")
    if user.by_keyboard:
        page.keyboard.press("]")
    else:
        page.locator(".stage").hover()
        page.mouse.wheel(0, 100)
    user.sees(re.compile("4 of 4.*slice3"), "#detail")
    picture = page.locator(".frame img")
    user.choose("window", "lung")
    expect(picture).to_have_attribute("src", re.compile("window=lung"))
    user.type("centre", "40")
    user.type("width", "300", enter=True)
    expect(picture).to_have_attribute("src", re.compile("window=40%2C300"))
    user.use("filter:modality")
    expect(page.locator(TILES)).to_have_count(4)
    user.use("Show them as saved")
    expect(page.locator(f"{TILES} img").first).not_to_have_attribute("src", re.compile("window"))
    for steps in ["similar", "This slice only"], ["similar-slice"]:
        user.on_tile(scan, "info")
        user.use(*steps)
        user.sees("Drag a box", "#panel")
        shows(page, [scan])
    user.use("brand")


def sort_out(user, index, paths, home):
    page, copies = user.page, [paths[0].with_name(f"copy{number}.png") for number in (0, 1)]
    user.use("view:duplicates")
    user.sees("2 groups · 2 spare files")
    user.use("keep-folder")
    user.answers("Keep its files", paths[0].parents[1])
    user.sees("2 groups · 0 spare files")
    user.use("unkeep:")
    user.sees("2 groups · 2 spare files")
    user.use("review:")
    user.sees(re.compile("00.pngbest.*the oldest"), "#review")
    user.slide_to_the_end("zoom")
    user.drag("panes", "ArrowRight")
    transforms = page.locator(".lens .frame").evaluate_all(
        "all => all.map(each => getComputedStyle(each).transform)"
    )
    assert transforms[0] == transforms[1] and re.fullmatch(r"matrix\(16, 0, 0, 16, -?[1-9].*", transforms[0])
    user.use(named(page, "keep:").last, "group-right")
    user.sees("Group 2 of 2", "#review")
    user.use(named(page, "goes:").last, "group-left", "Move the marked files away…")
    user.sees(f"1 filefrom {paths[0].parent}", ".question")
    user.answers("To the trash")
    user.sees("Moved 1 file.", "#toast")
    assert (paths[0].exists(), copies[0].exists(), copies[1].exists()) == (False, True, True)
    user.sees("Group 1 of 1", "#review")
    user.use(named(page, "goes:").last, "Undo")
    user.sees("Group 2 of 2", "#review")
    user.use("group-left")
    user.sees(re.compile("00.pngbest.*copy0.png.*chosen to stay"), "#review")
    user.use(named(page, "goes:").last, "close")
    user.sees("2 groups · 2 spare files")
    assert paths[0].exists()
    user.use("move", "Cancel", "move")
    user.answers("To a folder…")
    user.answers("Move here", home / "spare")
    user.sees("No duplicates")
    assert sorted(file.name for file in home.glob("spare/**/*.png")) == ["copy0.png", "copy1.png"]
    user.use("dismiss", "Undo the last move")
    user.sees("2 groups")

    user.use("tab:bursts", "review:", "keep:", "close", "move")
    user.sees("Chosen by you", ".question")
    user.answers("To the trash")
    user.sees("Moved 2 files.", "#toast")
    assert [file.name for file in (home / "more/burst").iterdir()] == ["frame1.jpg"]
    user.use("dismiss", "tab:lookup", "Choose a folder")
    user.answers("Look it up", home / "card")
    expect(page.get_by_alt_text("new.png")).to_have_js_property("naturalWidth", 96)
    user.use("Copy these paths")
    until(page, lambda: clipboard(page), str(home / "card/new.png"))
    user.use("tick", "take:", "import")
    user.answers("Copy here", home / "taken")
    assert (home / "taken/new.png").read_bytes() == (home / "card/new.png").read_bytes()
    user.use("Add that folder to the library")
    eventually(lambda: index.browse(paths=home / "taken/new.png"))
    user.use("view:library", f"remove-folder:{home / 'taken'}")
    user.answers("Remove")
    user.use("view:duplicates", "tab:lookup", "tab:copy")
    shows(page, [index.browse(paths=paths[30])[0].id])


def cluster(user, index):
    page = user.page
    user.use("view:clusters")
    user.choose("algorithm", "agglomerative")
    user.type("clusters", "3", enter=True)
    expect(page.locator("a.cluster")).to_have_count(3)
    with page.expect_popup() as popup:
        user.use("tree")
    expect(popup.value.locator("img")).to_be_visible()
    popup.value.close()
    user.use("cluster:2")
    shows(page, [member.id for member in index.cluster(3, algorithm="agglomerative").clusters[1].members])
    user.use("back", "tab:map")
    user.choose("tint", "format")
    user.sees("PNG", ".legend")
    user.use("zoom-in", "zoom-out", "Whole map", "Lasso")
    if user.by_keyboard:
        user.reach("map").press("s")
    else:
        box = user.find("map").bounding_box()
        for turn, (across, down) in enumerate([(0.01, 0.01), (0.99, 0.01), (0.99, 0.99), (0.01, 0.99)]):
            page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])
            if not turn:
                page.mouse.down()
        page.mouse.up()
    user.sees(f"{len(index.map().hits)} selected", "#selection")
    user.use("Select none", "keys", "Close", "theme")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")


def use_boxes(user, client, index, home):
    user.use("view:library", "Add a table")
    user.answers("Load this table", home / "boxes.jsonl")
    user.sees("describes 1 of the images: objects.")
    at_rest(client)
    user.use("brand")
    user.on_tile(book := index.browse(where="objects=page")[0].id, "info")
    user.use("boxes")
    expect(named(user.page, "box:")).to_be_hidden()
    user.use("boxes", "box:")
    shows(user.page, found(index, book, region=(24, 16, 48, 32), method="objects"))
    user.use("view:library", f"remove-table:{home / 'boxes.jsonl'}")
    user.answers("Remove")
    at_rest(client)


def finish(user, index, home):
    user.use("view:library", "reload:")
    user.sees("describes 66")
    user.use("remove-table:")
    user.answers("Remove")
    user.use("off:objects")
    user.answers("Turn off")
    user.use(f"remove-folder:{home / 'more'}")
    user.answers("Remove")
    user.sees("70 images ·")
    info = index.info()
    assert (len(info["folders"]), info["tables"], "caption" in info["fields"]) == (1, [], False)
    assert "objects" not in [method["name"] for method in info["methods"]]
    assert (home / "more/book.tif").exists() and (home / "table.csv").exists()


@pytest.mark.parametrize("by_keyboard", [False, True], ids=["mouse", "keyboard"])
def test_the_whole_job(by_keyboard, tmp_path, tiny_models):
    paths, controls = fill_home(tmp_path), {"seen": set(), "used": set()}
    with (
        opened(tmp_path, "--no-browser") as client,
        lookalike.Index(tmp_path / "index") as index,
        chromium() as browser,
        watched_page(browser) as page,
    ):
        page.expose_function("record", lambda what, kind: controls[what].add(kind))
        page.add_init_script(RECORDER)
        page.goto(client.address)
        user = User(page, by_keyboard)
        start(user, client, index, tmp_path)
        label(user, index, paths, tmp_path)
        grow(user, client, index, tmp_path)
        search(user, index, paths, tmp_path)
        take_away(user, client, index, paths, tmp_path)
        identify(user, paths, tmp_path)
        scroll(user, index, tmp_path)
        cluster(user, index)
        sort_out(user, index, paths, tmp_path)
        use_boxes(user, client, index, tmp_path)
        finish(user, index, tmp_path)
    assert len(controls["seen"]) > 90
    assert controls["seen"] - controls["used"] <= {"Update", "remedy"}  # Those have tests of their own.
