"""On every screen and at three widths, each control takes a click at its centre, and a finger finds it."""

import json
import shutil
from contextlib import closing

import pytest
from helpers import labelled_folder, save, scene
from pages import PHONE, expect, named, settled, watched_page
from scans import body, write_series
from serving import serving

import lookalike
from lookalike.web import Indexer

SCREENS = {
    "wide": {"viewport": {"width": 1300, "height": 900}},
    "narrow": {"viewport": {"width": 780, "height": 700}},
    "phone": PHONE,
}
# While `aimed` is set, a click only notes whether it has reached that control.
TARGETS = """
for (const type of ["pointerdown", "pointerup", "mousedown", "mouseup", "click"]) {
  addEventListener(type, (event) => {
    if (!window.aimed) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    if (type === "pointerdown") window.hit = aimed.contains(event.target);
  }, true);
}
const tried = new Set();
const sizeOf = (element) => ["width", "height"].map((side) => Math.round(element.getBoundingClientRect()[side]));

window.gather = () => {
  const within = [...document.querySelectorAll("dialog[open]")].at(-1) ?? document;
  window.controls = [...within.querySelectorAll("a[href], button, input, select, summary, [tabindex]")]
    .filter((control) => !control.disabled && control.checkVisibility({ visibilityProperty: true }))
    .map((control) => (control.type === "checkbox" ? control.closest("label") : control));
};

// Of like controls in like tiles, one is tried.
window.aimAtNext = () => {
  // One that was drawn again before the click came is tried anew.
  const isReplaced = window.aimed && !aimed.isConnected;
  const wasHit = window.hit || isReplaced;
  if (isReplaced) tried.delete(aimed.tried);
  window.hit = window.aimed = null;
  if (isReplaced || !controls.every((control) => control.isConnected)) gather(); // The page has been drawn again.
  while (!aimed && controls.length) {
    const control = controls.shift();
    const [name] = (control.getAttribute("name") ?? control.textContent).split(":");
    const tile = control.closest(".tile");
    const shape = tile ? sizeOf(tile).map((side) => side >> 4) : control.href;
    const kind = [name, control.closest("[id]")?.id, shape].join();
    if (!tried.has(kind)) window.aimed = Object.assign(control, { kind: name, tried: kind });
    tried.add(kind);
  }
  if (!aimed) return [wasHit, null];
  aimed.scrollIntoView({ block: "center" });
  const { left, top, width, height } = aimed.getBoundingClientRect();
  const isBox = aimed.closest(".boxes"); // It has a margin that takes taps.
  const margin = isBox && getComputedStyle(aimed, "::before");
  const least = isBox ? Math.min(parseFloat(margin.width), parseFloat(margin.height)) : Math.min(width, height);
  return [wasHit, { name: aimed.kind, x: left + width / 2, y: top + height / 2, least }];
};
"""


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    home = tmp_path_factory.mktemp("targets")
    paths = labelled_folder(home / "images", classes=3, each=12)
    for seed, shape in enumerate([(40, 160), (64, 64), (240, 40)]):
        save(home / f"images/kind0/shape{seed}.png", scene(seed + 50, *shape, kind=0))
    save(home / "images/kind0/wrong.png", scene(201, kind=2))
    shutil.copy(paths[0], paths[0].with_stem("copy"))
    scan = write_series(home / "images/scan", body(1, 8), 1, StudyInstanceUID="1.1")[0]
    save(home / "card/new.png", scene(999))
    row = {
        "file_name": "kind0/01.png",
        "caption": "a heron",
        "objects": {"bbox": [[40, 24, 4, 4]], "category": ["eye"]},
    }
    (home / "table.jsonl").write_text(json.dumps(row))
    with lookalike.Index(home / "index") as index:
        index.add(home / "images", "classic", metadata=home / "table.jsonl", workers=1)
        hits = [index.browse(paths=path)[0] for path in (*paths[1:4], scan)]
        with closing(Indexer(index.folder)) as indexer, serving(index, indexer=indexer) as client:
            client.home, client.keys = home, [f"{hit.id}-{hit.content}" for hit in hits]
            yield client


def screens(app):
    """Each one's address, the controls that lead on from there, and one that it ends up showing."""
    boxed, good, bad, scan = app.keys
    return [
        ("", [], "tab:date"),
        ("", ["Paint a sketch"], "wipe"),
        ("text=heron&colour=red&where=format%3DPNG&window=lung", [], "csv:"),
        (f"image={boxed}&image={good}&unlike={bad}&region=0,0,40,40", [], "unmark"),
        (f"image={boxed}&versus=lbp", [], "csv:right"),
        (f"image={good}&open={boxed}", [], "box:"),
        (f"image={good}&open={boxed}", ["good", "Select", "close"], "refine"),
        (f"open={scan}", [], "similar-slice"),
        ("view=identify", ["Select none"], "Choose a photo"),
        ("view=duplicates", [], "review:"),
        ("view=duplicates", ["review:"], "keep:"),
        ("view=duplicates", ["move"], "To the trash"),
        (f"view=lookup&folder={app.home / 'card'}", [], "import"),
        ("view=clusters&algorithm=agglomerative", [], "tree"),
        ("view=map&tint=folder", [], "Lasso"),
        ("view=audit&labels=folder&kind=conflicts", [], "accept"),
        ("view=library", [], "reload:"),
        ("view=library", ["Add a table"], "subfolder"),
    ]


def visit(page, app, state, steps, last):
    page.evaluate("document.querySelector('.question')?.close()")
    page.goto(f"{app.base_url}/#{state}")
    page.evaluate("document.querySelector('#panel details').open = true")
    for name in steps:
        settled(page)
        within = page.locator("dialog[open]") if "open=" in state else page
        named(within, name).first.press("Enter")
    expect(named(page, last).first).to_be_visible()
    settled(page)


@pytest.mark.parametrize("screen", SCREENS)
def test_every_control_can_be_hit(browser, app, screen, monkeypatch):
    monkeypatch.setenv("HOME", str(app.home))
    faults, names, is_touch = [], set(), screen == "phone"
    with watched_page(browser, **SCREENS[screen]) as page:
        page.add_init_script(TARGETS)
        page.goto(app.address)
        for state, steps, last in screens(app):
            visit(page, app, state, steps, last)
            if page.evaluate("document.documentElement.scrollWidth") > page.viewport_size["width"]:
                faults.append((last, "the page is too wide"))
            page.evaluate("gather()")
            _, target = page.evaluate("aimAtNext()")
            while target:
                names.add(target["name"])
                (page.touchscreen.tap if is_touch else page.mouse.click)(target["x"], target["y"])
                if is_touch and target["least"] < 43.9:
                    faults.append((last, target["name"], f"{target['least']:.0f} pixels"))
                was_hit, following = page.evaluate("aimAtNext()")
                if not was_hit:
                    faults.append((last, target["name"], "covered"))
                target = following
    assert not faults, faults
    assert len(names) > 80
